sources += files(
  'cascade.c',
  'exactness.c',
  'firing.c',
  'folding.c',
  'growth.c',
  'rounds.c',
  'selection.c',
  'termination.c',
)
