unit_sources += files('api_test.c', 'layers.c')
