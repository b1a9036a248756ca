sources += files(
  'attribute.c',
  'constant.c',
  'declared.c',
  'dtype.c',
  'handle.c',
  'str.c',
  'tensor.c',
  'type.c',
)
