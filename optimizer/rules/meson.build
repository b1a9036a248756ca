# In order of priority. Each is TOPIC.rules, with its helpers in TOPIC.c if it has any.
topics = [
  'cleanup',
  'arithmetic',
  'cast',
  'clamp',
  'logic',
  'affine',
  'batch_norm',
  'reductions',
  'activations',
  'normalization',
  'scale',
  'shapes',
  'reshapes',
  'transposes',
  'slices',
  'gathers',
  'splits',
  'repeats',
  'layout',
  'padding',
  'gemm',
  'siblings',
  'sequences',
]

sources += files(
  'building.c',
  'builtin.c',
  'catalog.c',
  'scale_piece.c',
)

fs = import('fs')
topic_files = []
foreach topic : topics
  topic_files += files(topic + '.rules')
  if fs.exists(topic + '.c')
    sources += files(topic + '.c')
  endif
endforeach
sources += custom_target(input: topic_files, output: 'topics.c',
                         command: [find_program('embed.py'), '@OUTPUT@', '@INPUT@'])
