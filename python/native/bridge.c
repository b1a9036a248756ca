/* The module `regraft._native`: the GIL, signals, exceptions and handles. */
#include "python/native/bridge.h"

#include <string.h>
#include <time.h>

/* Taking the GIL can cost a switch interval, so it is taken rarely. */
enum { POLL_MILLISECONDS = 50 };

static int64_t milliseconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static bool poll_signals(void *user, const char *phase, uint64_t done, uint64_t total)
{
    (void)phase, (void)done, (void)total;
    Call *call = user;
    if (!call->raised && milliseconds_now() >= call->next_poll) {
        PyEval_RestoreThread(call->thread);
        call->raised = PyErr_CheckSignals() != 0;
        call->thread = PyEval_SaveThread();
        call->next_poll = milliseconds_now() + POLL_MILLISECONDS;
    }
    return !call->raised;
}

void call_begin(Call *call, unsigned threads)
{
    call->runtime = (regraft_runtime){threads, poll_signals, call};
    call->next_poll = milliseconds_now() + POLL_MILLISECONDS;
    call->thread = PyEval_SaveThread();
}

static PyObject *text_object(const char *text)
{
    return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "backslashreplace");
}

static void raise_error(regraft_status status, const char *message)
{
    PyObject *errors = PyImport_ImportModule("regraft.errors");
    if (!errors)
        return;
    Py_XDECREF(PyObject_CallMethod(errors, "raise_status", "iN", status, text_object(message)));
    Py_DECREF(errors);
}

bool call_end(Call *call, regraft_status status)
{
    PyEval_RestoreThread(call->thread);
    if (!call->raised && status != REGRAFT_OK)
        raise_error(status, call->error.message);
    return !call->raised && status == REGRAFT_OK;
}

bool call_back(Call *call, const char *format, ...)
{
    if (call->raised)
        return false;
    PyEval_RestoreThread(call->thread);
    va_list values;
    va_start(values, format);
    PyObject *arguments = Py_VaBuildValue(format, values);
    va_end(values);
    PyObject *result = arguments ? PyObject_CallObject(call->callback, arguments) : NULL;
    call->raised = !result;
    Py_XDECREF(result);
    Py_XDECREF(arguments);
    call->thread = PyEval_SaveThread();
    return !call->raised;
}

PyObject *call_end_with_none(Call *call, regraft_status status)
{
    return call_end(call, status) ? Py_NewRef(Py_None) : NULL;
}

PyObject *call_end_with_text(Call *call, regraft_status status, char **text)
{
    PyObject *result = call_end(call, status) ? text_object(*text) : NULL;
    regraft_free(*text);
    return result;
}

int as_model(PyObject *capsule, void *model)
{
    *(regraft_model **)model = PyCapsule_GetPointer(capsule, "regraft.model");
    return !PyErr_Occurred();
}

int as_rules(PyObject *capsule, void *rules)
{
    *(regraft_rules **)rules =
        capsule == Py_None ? NULL : PyCapsule_GetPointer(capsule, "regraft.rules");
    return !PyErr_Occurred();
}

bool borrow_strings(regraft_strings *strings, PyObject *tuple)
{
    Py_ssize_t count = PyTuple_Size(tuple);
    if (count < 0)
        return false;
    char **items = PyMem_Calloc((size_t)count, sizeof *items);
    *strings = (regraft_strings){(const char **)items, (size_t)count};
    if (!items) {
        PyErr_NoMemory();
        return false;
    }
    for (Py_ssize_t index = 0; index < count; index++)
        if (PyBytes_AsStringAndSize(PyTuple_GetItem(tuple, index), &items[index], NULL) != 0)
            return false;
    return true;
}

static PyObject *before_fork(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
    regraft_before_fork();
    Py_RETURN_NONE;
}

static int fill_module(PyObject *module)
{
    bool failed = PyModule_AddFunctions(module, model_functions) ||
                  PyModule_AddFunctions(module, optimize_functions) ||
                  PyModule_AddFunctions(module, rule_functions) ||
                  PyModule_AddStringConstant(module, "version", regraft_version());
    return failed ? -1 : 0;
}

static PyModuleDef definition = {
    PyModuleDef_HEAD_INIT,
    .m_name = "regraft._native",
    .m_methods = (PyMethodDef[]){{"before_fork", before_fork, METH_NOARGS}, {0}},
    .m_slots = (PyModuleDef_Slot[]){{Py_mod_exec, fill_module}, {0}},
};

PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC PyInit__native(void)
{
    return PyModuleDef_Init(&definition);
}
