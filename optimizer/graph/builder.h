/* Drafts: nodes that a rule builds on top of a graph that it must not change.
 *
 * A draft is a value like any other to the builder that made it, and has its type at once. It joins
 * the graph only if its rewrite is accepted. Drafts live in the worker's scratch memory. */
#ifndef REGRAFT_GRAPH_BUILDER_H
#define REGRAFT_GRAPH_BUILDER_H

#include "optimizer/graph/graph.h"

#define FIRST_DRAFT (1U << 31)

/* What a `build_` function returns when it cannot build. Given as an operand, it spreads. */
#define REFUSED (NO_VALUE - 1)

typedef struct Builder {
    Worker *worker;
    const Graph *graph;
    uint32_t scope; /* where drafts go: that of the root */
    Node **drafts;  /* they never move; lower `count` to drop the latest */
    uint32_t count, capacity;

    /* The root, while a built-in rule is tried; else NULL. Such a rule must not make a model that
     * ran on ONNX Runtime's CPU provider need a kernel which that lacks. */
    const Node *portable_root;

    const Str *gave_up; /* the name of a built-in rule that ran into its step limit, or NULL */
} Builder;

static inline bool value_is_draft(Value value)
{
    return value >= FIRST_DRAFT && value < REFUSED;
}

static inline const Node *builder_node(const Builder *builder, Value value)
{
    return value < FIRST_DRAFT ? &builder->graph->nodes[value]
                               : builder->drafts[value - FIRST_DRAFT];
}

static inline const Dialect *builder_dialect(const Builder *builder)
{
    return builder->graph->scopes[builder->scope].dialect;
}

Value build_constant(Builder *builder, const Constant *constant);

/* Operands come in the op's newest form, NO_VALUE where omitted. Refused if the call has
 * bodies, or if the scope's opset does not allow it (`call_misfit`). */
Value build_call(Builder *builder, const Call *call, const Value *operands, uint32_t count);

/* The same for the standard op `name`, with one output. */
Value build_op(Builder *builder, const char *name, const Value *operands, uint32_t count,
               const Attribute *attributes, uint32_t attribute_count);

/* Output `position` of a call; the call itself if it has just one. */
Value build_output(Builder *builder, Value call, uint32_t position);

/* Stands for all the outputs of a call, to replace a call that has several. */
Value build_tuple(Builder *builder, const Value *values, uint32_t count);

/* The root, for use inside its own replacement. */
Value build_copy(Builder *builder, Value root);

/* What one firing of a rule asks for. Its arrays are in scratch memory. */
typedef struct Rewrite {
    uint32_t rule;      /* index into the rule set */
    uint32_t count;     /* of `roots` and `replacements` */
    const Value *roots; /* values of the graph */
    const Value *replacements;
    uint32_t matched_count;
    const Value *matched; /* the calls beneath the roots that the match went through */
    uint32_t
        opened; /* if not 0: a body whose nodes move out, since its results replace its owner */
} Rewrite;

#endif
