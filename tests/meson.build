# Each folder lists its Criterion files; they make one executable.
unit_sources = []
subdir('parallel')

unit = executable('unit', unit_sources, dependencies: [internal_dep, dependency('criterion')])
test('unit', unit, timeout: 600, env: {'ASAN_OPTIONS': 'abort_on_error=1'})
