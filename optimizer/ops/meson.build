sources += files(
  'broadcast.c',
  'evaluate.c',
  'strided.c',
)
