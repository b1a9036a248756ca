/* Rules as the parser leaves them. Names are resolved: each variable is a slot of its rule, and a
 * named pattern is spelled out wherever it is used. Lists are linked through `next`. */
#ifndef REGRAFT_PATTERN_SYNTAX_H
#define REGRAFT_PATTERN_SYNTAX_H

#include "optimizer/pattern/data/helper.h"
#include "optimizer/pattern/data/operators.h"
#include "optimizer/pattern/syntax/rule_set.h"
#include "regraft/rules.h"

enum {
    ROOT_SLOT = 0,
    NO_SLOT = UINT16_MAX,
    MAX_ROOTS = 8,     /* of one rule */
    MAX_REGROUPED = 8, /* operands between braces */
};

typedef struct RuleSource {
    const char *name;
    Str text; /* a NUL follows it */
} RuleSource;

typedef struct Expression Expression;
typedef struct Pattern Pattern;
typedef struct Definition Definition;
typedef struct Library Library;

typedef struct OpName {
    Str domain, name;
    uint64_t hash; /* `op_name_hash` */
    const struct OpName *next;
} OpName;

/* The ops that a pattern accepts. */
typedef struct OpClass {
    const OpName *names;
    unsigned flags; /* also any op with one of these */
    bool any;
} OpClass;

static inline bool class_has(const OpClass *ops, const Call *call)
{
    for (const OpName *op = ops->names; op; op = op->next)
        if (op->hash == call->name_hash)
            return true;
    return ops->any || call_has(call, ops->flags) ||
           (ops->flags & OP_COMMUTATIVE && call->commutative);
}

typedef enum ExpressionKind {
    EXPRESSION_LITERAL,
    EXPRESSION_MATCHED,       /* a slot that a pattern binds; none if it did not */
    EXPRESSION_LOCAL,         /* any other slot */
    EXPRESSION_LIST,          /* parts: the items */
    EXPRESSION_SPREAD,        /* parts: a list, whose items stand in its place */
    EXPRESSION_COMPREHENSION, /* over `slot`; parts: the list, the item, perhaps a condition */
    EXPRESSION_NOT,
    EXPRESSION_BINARY,
    EXPRESSION_CHOICE,    /* parts: condition, then, else */
    EXPRESSION_SLICE,     /* parts: list, from, to */
    EXPRESSION_ATTRIBUTE, /* `name` of its one part */
    EXPRESSION_FUNCTION,  /* `definition` on its parts */
    EXPRESSION_NODE,      /* builds `op`, or else the op of `slot`, on its parts */
    EXPRESSION_SETTING    /* among `settings`: `name` is its part, or without a name, a copy */
} ExpressionKind;

struct Expression {
    ExpressionKind kind : 8;
    Operator operator_ : 8;
    uint16_t slot;
    const Expression *parts, *next;
    union {
        Datum literal;
        Str name;
        const Definition *definition;
        struct {
            const OpName *op;
            const Op *row; /* of `op`, if the table has one */
            const Expression *settings;
        };
    };
};

/* A guard, or with a slot, a `let`. */
typedef struct Clause {
    uint16_t slot;
    const Expression *expression;
    Str text;
    const struct Clause *next;
} Clause;

/* What a pattern asks of an attribute, a dim or the position of an output: that it binds `slot`,
 * that it equals `expected`, or with neither, only that it is there. */
typedef struct Capture {
    Str name; /* of an attribute */
    uint16_t slot;
    bool optional;
    const Expression *expected;
    const struct Capture *next;
} Capture;

typedef enum OutputChoice {
    OUTPUT_PLAIN,    /* Op(...) */
    OUTPUT_SELECTED, /* Op(...)[i] */
    OUTPUT_ALL       /* Op(...)[*] */
} OutputChoice;

typedef struct CallPattern {
    OpClass ops;
    const Capture *attributes;
    const Capture *position; /* under OUTPUT_SELECTED */
    OutputChoice output;
    bool single_use, regroups;
} CallPattern;

typedef struct TypePattern {
    Dtype dtype;  /* or DTYPE_UNKNOWN */
    int32_t rank; /* or UNKNOWN_RANK */
    const Capture *dims;
} TypePattern;

typedef enum PatternKind {
    PATTERN_ANY,
    PATTERN_NAME,     /* binds `slot`, and may have a part */
    PATTERN_ABSENT,   /* none */
    PATTERN_OPTIONAL, /* its part, or an omitted operand */
    PATTERN_REST,     /* any number of operands; may bind `slot` */
    PATTERN_CONSTANT, /* may have a `literal` value */
    PATTERN_INPUT,    /* may have a `name` */
    PATTERN_TYPED,
    PATTERN_CALL, /* parts: the operands */
    PATTERN_EITHER,
    PATTERN_BOTH,
    PATTERN_NOT,
    PATTERN_GUARDED,
    PATTERN_SAME,      /* stands for `same`, which may be around it */
    PATTERN_ARGUMENT,  /* its part, on what a named pattern has bound to `slot` */
    PATTERN_DOMINATOR, /* parts: parent, path, child */
    PATTERN_ROOT       /* its part, on some value that lies one of `heights` calls above `slot` */
} PatternKind;

struct Pattern {
    PatternKind kind : 8;
    uint16_t slot;
    uint32_t heights; /* a bit for each */
    const Pattern *parts, *next;
    Str text;
    union {
        struct {
            const Datum *literal;
            double tolerance;
        };
        Str name;
        const CallPattern *call;
        const TypePattern *type;
        const Clause *clauses;
        const Pattern *same;
    };
};

/* What an `example` says of one name. */
typedef struct Hint {
    uint16_t slot;
    bool is_value;           /* and no attribute, dim or list */
    const TypePattern *type; /* may be NULL */
    const Expression *value; /* may be NULL */
    const struct Hint *next;
} Hint;

typedef struct Example {
    const Hint *hints;
    const struct Example *next;
} Example;

/* Of a built-in rule that has not been read beyond its facts. */
typedef struct Heading {
    const Library *library; /* NULL if the rule is whole */
    const char *tree;       /* that the build made, with this rule in it */
    uint32_t index;         /* in the library and in the tree */
    uint32_t visible;       /* the definitions that came before it */
} Heading;

typedef enum RuleKind {
    RULE_EQUATION,
    RULE_PASS, /* its replacement is a call of the helper of its name */
    RULE_HOLD  /* it has none, and keeps later rules from the root */
} RuleKind;

struct Rule {
    RuleFacts facts;
    const Pattern *pattern;
    const Expression *replacements; /* one for each root; NULL if it only matches */
    uint32_t slot_count;
    RuleKind kind;

    Heading heading;

    /* For people. A built-in rule has them only if it was read in full. */
    const Str *names; /* of the slots; absent for private ones */
    const Example *examples;
    const RuleSource *source;
    Str text;
};

typedef enum DefinitionKind {
    DEFINED_HELPER,
    DEFINED_CALLBACK,
    DEFINED_FUNCTION, /* by `let`; a constant has no parameters */
    DEFINED_DTYPE,
    DEFINED_PATTERN,
    DEFINED_CLASS,
    DEFINED_RULE,
    DEFINED_COMPOSITE,
    DEFINED_TARGET
} DefinitionKind;

/* What a name means beyond one statement. */
struct Definition {
    Str name;
    DefinitionKind kind;
    uint32_t serial; /* in order of definition */
    uint32_t parameter_count;
    const RuleSource *source; /* NULL if it comes from C */
    const char *start;        /* of the parameters, from where a use may read it again */
    union {
        const Helper *helper;
        struct {
            regraft_callback callback;
            void *user;
        };
        struct {
            const Expression *body; /* NULL in a heading */
            uint32_t slot_count;    /* the parameters come after ROOT_SLOT */
        };
        Dtype dtype;

        OpClass ops;
        uint32_t index; /* of a composite */
    };
    const Definition *earlier; /* in its bucket */
};

#endif
