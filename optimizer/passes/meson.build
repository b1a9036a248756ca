# Rewrites that are algorithms. TOPIC.c holds those that ../rules/TOPIC.rules names in a `pass`.
sources += files(
  'attention/block.c',
  'attention/chain.c',
  'attention/heads.c',
  'attention/lanes.c',
  'attention/mask.c',
  'attention/nan.c',
  'attention/rotation.c',
  'attention/shaping.c',
  'attention/terms.c',
  'bounds.c',
  'branches.c',
  'building.c',
  'digits.c',
  'layout.c',
  'mirrors.c',
  'scale.c',
  'scale_piece.c',
  'shapes.c',
  'slices.c',
  'transposes.c',
)
subdir('precision')
subdir('quantize')
