/* The tasks that take ONNX Runtime. They are written in Python and run in a child process. */
#ifndef REGRAFT_CLI_PYTHON_H
#define REGRAFT_CLI_PYTHON_H

#include "cli/command.h"

/* The arguments of python/regraft/_checking/command.py. */
typedef struct PythonTask {
    Call *call;
    const char *name;
    const char **words;
    size_t count, capacity;
} PythonTask;

/* `name` is "check", "survey" or "bench". There is room for each given option and `more` words. */
PythonTask python_task(Call *call, const char *name, size_t more);
void add_word(PythonTask *task, const char *word);

/* Adds each given option that is in `options`, as PREFIX + "NAME=VALUE" or PREFIX + "NAME". */
void add_given(PythonTask *task, const Option *options, const char *prefix);

/* `second` may be NULL. The child prints its own results and errors. A difference between the
 * models is REGRAFT_DIFFERENT. */
regraft_status run_python(PythonTask *task, const char *first, const char *second,
                          regraft_error *error);

/* A zip application, which embed.py writes. */
extern const unsigned char python_program[];
extern const size_t python_program_size;

#endif
