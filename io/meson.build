sources += files(
)
subdir('text')
