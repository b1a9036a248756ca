unit_sources += files('feed_test.c', 'table_test.c')
