sources += files(
  'external.c',
  'inferred.c',
  'message.c',
  'pinned.c',
  'read.c',
  'read_tensor.c',
  'skim.c',
  'varints.c',
  'wire.c',
  'write.c',
  'write_tensor.c',
)
