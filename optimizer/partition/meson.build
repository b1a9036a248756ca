sources += files(
  'claims.c',
  'composites.c',
  'fuse.c',
  'groups.c',
  'outline.c',
  'partition.c',
  'rebuild.c',
  'split.c',
  'summary.c',
  'units.c',
)
