/* Rule files, matching and partitioning. Results go to a callback, one at a time. */
#include "python/native/bridge.h"

static void free_rules(PyObject *capsule)
{
    regraft_rules_free(PyCapsule_GetPointer(capsule, "regraft.rules"));
}

static PyObject *create_rules(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
    regraft_rules *rules;
    if (regraft_rules_create(&rules, NULL) != REGRAFT_OK)
        return PyErr_NoMemory();
    PyObject *capsule = PyCapsule_New(rules, "regraft.rules", free_rules);
    if (!capsule)
        regraft_rules_free(rules);
    return capsule;
}

static PyObject *load_rules(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    regraft_rules *rules;
    const char *path;
    int is_profile = 0;
    if (!PyArg_ParseTuple(arguments, "O&y|p", as_rules, &rules, &path, &is_profile))
        return NULL;
    Call call = {0};
    call_begin(&call, 0);
    return call_end_with_none(&call, is_profile
                                         ? regraft_rules_load_profile(rules, path, &call.error)
                                         : regraft_rules_load(rules, path, &call.error));
}

static PyObject *parse_rules(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    regraft_rules *rules;
    const char *text;
    Py_ssize_t size;
    if (!PyArg_ParseTuple(arguments, "O&s#", as_rules, &rules, &text, &size))
        return NULL;
    Call call = {0};
    call_begin(&call, 0);
    return call_end_with_none(
        &call, regraft_rules_parse(rules, text, (size_t)size, "<rules>", &call.error));
}

static void visit_rule(void *user, const regraft_rule_info *rule)
{
    call_back(user, "(ssssiii)", rule->name, rule->topic, rule->description, rule->text,
              rule->exact, rule->once, rule->optional);
}

static PyObject *list_rules(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    regraft_rules *rules;
    Call call = {0};
    if (!PyArg_ParseTuple(arguments, "O&O", as_rules, &rules, &call.callback))
        return NULL;
    call_begin(&call, 0);
    return call_end_with_none(&call, regraft_rules_list(rules, visit_rule, &call, &call.error));
}

static void visit_check(void *user, const regraft_rule_check *check)
{
    call_back(user, "(siIs)", check->name, check->verdict, check->instances, check->detail);
}

static PyObject *check_rules(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    regraft_rules *rules;
    Call call = {0};
    if (!PyArg_ParseTuple(arguments, "O&O", as_rules, &rules, &call.callback))
        return NULL;
    call_begin(&call, 0);
    regraft_status status =
        regraft_rules_check(rules, visit_check, &call, &call.runtime, &call.error);
    return call_end_with_none(&call, status == REGRAFT_DIFFERENT ? REGRAFT_OK : status);
}

static PyObject *bindings_object(void *context)
{
    const regraft_match *match = context;
    PyObject *bindings = PyDict_New();
    for (size_t index = 0; bindings && index < match->binding_count; index++) {
        PyObject *text = PyUnicode_FromString(match->bindings[index].text);
        if (!text || PyDict_SetItemString(bindings, match->bindings[index].name, text) != 0)
            Py_CLEAR(bindings);
        Py_XDECREF(text);
    }
    return bindings;
}

static void visit_match(void *user, const regraft_match *match)
{
    call_back(user, "(ssO&)", match->value, match->op, bindings_object, match);
}

static PyObject *match(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    regraft_model *model;
    const char *pattern;
    regraft_rules *rules;
    unsigned threads;
    Call call = {0};
    if (!PyArg_ParseTuple(arguments, "O&sO&OI", as_model, &model, &pattern, as_rules, &rules,
                          &call.callback, &threads))
        return NULL;
    call_begin(&call, threads);
    uint64_t count;
    return call_end_with_none(&call, regraft_model_match(&count, model, pattern, rules, visit_match,
                                                         &call, &call.runtime, &call.error));
}

static PyObject *partition(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    regraft_model *model;
    regraft_partition_options options = REGRAFT_PARTITION_OPTIONS_INIT;
    int fuse, no_merge, lift_constants, duplicate;
    unsigned threads;
    if (!PyArg_ParseTuple(arguments, "O&O&IppppI", as_model, &model, as_rules, &options.rules,
                          &options.min_nodes, &fuse, &no_merge, &lift_constants, &duplicate,
                          &threads))
        return NULL;
    options.fuse = fuse;
    options.no_merge = no_merge;
    options.lift_constants = lift_constants;
    options.duplicate = duplicate;
    Call call = {0};
    call_begin(&call, threads);
    return call_end_with_none(&call,
                              regraft_partition(NULL, model, &options, &call.runtime, &call.error));
}

static PyObject *split(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    regraft_model *model;
    const char *folder;
    unsigned weights, threads;
    if (!PyArg_ParseTuple(arguments, "O&yII", as_model, &model, &folder, &weights, &threads))
        return NULL;
    Call call = {0};
    call_begin(&call, threads);
    return call_end_with_none(
        &call, regraft_model_split(model, folder, weights, &call.runtime, &call.error));
}

PyMethodDef rule_functions[] = {
    {"create_rules", create_rules, METH_NOARGS},
    {"load_rules", load_rules, METH_VARARGS},
    {"parse_rules", parse_rules, METH_VARARGS},
    {"list_rules", list_rules, METH_VARARGS},
    {"check_rules", check_rules, METH_VARARGS},
    {"match", match, METH_VARARGS},
    {"partition", partition, METH_VARARGS},
    {"split", split, METH_VARARGS},
    {0},
};
