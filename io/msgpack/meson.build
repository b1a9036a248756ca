sources += files(
  'cursor.c',
  'pack.c',
  'read.c',
  'read_value.c',
  'write.c',
  'write_value.c',
)
