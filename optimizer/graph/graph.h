/* The hash-consed graph of a whole model: its main graph, every body and every function.
 *
 * Nodes lie in one array in topological order, and a value is the index of its node. Each node
 * belongs to a scope. A body's nodes read outer values directly, its results are gathered by a
 * tuple node, and that tuple is an operand of the body's owner. So one pass in order serves all
 * scopes, and a captured value has a reader like any other. Constants lie in the outermost
 * scope.
 *
 * The life of a node:
 *
 *   filled    Linking makes it from the file's record. It has no type or uses yet.
 *   draft     Or a rule builds it (builder.h). It has a type, and lies outside the graph.
 *   added     An edit appends the draft (edit.h), so that it may lie behind its readers.
 *   live      Linking or a merge has placed it (place.h): it comes after its operands, equals no
 *             other live node, and has uses. Rules match on a graph of such nodes and dead ones.
 *   replaced  An edit has made it a NODE_ALIAS, and given its uses to the replacement.
 *   dead      It has no uses, and adds none to its operands. The next merge drops it, unless it is
 *             an input of the main graph.
 *
 * While regions run, nothing here changes. Edits and merges run on one thread between them. A merge
 * renumbers the nodes, so only `origin` identifies one for longer. */
#ifndef REGRAFT_GRAPH_GRAPH_H
#define REGRAFT_GRAPH_GRAPH_H

#include "optimizer/ops/call.h"

typedef uint32_t Value;
#define NO_VALUE UINT32_MAX /* also an omitted operand */
#define NO_SCOPE UINT32_MAX

typedef enum NodeKind {
    NODE_CALL,      /* operands: the op's, in the newest form, then `call->body_count` tuples */
    NODE_CONSTANT,  /* from an initializer, a Constant node, an attribute or a fold */
    NODE_PARAMETER, /* input `position` of its scope; in a body, may read the owner's operand */
    NODE_STORED,    /* an initializer that is not read as a value: sparse, pinned or a segment */
    NODE_OUTPUT,    /* output `position` of its one operand, a call that has several */
    NODE_TUPLE,     /* its operands, side by side */
    NODE_ALIAS      /* replaced by the value `position`; only between an edit and the next merge */
} NodeKind;

typedef struct Node {
    union { /* as its kind says */
        const Call *call;
        const Constant *constant;
        uint32_t position;
    };
    const Type *type; /* what holds whenever it is computed; rewrites only ever add to that */
    Value *operands;  /* in its scope or one around it, apart from bodies; may name aliases */
    uint32_t operand_count;
    uint32_t uses;        /* operands of live nodes that are this value, results included */
    uint32_t origin;      /* index into `Graph.origins`; 0 for a node that a rule added */
    uint32_t scope : 22;  /* index into `Graph.scopes` */
    uint32_t kind : 3;    /* a NodeKind */
    uint32_t stale : 1;   /* its type or an operand's has changed, so the merge infers it again */
    uint32_t touched : 1; /* since the last merge: added, or its operands, type or uses changed */
    uint32_t spared : 1;  /* it is to stay in float, or was made from a node that is */
} Node;

/* Where a node came from. Names and metadata live here, outside the node's identity. */
typedef struct Origin {
    const Str *name; /* of the value; NULL for a tuple or a call that has several outputs */
    const NodeRecord *record; /* NULL unless it was a node of the file */
} Origin;

/* The main graph (scope 0), a function or a body. A scope comes after the one around it. */
typedef struct Scope {
    const GraphRecord *record;      /* as it was linked */
    const FunctionRecord *function; /* the one that it is or lies in, or NULL */
    const Dialect *dialect; /* its root's: the one place that has the opsets to build and emit in */
    const Call *owner;      /* of a body */
    uint32_t parent;        /* NO_SCOPE unless it is a body */
    uint32_t depth;         /* bodies around it, itself included */
    uint32_t home;          /* itself, until its nodes are moved into the scope around it */
    Value results;          /* a tuple: its outputs, then any other values that must stay */
    uint32_t root; /* the main graph or function that it lies in, which holds its constants */

    /* Each has `record->input_count` items. An input that is a constant has no parameter, and
     * neither has an unread one of a body or function. */
    Value *parameters;
    const TensorRecord **defaults; /* the initializer of an input's name, or NULL */
    bool has_defaults;             /* any of them is set */

    /* Its inputs, initializers, sparse initializers, nodes with their outputs, and results. */
    uint32_t first_origin, origin_count;
} Scope;

typedef struct GraphOptions {
    bool literal;       /* one node for each that the file has: none is merged or dropped */
    bool untyped;       /* with `literal`: only constants get a type */
    bool keep_pinned;   /* a literal graph too has the pinned values among its results */
    bool fold;          /* a value whose type is a constant's becomes that constant */
    bool merge_values;  /* values whose types prove them equal become one */
    bool weights_apart; /* equal weights stay separate nodes; see `stays_apart` */
    bool calls_apart;   /* and so do equal calls of the file */
    bool exact;         /* only what all runtimes compute alike is folded */
    bool freeze_inputs; /* an input that has an initializer is a constant */
    bool verify;        /* check each merge from scratch */
    bool resized;       /* the user changed a fixed input dim, so other declared sizes are stale */
    bool cut;           /* the user chose the outputs, so an undefined one is a mistyped name */
    const Str *keep;    /* values of the main graph that must stay, under these names */
    uint32_t keep_count;
    const OpDeclaration *declarations; /* what rule files say of ops */
    uint32_t declaration_count;
} GraphOptions;

typedef struct GraphState GraphState;

typedef struct Graph {
    const Model *model; /* what was linked; it supplies all that the nodes do not hold */
    GraphOptions options;
    Node *nodes; /* `count` of them, dead ones included. Edits and merges move the array. */
    uint32_t count;
    uint32_t merged_count; /* nodes at the last merge; those from here on were added since */
    Value *last_readers;   /* of the former; see `graph_last_reader` */
    Scope *scopes;         /* the main graph, then function `i` at `i + 1`, then the bodies */
    uint32_t scope_count;
    const Origin *origins; /* `graph_origin_count` of them, which never change; 0 is empty */
    Table *dim_names;      /* of the inputs; see model/dims/names.h */
    bool has_spared;       /* some node may be `spared` */
    GraphState *state;     /* private to this folder */
} Graph;

/* Resolves names, sorts, infers types and interns the nodes. Fails on a cycle and on values that
 * are undefined or defined twice. In a literal graph every node has a `uses` that counts its
 * readers, dead ones too, and none is left out, although its own `uses` may be 0. */
Graph *graph_link(Worker *worker, const Model *model, const GraphOptions *options);

/* The live nodes as a model, with their inferred types as value_info. */
const Model *graph_emit(Worker *worker, const Graph *graph);

/* The initializer that a value came from, or NULL. */
const TensorRecord *graph_origin_tensor(const Graph *graph, const Node *node);
const SparseRecord *graph_origin_sparse(const Graph *graph, const Node *node);

/* The value info or graph output that declares a value, or NULL. */
const ValueRecord *graph_declared(const Graph *graph, const Node *node);

/* "value 'NAME'", or the op if the value has no name: for messages. */
const char *graph_describe(Worker *worker, const Graph *graph, const Node *node);

/* Gives back the graph's arrays ahead of the job's end. What was emitted stays valid. */
void graph_free(Graph *graph);

static inline uint32_t graph_origin_count(const Graph *graph)
{
    const Scope *last = &graph->scopes[graph->scope_count - 1];
    return last->first_origin + last->origin_count;
}

/* The name that the file gave a value; absent if there is none. */
static inline Str graph_value_name(const Graph *graph, const Node *node)
{
    const Str *name = graph->origins[node->origin].name;
    return name ? *name : (Str){0};
}

/* The op's own operands, without bodies. Omitted ones at the end are not counted. */
static inline uint32_t node_input_count(const Node *node)
{
    return node->operand_count - (node->kind == NODE_CALL ? node->call->body_count : 0);
}

/* The op's operand at `position`, or NO_VALUE. */
static inline Value node_input(const Node *node, uint32_t position)
{
    return position < node_input_count(node) ? node->operands[position] : NO_VALUE;
}

static inline bool node_is(const Node *node, const char *op)
{
    return node->kind == NODE_CALL && call_is(node->call, op);
}

/* Whether the order of its operands does not matter. */
static inline bool node_commutes(const Node *node)
{
    return node->kind == NODE_CALL && node->call->commutative && node->operand_count == 2;
}

/* The last node that read the value at the last merge, if it is still alive; else NULL. A rule that
 * deals with a whole chain at its end asks this, to leave the links alone. */
const Node *graph_last_reader(const Graph *graph, Value value);

/* Who reads each value: those of `v` are at[first[v]] up to at[first[v + 1]], in order, once for
 * each operand. The results of the main graph and of a function count as their own reader. */
typedef struct Readers {
    uint32_t *first;
    Value *at;
} Readers;

Readers readers_new(Worker *worker, const Graph *graph);
void readers_free(Readers readers);

#endif
