project('regraft', 'c', version: '0.1.0', meson_version: '>= 1.0',
        default_options: ['c_std=c17', 'cpp_std=c++17', 'buildtype=release', 'warning_level=2',
                          'b_ndebug=if-release'])

cc = meson.get_compiler('c')

# A fold must give the same bits on every machine, so nothing is fused into a multiply-add.
add_project_arguments('-D_GNU_SOURCE', '-DREGRAFT_VERSION="@0@"'.format(meson.project_version()),
                      '-ffp-contract=off', '-Wshadow', '-Wvla', '-Wstrict-prototypes',
                      '-Wmissing-prototypes', '-Wno-missing-field-initializers', language: 'c')
# Nothing reads errno or the exception flags after arithmetic. Saying so lets more loops vectorize.
add_project_arguments('-fno-math-errno', '-fno-trapping-math', language: 'c')
# A prefetch for writing takes the line from other cores. x86-64 processors that lack it ignore it.
add_project_arguments(cc.get_supported_arguments('-mprfchw'), language: 'c')
if get_option('b_sanitize').contains('address')
  add_project_arguments('-DREGRAFT_ASAN', language: 'c')
endif

includes = include_directories('.', 'include')
library_dependencies = [
  dependency('openmp'),
  dependency('msgpack-c', 'msgpack'),
  dependency('libxxhash'),
  dependency('libcjson'),
  cc.find_library('m'),
]

library_settings = {'include_directories': includes, 'dependencies': library_dependencies,
                    'gnu_symbol_visibility': 'hidden', 'pic': true}

# Each folder adds its files, and uses only the folders before it.
sources = []
subdir('parallel')
subdir('optimizer/model')
subdir('optimizer/ops')
subdir('optimizer/graph')
subdir('optimizer/pattern')
subdir('optimizer/passes')
subdir('optimizer/rules')
subdir('optimizer/rewrite')
subdir('optimizer/stages')
subdir('optimizer/partition')
subdir('io')
subdir('pipeline')

# With every internal name, for the tests and benchmarks.
internal = static_library('regraft-internal', sources, link_whole: engine, kwargs: library_settings)
internal_dep = declare_dependency(link_with: internal, include_directories: includes,
                                  dependencies: library_dependencies)

exports = meson.current_source_dir() / 'regraft.map'
shared = shared_library('regraft', link_whole: internal, dependencies: library_dependencies,
                        link_args: '-Wl,--version-script=' + exports, link_depends: exports,
                        version: meson.project_version(), install: true)

# Hidden names in an archive still clash with a program's own, so its objects become one, in which
# only the public names stay global.
merged = custom_target(input: internal, output: 'regraft-merged.o',
                       command: [cc.cmd_array(), '-r', '-nostdlib', '-o', '@OUTPUT@',
                                 '-Wl,--whole-archive', '@INPUT@'])
sealed = custom_target(input: merged, output: 'regraft-sealed.o',
                       command: [find_program('objcopy'), '--wildcard',
                                 '--keep-global-symbol=regraft_*', '@INPUT@', '@OUTPUT@'])
static = static_library('regraft', sealed, link_language: 'c', pic: true, install: true)
public_dep = declare_dependency(link_with: static, include_directories: includes,
                                dependencies: library_dependencies)

install_subdir('include', install_dir: get_option('includedir'), strip_directory: true)
import('pkgconfig').generate(shared, libraries_private: library_dependencies,
                             description: 'A parallel optimizer for model graphs')

subdir('cli')
if get_option('python')
  subdir('python/regraft')
endif
if get_option('tests')
  subdir('tests')
endif
if get_option('benchmarks')
  subdir('bench/suites')
endif
