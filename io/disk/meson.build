sources += files(
  'file.c',
  'output.c',
)
