sources += files(
  'external.c',
  'message.c',
  'pinned.c',
  'read.c',
  'read_tensor.c',
  'save.c',
  'varints.c',
  'wire.c',
  'write.c',
  'write_tensor.c',
)
