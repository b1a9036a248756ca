sources += files(
  'broadcast.c',
  'call.c',
  'control.c',
  'evaluate.c',
  'families.c',
  'form.c',
  'function.c',
  'infer.c',
  'op.c',
  'strided.c',
)
