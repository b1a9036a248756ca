/* A call is an op with its attributes and its number of outputs: all of a node but its operands.
 * Calls are interned. */
#ifndef REGRAFT_OPS_CALL_H
#define REGRAFT_OPS_CALL_H

#include "optimizer/ops/schema.h"

/* What a rule file's `op` line says of an op. */
typedef struct OpDeclaration {
    Str domain, name;
    bool commutative, pure;
} OpDeclaration;

/* What gives the names of ops their meaning in one graph or function. */
typedef struct Dialect {
    Opsets opsets;
    const OpDeclaration *declarations;
    uint32_t declaration_count;
    bool exact;                          /* see `call_folds` */
    const struct FunctionSet *functions; /* the model's own, if it has any; see function.h */
} Dialect;

typedef struct LocalFunction LocalFunction;

struct Call {
    /* NULL unless the table covers this very call: its opset, each attribute with its kind, and
     * its number of outputs. So code that sees a row may rely on those. */
    const Op *op;
    OpRecord record; /* as written, less bodies and attributes that have become operands */
    int64_t opset;   /* of its domain; 0 if that is not imported */
    uint32_t output_count;
    uint32_t body_count;           /* graphs among its attributes */
    const LocalFunction *function; /* if it calls one of the model's own */
    uint32_t first_implied; /* if not 0: its opset spells operands from here on as attributes */
    bool pure, commutative;
    bool stranded;      /* see `graph_relabel`: only lowerings may match or rebuild it */
    bool may_round;     /* a fold may round otherwise than a runtime would */
    uint64_t name_hash; /* `op_name_hash` of its domain and type */
    Hash hash;          /* stable; blind to the order of attributes and to spelled-out defaults */
    Schema schema;      /* of `op`, at `opset` */
};

uint64_t op_name_hash(Str domain, Str name);

/* The call for a temporary record in the newest form. */
const Call *call_intern(Worker *worker, const Dialect *dialect, const OpRecord *record,
                        uint32_t output_count);

/* The same for a record whose attributes outlive the job. */
const Call *call_borrow(Worker *worker, const Dialect *dialect, const OpRecord *record,
                        uint32_t output_count);

/* The row that covers a record as a file of this opset writes it, or NULL. */
const Op *op_covering(const OpRecord *record, int64_t opset, uint32_t output_count);

/* Whether the table or a declaration says that the op is a function of its operands alone. */
bool op_is_pure(const Dialect *dialect, const OpRecord *record);

/* Whether two calls do the same, however they are spelled. Bodies are not compared. */
bool call_same(const Call *a, const Call *b);

/* An attribute of either call that has another value in the other, or NULL. */
const Attribute *call_differing_attribute(const Call *a, const Call *b);

/* Whether it is the standard op `name`, in a form that the table covers. */
static inline bool call_is(const Call *call, const char *name)
{
    return call->op && !call->op->domain && str_is(call->record.type, name);
}

static inline bool call_has(const Call *call, unsigned flags)
{
    return call->op && (call->op->flags & flags);
}

static inline Linearity call_linearity(const Call *call)
{
    if (call_has(call, OP_RESHAPES))
        return (Linearity){{FIRST_OPERAND}};
    return call->op ? call->op->linear : (Linearity){0};
}

static inline Along call_along(const Call *call)
{
    if (call_has(call, OP_UNARY | OP_BROADCASTS | OP_REDUCES))
        return call_has(call, OP_REDUCES) ? ALONG_REDUCED : ALONG_NO_AXIS;
    if (!call->op)
        return ALONG_UNKNOWN;
    return call->opset < call->op->one_axis_since ? ALONG_FROM_AXIS : call->op->along;
}

/* Which of the call's bodies the attribute holds, or -1. */
int32_t call_body_position(const Call *call, Str name);

/* The attribute that holds one of the call's bodies, and which of its graphs that is. */
const Attribute *call_body_attribute(const Call *call, uint32_t body, uint32_t *item);

/* The attribute as written, or NULL. */
const Attribute *call_attribute(const Call *call, const char *name);

/* The attribute as written, or else the table's default. False if there is neither. A default
 * string is kept in `text`, which `attribute` then points to. */
bool call_attribute_or_default(const Call *call, Str name, Attribute *attribute, Str *text);

/* Whether one of its attributes only spells out the default. */
bool call_is_default(const Call *call, const Attribute *attribute);

/* An attribute's value, or the table's default, or else zero or empty. */
int64_t call_int(const Call *call, const char *name);
float call_float(const Call *call, const char *name);
Str call_string(const Call *call, const char *name);
Ints call_ints(const Call *call, const char *name);

/* "Add", or "com.acme.Blend", for people. */
const char *op_shown(Worker *worker, Str domain, Str name);

#endif
