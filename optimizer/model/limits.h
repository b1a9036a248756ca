/* Limits on what a model may ask for. docs/limits.md lists them for users. */
#ifndef REGRAFT_MODEL_LIMITS_H
#define REGRAFT_MODEL_LIMITS_H

enum {
    MAX_RANK = 64,        /* dims of a tensor or a declared shape */
    MAX_NESTING = 64,     /* graphs in graphs, types in types, functions calling functions */
    MAX_NODES = 1 << 27,  /* nodes, values and tensors of one model */
    MAX_GRAPHS = 1 << 22, /* bodies and functions of one model */

    /* Inlining may give this many nodes and operands, and so many more for each in the file. */
    MAX_INLINED = 1 << 22,
    MAX_INLINED_FACTOR = 16,
};

#endif
