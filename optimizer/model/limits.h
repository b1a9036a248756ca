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

/* Limits on rules. */
enum {
    MAX_RULE_NESTING = 100,    /* patterns in patterns, expressions in expressions */
    MAX_RULE_SIZE = 10000,     /* parts of one statement */
    MAX_RULE_LIST = 1 << 16,   /* items of a list or a constant that a rule makes up */
    MAX_MATCH_STEPS = 1 << 17, /* of one rule at one root, and 16 more for each of its operands */
    MAX_MATCH_DEPTH = 1000,    /* steps of one match that wait on each other */
};

#endif
