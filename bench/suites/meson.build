add_languages('cpp', native: false)

suites = static_library(
  'suites',
  files('folds.c', 'main.c', 'phases.c', 'rules.c', 'sample.c', 'shim.cpp', 'table.c'),
  dependencies: [internal_dep, dependency('benchmark')],
)

# The same suites on each allocator. Nothing names a symbol of jemalloc's, so the linker must be
# told to keep it.
executable('bench-system', link_whole: suites)
executable('bench-jemalloc', link_whole: suites, link_args: ['-Wl,--no-as-needed', '-ljemalloc'])

executable('bench-calls', 'calls.c', include_directories: includes, link_with: shared)
