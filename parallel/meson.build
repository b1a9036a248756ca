sources += files(
  'hash.c',
  'job.c',
  'memory.c',
  'regions.c',
  'table.c',
)
