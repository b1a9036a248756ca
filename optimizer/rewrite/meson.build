sources += files(
  'cascade.c',
  'census.c',
  'firing.c',
  'folding.c',
  'growth.c',
  'interface.c',
  'optimize.c',
  'rounds.c',
  'selection.c',
  'termination.c',
)
