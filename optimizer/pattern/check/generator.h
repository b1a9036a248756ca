/* An instance in the making: drafts on a graph of inputs. */
#ifndef REGRAFT_PATTERN_GENERATOR_H
#define REGRAFT_PATTERN_GENERATOR_H

#include "optimizer/pattern/check/instance.h"
#include "optimizer/pattern/match/expression.h"

typedef struct Generator {
    Guesser *guesser;
    Attempt *attempt;
    Instance *instance;
    Builder builder;
    Frame frame;
    const Pattern **arguments; /* by slot: what a named pattern's parameter must match */
    Sketch theme;              /* the type of an input that has no other to go by */
    const Sketch *common;      /* if not NULL: of all further operands, as of a norm's parameters */
    bool dynamic;              /* the first dims of inputs are symbols */
    Datum filler; /* if defined, what each wildcard is: the way to a dominator's parent */
    uint32_t patterns_left, depth;
    Value roots[MAX_ROOTS];
    uint32_t root_count;
} Generator;

/* What is asked of a leaf, and where it stands. */
typedef struct LeafSpec {
    const Sketch *beside; /* an operand of the same op, or NULL */
    bool varied;          /* the plain guess has been tried */
    uint16_t slot;
    bool constant, is_root;
    const TypePattern *type;
    const Expression *value;
} LeafSpec;

/* What the attempt's example says of a slot, or NULL. */
const Hint *hint_for(const Generator *generator, uint16_t slot);

/* What a capture must be; else `guess`, which it then binds. */
Datum make_capture(Generator *generator, const Capture *capture, Datum guess);

/* A constant of these numbers, in whatever dtype and shape the spec leaves open. */
Datum make_numbers(Generator *generator, Datum numbers, LeafSpec spec);

/* An input or a constant; an input for sure if it has a name. */
Datum make_leaf(Generator *generator, LeafSpec spec, Str input_name);

#endif
