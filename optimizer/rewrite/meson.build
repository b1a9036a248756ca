sources += files(
  'cascade.c',
  'census.c',
  'chain.c',
  'firing.c',
  'growth.c',
  'interface.c',
  'optimize.c',
  'rounds.c',
  'selection.c',
  'steps.c',
  'termination.c',
)
