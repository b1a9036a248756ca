cli_sources = files(
  'batch.c',
  'call.c',
  'check.c',
  'convert.c',
  'dot.c',
  'equal.c',
  'hash.c',
  'help.c',
  'info.c',
  'inputs.c',
  'main.c',
  'match.c',
  'optimize.c',
  'options.c',
  'partition.c',
  'print.c',
  'report.c',
  'rules.c',
  'settings.c',
  'terminal.c',
  'threads.c',
  'weights.c',
)

# jemalloc goes into executables only: Python cannot load a library that links it, and sanitizers
# bring an allocator of their own. Its archive spares each start the loading of libstdc++,
# as -static-libgcc does that of libgcc_s.
cli_dependencies = [public_dep]
if get_option('b_sanitize') == 'none'
  cli_dependencies += dependency('jemalloc', static: true)
endif

# GNU OpenMP reads its settings as it starts, so threads.c can only precede a copy that is linked in.
if cc.get_id() == 'gcc'
  cli_dependencies += cc.find_library('gomp', static: true)
endif

regraft = executable('regraft', cli_sources, dependencies: cli_dependencies, install: true,
                     link_args: '-static-libgcc', install_tag: 'bin')
