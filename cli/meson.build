cli_sources = files(
  'call.c',
  'convert.c',
  'help.c',
  'inputs.c',
  'main.c',
  'optimize.c',
  'options.c',
  'settings.c',
  'terminal.c',
  'weights.c',
)

regraft = executable('regraft', cli_sources, dependencies: internal_dep, build_by_default: false)
