# Laid out in the build folder as in a wheel, like the rest of the package.
checking_files = standalone_check_files + files('library.py')
python.install_sources(checking_files, subdir: 'regraft/_checking')
foreach file : checking_files
  import('fs').copyfile(file)
endforeach
