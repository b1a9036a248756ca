sources += files(
  'attribute.c',
  'constant.c',
  'declared.c',
  'dim.c',
  'dim_text.c',
  'dtype.c',
  'handle.c',
  'place.c',
  'str.c',
  'tensor.c',
  'terms.c',
  'type.c',
)
