# Each folder lists its Criterion files; they make one executable.
unit_sources = []
subdir('fuzz')
subdir('io')
subdir('parallel')
subdir('conformance')
subdir('optimizer')
subdir('pipeline')

if meson.is_cross_build()
  unit_sources += files('emulated.c')
endif

unit = executable('unit', unit_sources, dependencies: [internal_dep, dependency('criterion')])
test('unit', unit, timeout: 600, env: {'ASAN_OPTIONS': 'abort_on_error=1'})

stress = executable('stress', 'stress.c', 'pipeline/layers.c', dependencies: internal_dep,
                    override_options: ['werror=false'])
test('stress', stress, timeout: 600)
