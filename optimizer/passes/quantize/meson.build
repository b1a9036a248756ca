sources += files(
  'build.c',
  'ties.c',
  'weights.c',
)
