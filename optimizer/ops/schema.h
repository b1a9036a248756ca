/* What the standard allows of an op at an opset: its operands and results, the types that each may
 * have, and which of them share one. A schema holds from the opset that brought it to the next
 * one's. The data is in schemas.c. */
#ifndef REGRAFT_OPS_SCHEMA_H
#define REGRAFT_OPS_SCHEMA_H

#include "optimizer/ops/op.h"

/* Bit `d` stands for tensors of dtype `d`, and bit `32 + d` for sequences of them. */
typedef uint64_t TypeSet;
#define SEQUENCES(dtypes) ((TypeSet)(dtypes) << 32)

enum { TYPE_VARIABLES = 5, MOST_FORMALS = 17 };

/* One operand or result of a schema. Those with the same variable have the same type, so a pass
 * that changes the dtype of one must change all of them, and leave those without a variable. */
typedef struct Formal {
    int8_t variable; /* index into `Schema.allowed`, or -1 */
    uint8_t dtype;   /* if it has no variable */
    bool optional : 1;
    bool repeats : 1;  /* it stands for all later positions too */
    bool unshared : 1; /* each of those may have another type */
} Formal;

typedef struct Formals {
    Formal at[MOST_FORMALS];
    uint8_t count;
} Formals;

typedef struct Schema {
    uint8_t since; /* 0 if the op does not exist. Two opsets share a schema if this is equal. */
    uint8_t until; /* the opset at which the op next changes, or 0 */
    Formals operands, results; /* as the opset spells them, not in the newest form */
    TypeSet allowed[TYPE_VARIABLES];
    TypeSet optionals; /* variable 0 may also be an optional of these */
    TypeSet cpu;       /* of variable 0: those that ONNX Runtime's CPU provider runs */
} Schema;

Schema op_schema(const Op *op, int64_t opset);

/* NULL if there is no such position. */
const Formal *formal_at(const Formals *formals, uint32_t position);

/* Whether the type, as far as it is known, is one that the formal may have. */
bool formal_allows(const Schema *schema, const Formal *formal, const Type *type);

typedef enum MisfitKind {
    FITS,
    MISFIT_OP,        /* the opset lacks the op */
    MISFIT_ATTRIBUTE, /* it lacks `attribute`, which is not at its default */
    MISFIT_MISSING,   /* it needs the value at `position` */
    MISFIT_EXTRA,     /* it has no value at `position` */
    MISFIT_VARIES,    /* it spells that operand as an attribute, which cannot hold it */
    MISFIT_TYPE,      /* it does not allow that value's type */
    MISFIT_UNSHARED,  /* it wants that value to have the type of an earlier one */
} MisfitKind;

typedef struct Misfit {
    MisfitKind kind;
    bool is_result; /* else `position` counts operands */
    uint32_t position;
    const Attribute *attribute;
} Misfit;

/* Why `opset` cannot spell the call, which the table covers. `operands` are in the newest form,
 * without bodies, and NULL where omitted. `result` is what `infer_call` gives. This judges the
 * spelling alone: where schemas differ, so may the meaning, as Softmax's does at opset 13. */
Misfit call_misfit(const Call *call, int64_t opset, const Type *const *operands, uint32_t count,
                   const Type *result);

/* The first opset from `opset` on that can spell the call, or 0. */
int64_t call_next_fit(const Call *call, int64_t opset, const Type *const *operands, uint32_t count,
                      const Type *result);

/* Whether ONNX Runtime's CPU provider has a kernel for the call, as far as dtypes decide that. */
bool call_runs_on_cpu(const Call *call, const Type *const *operands, uint32_t count,
                      const Type *result);

/* The rows of schemas.c, which says how to read them. */
typedef struct Version {
    uint8_t since; /* 0 ends a list */
    const char *signature;
    TypeSet allowed[TYPE_VARIABLES], optionals, cpu;
} Version;

typedef struct History {
    const char *op;
    const Version *versions;
} History;

extern const History op_histories[], vendor_histories[];
extern const size_t op_history_count, vendor_history_count;

#endif
