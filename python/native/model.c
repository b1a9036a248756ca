/* Loading, saving, comparing and describing models. */
#include "python/native/bridge.h"

/* A capsule's context is the tuple of what its model borrows from, if any. */
static void free_model(PyObject *capsule)
{
    regraft_model_free(PyCapsule_GetPointer(capsule, "regraft.model"));
    Py_XDECREF((PyObject *)PyCapsule_GetContext(capsule));
}

static PyObject *call_end_with_model(Call *call, regraft_status status, regraft_model *model,
                                     PyObject *borrowed)
{
    PyObject *capsule =
        call_end(call, status) ? PyCapsule_New(model, "regraft.model", free_model) : NULL;
    if (capsule)
        PyCapsule_SetContext(capsule, Py_XNewRef(borrowed));
    else
        regraft_model_free(model);
    return capsule;
}

static PyObject *load(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    const char *path;
    unsigned threads;
    if (!PyArg_ParseTuple(arguments, "yI", &path, &threads))
        return NULL;
    Call call = {0};
    call_begin(&call, threads);
    regraft_model *model;
    regraft_status status = regraft_model_load(&model, path, &call.runtime, &call.error);
    return call_end_with_model(&call, status, model, NULL);
}

/* The bytes stay where they are for as long as the memoryview lives. */
static bool borrow_span(regraft_span *span, PyObject *memoryview)
{
    Py_buffer view;
    if (PyObject_GetBuffer(memoryview, &view, PyBUF_SIMPLE) != 0)
        return false;
    *span = (regraft_span){view.buf, (size_t)view.len};
    PyBuffer_Release(&view);
    return true;
}

/* Takes a tuple of memoryviews: the weights, and last the encoding that refers to them. */
static PyObject *parse(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    PyObject *views, *capsule = NULL;
    const char *folder;
    unsigned threads;
    if (!PyArg_ParseTuple(arguments, "O!yI", &PyTuple_Type, &views, &folder, &threads))
        return NULL;
    Py_ssize_t count = PyTuple_Size(views), done = 0;
    regraft_span *spans = PyMem_Calloc((size_t)count, sizeof *spans);
    if (!spans)
        return PyErr_NoMemory();
    while (done < count && borrow_span(&spans[done], PyTuple_GetItem(views, done)))
        done++;
    if (done == count) {
        regraft_span encoding = spans[count - 1];
        Call call = {0};
        call_begin(&call, threads);
        regraft_model *model;
        regraft_status status = regraft_model_parse_apart(&model, encoding.at, encoding.size,
                                                          (regraft_spans){spans, (size_t)count - 1},
                                                          folder, &call.runtime, &call.error);
        capsule = call_end_with_model(&call, status, model, views);
    }
    PyMem_Free(spans);
    return capsule;
}

static PyObject *save(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    regraft_model *model;
    const char *path;
    unsigned weights, threads;
    if (!PyArg_ParseTuple(arguments, "O&yII", as_model, &model, &path, &weights, &threads))
        return NULL;
    Call call = {0};
    call_begin(&call, threads);
    return call_end_with_none(&call,
                              regraft_model_save(model, path, weights, &call.runtime, &call.error));
}

/* The callback returns a memoryview, and keeps it alive. */
static void *allocate_block(void *user, size_t size)
{
    Call *call = user;
    regraft_span block = {0};
    PyEval_RestoreThread(call->thread);
    PyObject *view =
        call->raised ? NULL : PyObject_CallFunction(call->callback, "n", (Py_ssize_t)size);
    call->raised = !view || !borrow_span(&block, view);
    Py_XDECREF(view);
    call->thread = PyEval_SaveThread();
    return (void *)block.at;
}

/* Large weights are left out of the encoding if there is a callback to allocate their block. */
static PyObject *serialize(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    regraft_model *model;
    unsigned threads;
    Call call = {0};
    if (!PyArg_ParseTuple(arguments, "O&OI", as_model, &model, &call.callback, &threads))
        return NULL;
    call_begin(&call, threads);
    void *bytes = NULL;
    size_t size = 0;
    regraft_status status =
        call.callback == Py_None
            ? regraft_model_serialize(&bytes, &size, model, REGRAFT_FORMAT_ONNX, &call.runtime,
                                      &call.error)
            : regraft_model_serialize_apart(&bytes, &size, model, allocate_block, &call,
                                            &call.runtime, &call.error);
    PyObject *result =
        call_end(&call, status) ? PyBytes_FromStringAndSize(bytes, (Py_ssize_t)size) : NULL;
    regraft_free(bytes);
    return result;
}

static PyObject *hash(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    regraft_model *model;
    unsigned threads;
    if (!PyArg_ParseTuple(arguments, "O&I", as_model, &model, &threads))
        return NULL;
    Call call = {0};
    call_begin(&call, threads);
    char digest[33];
    regraft_status status = regraft_hash(digest, model, &call.runtime, &call.error);
    return call_end(&call, status) ? PyUnicode_FromString(digest) : NULL;
}

static PyObject *assert_equal(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    regraft_model *a, *b;
    int ordered, ignore_names;
    unsigned threads;
    if (!PyArg_ParseTuple(arguments, "O&O&ppI", as_model, &a, as_model, &b, &ordered, &ignore_names,
                          &threads))
        return NULL;
    unsigned flags =
        (ordered ? REGRAFT_COMPARE_ORDERED : 0) | (ignore_names ? REGRAFT_COMPARE_IGNORE_NAMES : 0);
    Call call = {0};
    call_begin(&call, threads);
    return call_end_with_none(&call, regraft_equal(a, b, flags, &call.runtime, &call.error));
}

static PyObject *info(PyObject *Py_UNUSED(module), PyObject *capsule)
{
    regraft_model *model;
    if (!as_model(capsule, &model))
        return NULL;
    Call call = {0};
    call_begin(&call, 0);
    char *json = NULL;
    return call_end_with_text(&call, regraft_info_json(&json, model, &call.runtime, &call.error),
                              &json);
}

PyMethodDef model_functions[] = {
    {"load", load, METH_VARARGS}, {"parse", parse, METH_VARARGS},
    {"save", save, METH_VARARGS}, {"serialize", serialize, METH_VARARGS},
    {"hash", hash, METH_VARARGS}, {"assert_equal", assert_equal, METH_VARARGS},
    {"info", info, METH_O},       {0},
};
