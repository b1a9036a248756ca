unit_sources += files('model/dim_test.c', 'pattern/callback_test.c', 'ops/convert_test.c', 'ops/schema_test.c',
                      'partition/partition_test.c')
