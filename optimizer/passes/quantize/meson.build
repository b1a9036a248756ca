sources += files(
  'bodies.c',
  'build.c',
  'ties.c',
  'weights.c',
)
