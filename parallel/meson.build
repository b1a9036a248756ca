sources += files(
  'hash.c',
  'job.c',
  'linux.c',
  'memory.c',
  'queue.c',
  'regions.c',
  'table.c',
)
