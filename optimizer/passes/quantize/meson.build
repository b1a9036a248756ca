sources += files(
  'build.c',
  'joining.c',
  'weights.c',
)
