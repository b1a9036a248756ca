sources += files(
  'file.c',
  'flush.c',
  'foreign.c',
  'format.c',
  'load.c',
  'output.c',
  'reader.c',
  'rules.c',
  'runs.c',
  'save.c',
  'spout.c',
  'stream.c',
)
subdir('msgpack')
subdir('onnx')
subdir('text')
subdir('dot')
