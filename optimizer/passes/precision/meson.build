sources += files(
  'casts.c',
  'choice.c',
  'cut.c',
  'extents.c',
  'range.c',
  'ranges.c',
  'signatures.c',
  'tally.c',
)
