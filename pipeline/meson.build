sources += files(
  'text.c',
)
