# Bottom up: disk/ opens and commits files; read/ and write/ serve the formats; each format has a
# folder; the files here load and save whole models.
sources += files(
  'format.c',
  'load.c',
  'peek.c',
  'rules.c',
  'save.c',
  'save_onnx.c',
  'sharing.c',
)
subdir('disk')
subdir('read')
subdir('write')
subdir('msgpack')
subdir('onnx')
subdir('text')
