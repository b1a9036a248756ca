sources += files(
  'dot.c',
  'picture.c',
)
