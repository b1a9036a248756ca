sources += files(
  'claims.c',
  'composites.c',
  'fuse.c',
  'outline.c',
  'partition.c',
  'rebuild.c',
  'regions.c',
  'split.c',
  'steps.c',
  'summary.c',
)
