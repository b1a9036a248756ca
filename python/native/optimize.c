/* Optimizing one model or many. */
#include "python/native/bridge.h"

#include <stddef.h>
#include <stdlib.h>
#include <string.h>

typedef enum FieldKind { RULES, STRINGS, TEXT, COUNT_32, COUNT_64, FLAG } FieldKind;

/* A field of `regraft_options`. The package's `encode` gives a dict with an item for each. */
typedef struct Field {
    const char *name;
    size_t offset;
    FieldKind kind;
} Field;

#define FIELD(name) #name, offsetof(regraft_options, name)

static const Field fields[] = {
    {FIELD(rules), RULES},
    {FIELD(skip), STRINGS},
    {FIELD(enable), STRINGS},
    {FIELD(input_shapes), STRINGS},
    {FIELD(dims), STRINGS},
    {FIELD(keep), STRINGS},
    {FIELD(inputs), STRINGS},
    {FIELD(outputs), STRINGS},
    {FIELD(region_size), COUNT_32},
    {FIELD(max_growth), COUNT_64},
    {FIELD(max_rewrites), COUNT_64},
    {FIELD(no_builtin), FLAG},
    {FIELD(exact), FLAG},
    {FIELD(keep_float), STRINGS},
    {FIELD(quantize), TEXT},
    {FIELD(dtype), TEXT},
    {FIELD(convert_io), FLAG},
    {FIELD(block_size), COUNT_32},
    {FIELD(verify), FLAG},
    {FIELD(opset), COUNT_32},
    {FIELD(freeze_inputs), FLAG},
    {FIELD(inline_functions), FLAG},
    {FIELD(profile), RULES},
    {0},
};

static bool read_field(FieldKind kind, PyObject *value, void *target)
{
    switch (kind) {
    case RULES:
        return as_rules(value, target);
    case STRINGS:
        return borrow_strings(target, value);
    case TEXT:
        return value == Py_None || PyArg_Parse(value, "y", target);
    case COUNT_32:
        return PyArg_Parse(value, "I", target);
    case COUNT_64:
        *(uint64_t *)target = PyLong_AsUnsignedLongLong(value);
        return !PyErr_Occurred();
    default:
        *(bool *)target = PyObject_IsTrue(value) > 0;
        return !PyErr_Occurred();
    }
}

/* The options borrow the strings of `encoded`. */
static bool read_options(regraft_options *options, PyObject *encoded)
{
    for (const Field *field = fields; field->name; field++) {
        PyObject *value = PyMapping_GetItemString(encoded, field->name);
        bool is_read = value && read_field(field->kind, value, (char *)options + field->offset);
        Py_XDECREF(value);
        if (!is_read)
            return false;
    }
    return true;
}

static void release_options(const regraft_options *options)
{
    for (const Field *field = fields; field->name; field++) {
        const void *value = (const char *)options + field->offset;
        if (field->kind == STRINGS)
            PyMem_Free((void *)((const regraft_strings *)value)->at);
    }
}

/* The callback raises to reject the result, and `call_end` passes that on. */
static regraft_status check_result(void *user, const char *original, const char *optimized,
                                   regraft_error *error)
{
    (void)original;
    if (call_back(user, "(y)", optimized))
        return REGRAFT_OK;
    *error = (regraft_error){REGRAFT_ERROR_CANCELLED};
    return error->status;
}

static PyObject *optimize(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    regraft_model *model;
    PyObject *encoded, *result = NULL;
    unsigned threads;
    regraft_options options = REGRAFT_OPTIONS_INIT;
    if (PyArg_ParseTuple(arguments, "O&OI", as_model, &model, &encoded, &threads) &&
        read_options(&options, encoded)) {
        Call call = {0};
        call_begin(&call, threads);
        result = call_end_with_none(
            &call, regraft_optimize(NULL, model, &options, &call.runtime, &call.error));
    }
    release_options(&options);
    return result;
}

static PyObject *optimize_and_save(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    regraft_model *model;
    PyObject *encoded, *result = NULL;
    const char *output;
    unsigned weights, sharing, threads;
    Call call = {0};
    regraft_options options = REGRAFT_OPTIONS_INIT;
    if (PyArg_ParseTuple(arguments, "O&yOIIOI", as_model, &model, &output, &encoded, &weights,
                         &sharing, &call.callback, &threads) &&
        read_options(&options, encoded)) {
        regraft_saving saving = {weights, call.callback == Py_None ? NULL : check_result, &call,
                                 sharing};
        call_begin(&call, threads);
        regraft_outcome outcome;
        char *json = NULL;
        regraft_status status = regraft_optimize_and_save(&outcome, model, output, &saving,
                                                          &options, &call.runtime, &call.error);
        if (status == REGRAFT_OK)
            status = regraft_outcome_json(&json, &outcome, &call.error);
        result = call_end_with_text(&call, status, &json);
    }
    release_options(&options);
    return result;
}

static PyObject *plan_batch(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    PyObject *paths, *result = NULL;
    const char *folder;
    regraft_strings inputs = {0};
    Call call = {0};
    if (PyArg_ParseTuple(arguments, "OyO", &paths, &folder, &call.callback) &&
        borrow_strings(&inputs, paths)) {
        call_begin(&call, 0);
        regraft_batch *batch;
        regraft_status status =
            regraft_batch_plan(&batch, inputs, folder, &call.runtime, &call.error);
        regraft_sharing *sharing = batch ? calloc(batch->count + 1, sizeof *sharing) : NULL;
        if (sharing)
            status = regraft_batch_sharing(sharing, batch, &call.runtime, &call.error);
        for (size_t index = 0; status == REGRAFT_OK && index < batch->count; index++)
            call_back(&call, "(yyI)", batch->outcomes[index].input, batch->outcomes[index].output,
                      sharing ? sharing[index] : REGRAFT_SHARING_UNKNOWN);
        free(sharing);
        regraft_batch_free(batch);
        result = call_end_with_none(&call, status);
    }
    PyMem_Free((void *)inputs.at);
    return result;
}

static PyObject *run_batch(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    PyObject *paths, *encoded, *result = NULL;
    const char *folder;
    unsigned weights, threads;
    regraft_strings inputs = {0};
    regraft_options options = REGRAFT_OPTIONS_INIT;
    if (PyArg_ParseTuple(arguments, "OyOII", &paths, &folder, &encoded, &weights, &threads) &&
        borrow_strings(&inputs, paths) && read_options(&options, encoded)) {
        Call call = {0};
        call_begin(&call, threads);
        regraft_batch *batch;
        char *json = NULL;
        regraft_status status =
            regraft_batch_plan(&batch, inputs, folder, &call.runtime, &call.error);
        if (status == REGRAFT_OK)
            status = regraft_batch_run(batch, &(regraft_saving){weights}, &options, &call.runtime,
                                       &call.error);
        if (status == REGRAFT_OK)
            status = regraft_batch_json(&json, batch, &call.error);
        regraft_batch_free(batch);
        result = call_end_with_text(&call, status, &json);
    }
    release_options(&options);
    PyMem_Free((void *)inputs.at);
    return result;
}

static PyObject *parse_size(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    const char *text;
    uint64_t bytes;
    if (!PyArg_ParseTuple(arguments, "s", &text))
        return NULL;
    return regraft_parse_size(&bytes, text) ? PyLong_FromUnsignedLongLong(bytes)
                                            : Py_NewRef(Py_None);
}

static void take_translated(void *call, const char *name, const char *value)
{
    call_back(call, "(sy)", name, value);
}

static PyObject *translate_peer_option(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    const char *name;
    PyObject *tuple, *handle, *result = NULL;
    regraft_model *model = NULL;
    regraft_strings values = {0};
    Call call = {0};
    if (PyArg_ParseTuple(arguments, "sOOO", &name, &tuple, &handle, &call.callback) &&
        (handle == Py_None || as_model(handle, &model)) && borrow_strings(&values, tuple)) {
        const regraft_peer_option *option = regraft_peer_options();
        while (option->name && strcmp(option->name, name) != 0)
            option++;
        call_begin(&call, 1);
        result =
            call_end_with_none(&call, regraft_peer_translate(option, values, model, take_translated,
                                                             &call, &call.error));
    }
    PyMem_Free((void *)values.at);
    return result;
}

PyMethodDef optimize_functions[] = {
    {"optimize", optimize, METH_VARARGS},
    {"optimize_and_save", optimize_and_save, METH_VARARGS},
    {"plan_batch", plan_batch, METH_VARARGS},
    {"run_batch", run_batch, METH_VARARGS},
    {"parse_size", parse_size, METH_VARARGS},
    {"translate_peer_option", translate_peer_option, METH_VARARGS},
    {0},
};
