sources += files(
  'digits.c',
)
