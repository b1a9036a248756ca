executable('list_ops', 'list_ops.c', dependencies: internal_dep)
