sources += files(
  'buffer.c',
  'flush.c',
  'stream.c',
)
