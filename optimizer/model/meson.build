sources += files(
  'dtype.c',
  'handle.c',
  'str.c',
  'tensor.c',
)
