unit_sources += files('large_tensor_test.c')

wraps = []
foreach name : ['malloc', 'calloc', 'aligned_alloc', 'free', 'mmap64', 'munmap', 'open64', 'close',
                'read', 'fallocate64', 'pwrite64', 'pread64', 'linkat', 'rename', 'fsync',
                'unlink']
  wraps += '-Wl,--wrap=' + name
endforeach
executable('faults', 'faults.c', dependencies: internal_dep, link_args: wraps)
