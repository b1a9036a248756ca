#include "optimizer/stages/interface.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

#include "optimizer/model/declared.h"
#include "optimizer/stages/cut.h"

typedef struct Pin {
    Str name;
    int64_t size;
    bool used;
} Pin;

typedef struct Pinning {
    Worker *worker;
    const Table *dim_names;
    LIST(Pin) pins;
    bool overridden; /* a dim that was a number has changed, so other declared numbers are stale */
} Pinning;

static Str trimmed(const char *begin, const char *end)
{
    while (begin < end && isspace((unsigned char)*begin))
        begin++;
    while (end > begin && isspace((unsigned char)end[-1]))
        end--;
    return (Str){begin, (size_t)(end - begin)};
}

/* Whether `text` is a whole number. A separator or a NUL follows it. */
static bool read_number(Str text, int64_t *number)
{
    char *end;
    errno = 0;
    *number = strtoll(text.at, &end, 10);
    return text.size > 0 && end == text.at + text.size && errno == 0;
}

static Pin *find_pin(const Pinning *pinning, Str name)
{
    for (uint32_t index = 0; name.size > 0 && index < pinning->pins.count; index++)
        if (str_equal(pinning->pins.at[index].name, name))
            return &pinning->pins.at[index];
    return NULL;
}

static void add_pin(Pinning *pinning, Pin pin)
{
    const Pin *earlier = find_pin(pinning, pin.name);
    if (earlier && earlier->size != pin.size)
        fail(pinning->worker, REGRAFT_ERROR_ARGUMENT, "dim '%s' cannot be both %lld and %lld",
             str_shown(pinning->worker, pin.name), (long long)earlier->size, (long long)pin.size);
    if (!earlier)
        LIST_PUSH(pinning->worker, pinning->pins, pin);
}

static void read_dim(Pinning *pinning, const char *text)
{
    const char *equals = strrchr(text, '=');
    Pin pin = {0};
    if (!equals || !read_number(trimmed(equals + 1, strchr(text, 0)), &pin.size) || pin.size < 0)
        fail(pinning->worker, REGRAFT_ERROR_ARGUMENT,
             "'%s' is not a dim and its size, like batch=1",
             str_shown(pinning->worker, str_of(text)));
    pin.name = trimmed(text, equals);
    add_pin(pinning, pin);
}

static bool has_initializer(const GraphRecord *graph, Str name)
{
    for (uint32_t index = 0; index < graph->tensor_count; index++)
        if (str_equal(graph->tensors[index].name, name))
            return true;
    return false;
}

/* The input called `name` or, if that is absent, the only one that must be fed. */
static ValueRecord *find_input(Worker *worker, const GraphRecord *graph, Str name)
{
    Suggestion suggestion = {.typed = name};
    const ValueRecord *found = NULL;
    for (const ValueRecord *input = graph->inputs; input < graph->inputs + graph->input_count;
         input++) {
        suggestion_offer(&suggestion, input->name);
        if (name.at ? !str_equal(name, input->name) : has_initializer(graph, input->name))
            continue;
        if (found)
            fail(worker, REGRAFT_ERROR_ARGUMENT,
                 "the model has several inputs, so a shape needs a name, as in %s:1,3",
                 str_shown(worker, found->name));
        found = input;
    }
    if (!found)
        fail(worker, REGRAFT_ERROR_ARGUMENT, "the model has no input '%s'%s",
             str_shown(worker, name), suggestion_text(worker, &suggestion));
    return (ValueRecord *)found;
}

/* A number pins the dim, a name makes it dynamic, and -1 or ? leaves it as it is. */
static void set_dim(Pinning *pinning, DimRecord *dim, Str text, const char *option)
{
    int64_t size = 0;
    bool is_number = read_number(text, &size), was_fixed = dim->has_value && dim->value >= 0;
    if ((is_number && size == -1) || str_is(text, "?"))
        return;
    if (is_number ? size < 0
                  : text.size == 0 || !(isalpha((unsigned char)*text.at) || *text.at == '_'))
        fail(pinning->worker, REGRAFT_ERROR_ARGUMENT,
             "'%s' is not an input and its shape, like image:1,3,224,224",
             str_shown(pinning->worker, str_of(option)));
    pinning->overridden |= was_fixed && (!is_number || size != dim->value);
    if (!is_number) {
        text.at = lasting_copy(pinning->worker, text.at, text.size, 1);
        *dim = (DimRecord){.name = text, .denotation = dim->denotation};
        return;
    }
    if (!dim->has_value && !dim_name_is_placeholder(pinning->dim_names, dim->name))
        add_pin(pinning, (Pin){dim->name, size, true});
    dim_record_set(dim, size);
}

static void read_input_shape(Pinning *pinning, const GraphRecord *graph, const char *text)
{
    Worker *worker = pinning->worker;
    const char *colon = strrchr(text, ':'), *next = colon ? colon + 1 : text;
    ValueRecord *input = find_input(worker, graph, colon ? trimmed(text, colon) : (Str){0});
    const TypeRecord *declared = input->type;
    uint32_t rank = *next != 0;
    for (const char *at = next; *at; at++)
        rank += *at == ',';
    if (!declared || declared->kind != DECLARED_TENSOR)
        fail(worker, REGRAFT_ERROR_ARGUMENT, "input '%s' is not a tensor, so it has no shape",
             str_shown(worker, input->name));
    if (rank > MAX_RANK || (declared->has_shape && declared->rank != rank))
        fail(worker, REGRAFT_ERROR_ARGUMENT, "input '%s' has %u dims, but its new shape has %u",
             str_shown(worker, input->name), declared->rank, rank);

    DimRecord *dims = declared->has_shape ? lasting_copy(worker, declared->dims, rank, sizeof *dims)
                                          : NEW(worker, DimRecord, rank);
    for (uint32_t axis = 0; axis < rank; axis++) {
        const char *end = strchrnul(next, ',');
        set_dim(pinning, &dims[axis], trimmed(next, end), text);
        next = end + 1;
    }
    TypeRecord *type = lasting_copy(worker, declared, 1, sizeof *type);
    type->has_shape = true;
    type->rank = rank;
    type->dims = dims;
    input->type = type;
}

static void apply_pins(const Pinning *pinning, ValueRecord *input)
{
    if (!input->type || !input->type->has_shape)
        return;
    TypeRecord *type = lasting_copy(pinning->worker, input->type, 1, sizeof *type);
    DimRecord *dims = lasting_copy(pinning->worker, type->dims, type->rank, sizeof *dims);
    for (DimRecord *dim = dims; dim < dims + type->rank; dim++) {
        Pin *pin = dim->has_value ? NULL : find_pin(pinning, dim->name);
        if (pin) {
            dim_record_set(dim, pin->size);
            pin->used = true;
        }
    }
    type->dims = dims;
    input->type = type;
}

static void require_used(const Pinning *pinning, const GraphRecord *graph, const Pin *pin)
{
    if (pin->used)
        return;
    Suggestion suggestion = {.typed = pin->name};
    for (const ValueRecord *input = graph->inputs; input < graph->inputs + graph->input_count;
         input++)
        for (uint32_t axis = 0; input->type && axis < input->type->rank; axis++)
            suggestion_offer(&suggestion, input->type->dims[axis].name);
    fail(pinning->worker, REGRAFT_ERROR_ARGUMENT, "no input has a dim '%s'%s",
         str_shown(pinning->worker, pin->name), suggestion_text(pinning->worker, &suggestion));
}

/* Returns whether a dim that was a number has changed. */
static bool pin_inputs(Worker *worker, GraphRecord *graph, const regraft_options *options)
{
    Pinning pinning = {worker, dim_names_new(worker, graph)};
    ValueRecord *inputs = lasting_copy(worker, graph->inputs, graph->input_count, sizeof *inputs);
    graph->inputs = inputs;
    for (size_t index = 0; index < options->input_shapes.count; index++)
        read_input_shape(&pinning, graph, options->input_shapes.at[index]);
    for (size_t index = 0; index < options->dims.count; index++)
        read_dim(&pinning, options->dims.at[index]);
    for (uint32_t index = 0; index < graph->input_count; index++)
        apply_pins(&pinning, &inputs[index]);
    for (uint32_t index = 0; index < pinning.pins.count; index++)
        require_used(&pinning, graph, &pinning.pins.at[index]);
    return pinning.overridden;
}

const Model *with_interface(Worker *worker, const Model *model, const regraft_options *options,
                            bool *resized)
{
    Model *changed = model_cut(worker, model, options);
    *resized = pins_dims(options) && pin_inputs(worker, &changed->graph, options);
    return changed;
}

uint64_t freezable_inputs(const Graph *graph)
{
    const Scope *scope = &graph->scopes[0];
    uint64_t count = 0;
    for (uint32_t position = 0; position < scope->record->input_count; position++)
        count += scope->defaults[position] && scope->parameters[position] != NO_VALUE;
    return graph->options.freeze_inputs ? 0 : count;
}
