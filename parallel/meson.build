sources += files(
  'feed.c',
  'hash.c',
  'job.c',
  'memory.c',
  'regions.c',
  'table.c',
)
