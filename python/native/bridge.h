/* What the functions of `regraft._native` share. The package's Python code has already checked and
 * encoded their arguments; _native.pyi gives their signatures. */
#ifndef REGRAFT_PYTHON_BRIDGE_H
#define REGRAFT_PYTHON_BRIDGE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "regraft.h"

/* One call into the library. Between `call_begin` and `call_end` the thread does not hold the GIL,
 * and an exception from a signal handler or a callback cancels the work. */
typedef struct Call {
    regraft_runtime runtime;
    regraft_error error;
    PyThreadState *thread;
    int64_t next_poll; /* when to look for signals, in milliseconds */
    PyObject *callback;
    bool raised;
} Call;

void call_begin(Call *call, unsigned threads);

/* False, with an exception set, unless `status` is REGRAFT_OK. */
bool call_end(Call *call, regraft_status status);

/* Calls `call->callback` with the tuple that `format` builds. False once anything has raised. */
bool call_back(Call *call, const char *format, ...);

/* Ends the call, and returns None or the library's `*text`, which it frees. */
PyObject *call_end_with_none(Call *call, regraft_status status);
PyObject *call_end_with_text(Call *call, regraft_status status, char **text);

/* Converters for "O&". The handles are capsules, and `as_rules` takes None too. */
int as_model(PyObject *capsule, void *model);
int as_rules(PyObject *capsule, void *rules);

/* Points `strings` at a tuple of bytes. Release `strings->at` with PyMem_Free. */
bool borrow_strings(regraft_strings *strings, PyObject *tuple);

extern PyMethodDef model_functions[], optimize_functions[], rule_functions[];

#endif
