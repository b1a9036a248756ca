/* What passes and helpers share: small questions about nodes, and ways to
 * build them. Every builder here returns REFUSED if it cannot build, or is given REFUSED. */
#ifndef REGRAFT_PASSES_BUILDING_H
#define REGRAFT_PASSES_BUILDING_H

#include "optimizer/ops/infer/shapes.h"
#include "optimizer/pattern/data/helper.h"

static inline const Type *builder_type(const Builder *builder, Value value)
{
    return builder_node(builder, value)->type;
}

/* Whether a changed copy of a constant costs next to nothing: it is small, or has one reader. */
static inline bool constant_is_spare(const Node *node)
{
    return node->kind == NODE_CONSTANT && (node->uses == 1 || node->type->constant);
}

/* Whether it is an elementwise sum or difference. */
static inline bool call_adds(const Call *call)
{
    return call_has(call, OP_BROADCASTS) && call_linearity(call).sets[0] == EVERY_OPERAND;
}

/* Whether it is an elementwise product or quotient. */
static inline bool call_multiplies(const Call *call)
{
    return call_has(call, OP_BROADCASTS) && call_linearity(call).sets[1] != 0;
}

/* Whether it is a call that the op table covers, with all its operands, in the builder's scope. */
bool is_local_call(const Builder *builder, const Node *node);

/* Whether the node's result is the elements of its first operand, in their order. */
bool only_reshapes(const Builder *builder, const Node *node);

/* The permutation of a Transpose. False if the node is none, or its rank is unknown. */
bool transpose_order(const Builder *builder, const Node *node, int64_t *order);

/* How many of the drafts from `first` on will be nodes: those that are not constant. */
uint32_t drafted_nodes(const Builder *builder, uint32_t first);

Value build_ints(Builder *builder, const int64_t *numbers, uint32_t count);

/* The standard op `name` with one integer attribute. */
Value build_with_int(Builder *builder, const char *name, const Value *operands, uint32_t count,
                     const char *attribute, int64_t number);

/* `value` itself if the order changes nothing. */
Value build_transposed(Builder *builder, Value value, const int64_t *order, int32_t rank);

/* `value` with the dims of `wanted`, by at most one node, which needs no new computed target.
 * `original` may be NULL, or a node that gives that shape now: then the new node resembles it if it
 * can, and may fail on empty tensors wherever that one does. */
Value build_reshaped(Builder *builder, Value value, const Type *wanted, const Node *original);

/* The same for a list of dims, and no original. */
Value build_with_dims(Builder *builder, Value value, const Shape *shape);

#endif
