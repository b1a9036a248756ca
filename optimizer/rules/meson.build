# The prelude, then the topics in order of priority. Each is TOPIC.rules, with its helpers
# in TOPIC.c, here or among the passes, if it has any.
topics = [
  'prelude',
  'idioms',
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
  'attention',
]

# A topic of several files is a folder. Each file sees the definitions of those before it.
lowering_files = files(
  'lowering/common.rules',
  'lowering/meanings.rules',
  'lowering/forms.rules',
  'lowering/ops.rules',
  'lowering/attention.rules',
  'lowering/quantized.rules',
  'lowering/dtypes.rules',
)

sources += files('lowering.c', 'topics.c')

fs = import('fs')
topic_files = []
foreach topic : topics
  topic_files += files(topic + '.rules')
  if fs.exists(topic + '.c')
    sources += files(topic + '.c')
  endif
endforeach
topic_files += files('profiles/onnxruntime.rules', 'profiles/openvino.rules')
sources += custom_target(input: topic_files + lowering_files, output: 'embedded.c',
                         command: [find_program('embed.py'), '@OUTPUT@', '@INPUT@'])

# All that is built so far can read the rules and make their trees, which the rest then holds.
engine = static_library('regraft-engine', sources, kwargs: library_settings)
precompile = executable('precompile', 'precompile.c', link_with: engine,
                        include_directories: includes, dependencies: library_dependencies)
sources = [files('builtin.c', 'catalog.c')]
sources += custom_target(output: 'trees.c', command: precompile, capture: true)
