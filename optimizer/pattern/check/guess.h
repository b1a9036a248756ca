/* Guesses at operands and attributes that an op might accept. They know no op: a guess is kept if
 * the op's inference and evaluation take it. */
#ifndef REGRAFT_PATTERN_GUESS_H
#define REGRAFT_PATTERN_GUESS_H

#include "optimizer/pattern/syntax/syntax.h"

enum { MOST_GUESSED_RANK = 8 };

/* The static type of a tensor. */
typedef struct Sketch {
    Dtype dtype;
    uint32_t rank;
    int64_t dims[MOST_GUESSED_RANK];
} Sketch;

typedef struct Guesser {
    Worker *worker;
    uint64_t state;
    LIST(Datum) literals; /* that the rule mentions, and so are likely to pass its guards */
    uint32_t looked_at;   /* expressions, in search of literals */
} Guesser;

Guesser guesser_new(Worker *worker, const Rule *rule);

uint32_t guess_below(Guesser *guesser, uint32_t bound);

static inline bool one_in(Guesser *guesser, uint32_t chances)
{
    return guess_below(guesser, chances) == 0;
}

/* Dims past MOST_GUESSED_RANK are dropped. */
Sketch sketch_of(const Tensor *tensor);

int64_t guess_opset(Guesser *guesser);
Sketch guess_sketch(Guesser *guesser, uint32_t most_rank);

/* For an operand that goes with `other`: alike, a broadcast of it, a matrix, a kernel. */
Sketch guess_partner(Guesser *guesser, const Sketch *other);

/* An integer or a list of them that says something of `other`: axes, a shape, pads. */
Datum guess_integers(Guesser *guesser, const Sketch *other, bool list);

Datum guess_number(Guesser *guesser, Dtype dtype);

/* None leaves it out. `first` is the op's first operand. */
Datum guess_attribute(Guesser *guesser, const AttributeSpec *spec, const Sketch *first);

typedef enum Spread {
    SPREAD_PLAIN,
    SPREAD_POSITIVE,
    SPREAD_SPECIAL, /* with NaN, infinities and both zeros */
    SPREAD_EXTREME  /* also with the largest and smallest numbers */
} Spread;

/* In scratch memory. False if it would be large, or its dtype is not one of numbers. */
bool guess_tensor(Guesser *guesser, const Sketch *sketch, Spread spread, Tensor *tensor);

#endif
