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

# Until the whole library is there, a call of a missing function fails when it is made.
regraft = executable('regraft', cli_sources, dependencies: internal_dep, export_dynamic: true,
                     link_args: '-Wl,--unresolved-symbols=ignore-all')
