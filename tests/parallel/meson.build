unit_sources += files('queue_test.c', 'table_test.c')
