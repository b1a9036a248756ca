# The package, laid out in the build folder as in a wheel, so that the tests can import it there.
# Python's stable ABI lets one wheel serve every version.
python = import('python').find_installation(pure: false)
package_files = files(
  '__init__.py',
  '_check.py',
  '_inspect.py',
  '_ir.py',
  '_models.py',
  '_native.pyi',
  '_optimize.py',
  '_options.py',
  '_peers.py',
  '_proto.py',
  '_rules.py',
  'errors.py',
  'py.typed',
)
python.install_sources(package_files, subdir: 'regraft')
foreach file : package_files
  import('fs').copyfile(file)
endforeach
subdir('_checking')

if meson.version().version_compare('>= 1.3')
  python.extension_module('_native',
                          '../native/bridge.c', '../native/model.c', '../native/optimize.c',
                          '../native/rules.c',
                          dependencies: public_dep, limited_api: '3.11', subdir: 'regraft',
                          install: true, install_tag: 'python-runtime')
else
  error('the Python package needs meson 1.3 or newer, which pip installs by itself')
endif
