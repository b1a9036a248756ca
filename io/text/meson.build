sources += files(
  'parse.c',
  'parse_entries.c',
  'parse_values.c',
  'print.c',
  'print_values.c',
  'printer.c',
  'scanner.c',
  'syntax.c',
)
