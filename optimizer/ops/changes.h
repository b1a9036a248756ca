/* Which versions of an op changed what it means, and the same call under another opset.
 *
 * Most versions only allow more, and `call_misfit` tells whether a call needs that. The others are
 * the rows of changes.c. A call means the same under two opsets if it fits both, with the same
 * values for its attributes, and no change between them applies to it. */
#ifndef REGRAFT_OPS_CHANGES_H
#define REGRAFT_OPS_CHANGES_H

#include "optimizer/ops/call.h"

/* The oldest opset that a model can be converted to. */
enum { OLDEST_OPSET = 7, OPSET_COUNT = NEWEST_OPSET - OLDEST_OPSET + 1 };

/* A call with its types, as `call_misfit` takes them. */
typedef struct TypedCall {
    const Call *call;
    const Type *const *operands;
    uint32_t count;
    const Type *result;
} TypedCall;

/* Rows of changes.c, a bit each. */
typedef uint64_t Changes;

/* What going from the call's own opset to another does to it, whatever its operands are. */
typedef struct Passage {
    const Op *row; /* NULL if the opsets cannot differ on it, so that there is nothing to ask */
    const Call *arrival; /* the call under the other opset, or NULL if that has no such call */
    Misfit misfit;       /* why it has none; FITS if the table cannot tell */
    Changes changes;     /* on the way */
} Passage;

/* For a call of the standard domain. The arrival leaves out attributes that its opset lacks and
 * that have their defaults, and spells out those whose defaults differ. */
Passage call_passage(Worker *worker, const Call *call, const Dialect *dialect);

/* What one of the changes means for this call, in a few words; NULL if none may alter it. */
const char *changes_affecting(Changes changes, const TypedCall *typed);

/* Whether an axis may count from the back, which the standard allows from opset 11. */
bool has_negative_axis(const TypedCall *typed);

/* Whether an operand of unknown dtype may be one of `types` that the arrival does not allow. */
bool passage_is_doubtful(const Passage *passage, const TypedCall *typed, TypeSet types);

/* Whether ONNX Runtime's CPU provider runs earlier versions of the op, and not this one. */
bool call_lost_cpu_kernel(const Call *call);

#endif
