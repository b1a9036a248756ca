sources += files(
  'cascade.c',
  'census.c',
  'exactness.c',
  'firing.c',
  'folding.c',
  'growth.c',
  'interface.c',
  'optimize.c',
  'rounds.c',
  'selection.c',
  'sparing.c',
  'termination.c',
)
