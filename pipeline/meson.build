sources += files(
  'batch.c',
  'info.c',
  'json.c',
  'peers.c',
  'plan.c',
  'report.c',
  'save.c',
  'split.c',
  'text.c',
)
subdir('dot')
