/* Callbacks of the C API. A failure never unwinds through the user's code: it waits in the site
 * until the callback has returned. */
#include "optimizer/pattern/match/expression.h"

struct regraft_site {
    Frame *frame;
    bool failed;
};

static regraft_term term_of(Worker *worker, Datum datum)
{
    switch (datum.kind) {
    case DATUM_NONE:
        return (regraft_term){REGRAFT_TERM_NONE};
    case DATUM_BOOL:
        return (regraft_term){REGRAFT_TERM_BOOL, datum.truth};
    case DATUM_INT:
        return dim_is_number(dim_in(datum)) ? (regraft_term){REGRAFT_TERM_INT, datum.number}
                                            : (regraft_term){REGRAFT_TERM_UNDEFINED};
    case DATUM_REAL:
        return (regraft_term){REGRAFT_TERM_REAL, .real = datum.real};
    case DATUM_TEXT: {
        char *text = SCRATCH(worker, char, datum.count + 1);
        if (datum.count > 0)
            memcpy(text, datum.characters, datum.count);
        return (regraft_term){REGRAFT_TERM_TEXT, .text = text};
    }
    case DATUM_LIST: {
        regraft_term *items = SCRATCH(worker, regraft_term, datum.count);
        for (uint32_t index = 0; index < datum.count; index++)
            items[index] = term_of(worker, datum.items[index]);
        return (regraft_term){REGRAFT_TERM_LIST, .items = items, .count = datum.count};
    }
    case DATUM_VALUE:
        return (regraft_term){REGRAFT_TERM_VALUE, datum.value};
    default:
        return (regraft_term){REGRAFT_TERM_UNDEFINED};
    }
}

static bool is_value(const Builder *builder, int64_t handle)
{
    return (handle >= 0 && handle < builder->graph->count) ||
           (handle >= FIRST_DRAFT && handle < (int64_t)FIRST_DRAFT + builder->count);
}

static Datum datum_of(const Builder *builder, regraft_term term, uint32_t depth)
{
    switch (term.kind) {
    case REGRAFT_TERM_NONE:
        return NONE;
    case REGRAFT_TERM_BOOL:
        return datum_bool(term.integer != 0);
    case REGRAFT_TERM_INT:
        return datum_int(term.integer);
    case REGRAFT_TERM_REAL:
        return datum_real(term.real);
    case REGRAFT_TERM_TEXT:
        return term.text ? datum_text(str_format(builder->worker, "%s", term.text)) : UNDEFINED;
    case REGRAFT_TERM_LIST: {
        if (term.count > MAX_NODES || depth > MAX_RULE_NESTING)
            return UNDEFINED;
        Datum *items = SCRATCH(builder->worker, Datum, term.count);
        for (size_t index = 0; index < term.count; index++)
            items[index] = datum_of(builder, term.items[index], depth + 1);
        return datum_list(items, (uint32_t)term.count);
    }
    case REGRAFT_TERM_VALUE:
        return is_value(builder, term.integer) ? datum_value((Value)term.integer) : UNDEFINED;
    default:
        return UNDEFINED;
    }
}

Datum callback_run(Frame *frame, const Definition *definition, const Datum *arguments)
{
    Worker *worker = frame->builder->worker;
    regraft_site site = {frame};
    regraft_term list = term_of(worker, datum_list(arguments, definition->parameter_count));
    regraft_term result = definition->callback(definition->user, &site, list.items);
    if (site.failed)
        fail_again(worker, &worker->error);
    return datum_of(frame->builder, result, 0);
}

/* One call of the user's into a site. */
typedef struct Request {
    Frame *frame;
    const char *op;
    regraft_term term; /* the operands to build on, or the value to read */
    const regraft_attribute *attributes;
    size_t attribute_count;
    regraft_tensor tensor;
    Datum result;
} Request;

static regraft_term serve(regraft_site *site, Task task, Request *request)
{
    Worker *worker = site->frame->builder->worker;
    request->frame = site->frame;
    site->failed = site->failed || !job_try(worker, task, request);
    return term_of(worker, site->failed ? UNDEFINED : request->result);
}

static void build_node(Worker *worker, void *context)
{
    Request *request = context;
    Builder *builder = request->frame->builder;
    const char *dot = strrchr(request->op, '.');
    Blueprint blueprint = {.domain = {request->op, dot ? (size_t)(dot - request->op) : 0},
                           .name = str_of(dot ? dot + 1 : request->op),
                           .output_count = 1,
                           .operands = datum_of(builder, request->term, 0)};
    for (size_t index = 0; index < request->attribute_count; index++)
        blueprint_set(worker, &blueprint, str_format(worker, "%s", request->attributes[index].name),
                      datum_of(builder, request->attributes[index].term, 0));
    request->result = frame_build(request->frame, &blueprint);
}

regraft_term regraft_site_build(regraft_site *site, const char *op, const regraft_term *operands,
                                size_t operand_count, const regraft_attribute *attributes,
                                size_t attribute_count)
{
    regraft_term list = {REGRAFT_TERM_LIST, .items = operands, .count = operand_count};
    return serve(site, build_node, &(Request){NULL, op, list, attributes, attribute_count});
}

static void read_constant(Worker *worker, void *context)
{
    Request *request = context;
    const Builder *builder = request->frame->builder;
    Datum value = datum_of(builder, request->term, 0);
    const Constant *constant =
        value.kind == DATUM_VALUE ? node_constant(builder_node(builder, value.value)) : NULL;
    if (!constant || constant->tensor.dtype == DTYPE_STRING)
        return;
    Tensor tensor = tensor_loaded(worker, &constant->tensor);
    request->tensor = (regraft_tensor){tensor.dtype, tensor.dims, tensor.rank, tensor.data};
    request->result = value;
}

bool regraft_site_read(regraft_tensor *tensor, regraft_site *site, regraft_term value)
{
    Request request = {.term = value};
    bool found = serve(site, read_constant, &request).kind == REGRAFT_TERM_VALUE;
    *tensor = request.tensor;
    return found;
}

static void make_constant(Worker *worker, void *context)
{
    Request *request = context;
    regraft_tensor given = request->tensor;
    Tensor tensor = {given.dtype, (uint32_t)given.rank, given.dims, given.data};
    if (given.rank <= MAX_RANK && given.dtype != DTYPE_STRING &&
        tensor_size_for(tensor.dtype, tensor_dims(&tensor), &tensor.size))
        request->result =
            datum_value(build_constant(request->frame->builder, constant_copy(worker, &tensor)));
}

regraft_term regraft_site_constant(regraft_site *site, const regraft_tensor *tensor)
{
    return serve(site, make_constant, &(Request){.tensor = *tensor});
}
