sources += files(
  'foreign.c',
  'reader.c',
  'runs.c',
)
