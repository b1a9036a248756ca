/* What an expression of the rule language gives. Lists live in scratch memory. */
#ifndef REGRAFT_PATTERN_DATUM_H
#define REGRAFT_PATTERN_DATUM_H

#include "optimizer/graph/builder.h"
#include "parallel/table.h"

typedef enum DatumKind {
    DATUM_UNDEFINED, /* cannot be known: the rule does not fire */
    DATUM_NONE,      /* an omitted operand or attribute */
    DATUM_BOOL,
    DATUM_INT, /* may be symbolic, but is never DIM_UNKNOWN */
    DATUM_REAL,
    DATUM_TEXT,
    DATUM_LIST,
    DATUM_VALUE,     /* of the graph, or a draft */
    DATUM_ATTRIBUTE, /* of a kind that rules only compare and copy, such as a type */
    DATUM_OPERANDS   /* what `rest...` binds; it becomes a list when it is read */
} DatumKind;

/* Two words, so that it is passed in registers, which halves the time that guards take. */
typedef struct Datum Datum;
struct Datum {
    DatumKind kind : 8;
    bool single;    /* a real that was a float, and is compared as one */
    uint16_t high;  /* with `count` below it, the address of an integer's terms */
    uint32_t count; /* of items, operands or characters */
    union {
        bool truth;
        int64_t number;
        double real;
        const char *characters;
        const Datum *items;
        const Value *operands;
        Value value;
        const Attribute *attribute;
    };
};

#define UNDEFINED ((Datum){.kind = DATUM_UNDEFINED})
#define NONE ((Datum){.kind = DATUM_NONE})

static inline Datum datum_bool(bool truth)
{
    return (Datum){.kind = DATUM_BOOL, .truth = truth};
}

static inline Datum datum_dim(Dim dim)
{
    uintptr_t terms = (uintptr_t)dim.terms; /* 48 bits, like every entry of an intern table */
    return dim_is_known(dim) ? (Datum){DATUM_INT, false, (uint16_t)(terms >> 32), (uint32_t)terms,
                                       .number = dim.number}
                             : UNDEFINED;
}

static inline Dim dim_in(Datum integer)
{
    return (Dim){integer.number, entry_pointer((Entry)integer.high << 32 | integer.count)};
}

static inline Datum datum_int(int64_t number)
{
    return (Datum){.kind = DATUM_INT, .number = number};
}

static inline Datum datum_real(double real)
{
    return (Datum){.kind = DATUM_REAL, .real = real};
}

static inline Datum datum_text(Str text)
{
    if (text.size > UINT32_MAX)
        return UNDEFINED;
    return (Datum){.kind = DATUM_TEXT, .count = (uint32_t)text.size, .characters = text.at};
}

static inline Str text_in(Datum text)
{
    return (Str){text.characters, text.count};
}

/* NO_VALUE is none, and REFUSED is undefined. */
static inline Datum datum_value(Value value)
{
    if (value >= REFUSED)
        return value == NO_VALUE ? NONE : UNDEFINED;
    return (Datum){.kind = DATUM_VALUE, .value = value};
}

/* Borrows the items. */
static inline Datum datum_list(const Datum *items, uint32_t count)
{
    return (Datum){.kind = DATUM_LIST, .items = items, .count = count};
}

/* These copy. */
Datum datum_ints(Worker *worker, Ints ints);
Datum datum_dims(Worker *worker, const Dim *dims, uint32_t count);
Datum datum_values(Worker *worker, const Value *values, uint32_t count);

/* The constant that a value is known to be, or NULL. */
static inline const Constant *node_constant(const Node *node)
{
    return node->kind == NODE_CONSTANT ? node->constant : node->type->constant;
}

/* The call that gives a value, which is the value itself unless the call has several outputs. NULL
 * if no call does. */
static inline const Node *node_producer(const Builder *builder, const Node *node)
{
    if (node->kind == NODE_OUTPUT)
        node = builder_node(builder, node->operands[0]);
    return node->kind == NODE_CALL ? node : NULL;
}

/* One element of a tensor that has data; undefined unless it is a number. */
Datum datum_element(const Tensor *tensor, size_t index);

/* The number that every element is, or undefined. It stops reading at the first that differs, and
 * does not start on a fold of weights whose smallest band is over 64 KiB. */
Datum datum_uniform(Worker *worker, const Tensor *tensor);

/* The elements of a small value as a flat list, or undefined. */
Datum datum_elements(Worker *worker, const Type *type);

/* A value as a number (of rank 0) or a flat list; anything else as it is. */
Datum datum_read(const Builder *builder, Datum datum);

/* Each of these reads a value, takes a list of one for its item and a boolean for 0 or 1, and gives
 * undefined or false if it is not what they ask for. */
Datum datum_as_number(const Builder *builder, Datum datum);
bool datum_as_int(const Builder *builder, Datum datum, int64_t *integer);
bool datum_as_real(const Builder *builder, Datum datum, double *real);

/* A list, or a value's elements whatever its rank. */
Datum datum_as_list(const Builder *builder, Datum datum);
bool datum_as_ints(const Builder *builder, Datum datum, Ints *ints);

/* A boolean, or undefined. A number is true unless it is zero, and none is false. */
Datum datum_as_truth(const Builder *builder, Datum datum);

/* The number as a tensor of this dtype would hold it. Undefined if that cannot be. */
Datum datum_in_dtype(Datum number, Dtype dtype);

/* A number or a list as a constant. Without `dims` it has rank 0 or 1; with them a number fills. */
Datum datum_constant(Builder *builder, Datum numbers, Dtype dtype, const Ints *dims);

/* The attribute of a call, its default, or none. An attribute that has become an operand is read
 * from there, and "outputs" is their number. */
Datum datum_attribute(Builder *builder, const Node *call, Str name);

#endif
