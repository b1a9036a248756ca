sources += files(
  'hash.c',
  'job.c',
  'linux.c',
  'memory.c',
  'regions.c',
  'table.c',
)
