cli_sources = files(
  'batch.c',
  'bench.c',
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
  'python.c',
  'report.c',
  'rules.c',
  'settings.c',
  'terminal.c',
  'threads.c',
  'weights.c',
)

# The command carries the check's Python program, so that it needs no package of Regraft's.
standalone_check_files = files(
  '../python/regraft/_checking/__init__.py',
  '../python/regraft/_checking/cause.py',
  '../python/regraft/_checking/command.py',
  '../python/regraft/_checking/comparison.py',
  '../python/regraft/_checking/outline.py',
  '../python/regraft/_checking/overflow.py',
  '../python/regraft/_checking/roles.py',
  '../python/regraft/_checking/runner.py',
  '../python/regraft/_checking/sizes.py',
  '../python/regraft/_checking/timing.py',
  '../python/regraft/_checking/tolerance.py',
  '../python/regraft/_checking/tool.py',
  '../python/regraft/_checking/trials.py',
  '../python/regraft/_checking/values.py',
  '../python/regraft/_checking/verdict.py',
)
cli_sources += custom_target(output: 'python_program.c',
                             input: [standalone_check_files, '../python/regraft/_check.py',
                                     '../python/regraft/errors.py'],
                             command: [find_program('embed.py'), '@OUTPUT@', '@INPUT@'])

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
