/* Symbolic integers: the dims of tensors, and the elements of small integer tensors.
 *
 * Expressions are canonical and interned, so two that are provably equal compare equal word for
 * word. One that grows past a fixed size, or overflows, becomes unknown. */
#ifndef REGRAFT_MODEL_DIMS_DIM_H
#define REGRAFT_MODEL_DIMS_DIM_H

#include "optimizer/model/str.h"
#include "parallel/hash.h"
#include "parallel/table.h"

typedef struct Terms Terms;

/* `number + terms`. A plain number has no terms. */
typedef struct Dim {
    int64_t number;
    const Terms *terms;
} Dim;

extern const Terms unknown_terms;
#define DIM_UNKNOWN ((Dim){0, &unknown_terms})

static inline Dim dim_of(int64_t number)
{
    return (Dim){number, NULL};
}

static inline bool dim_is_number(Dim dim)
{
    return !dim.terms;
}

static inline bool dim_is(Dim dim, int64_t number)
{
    return !dim.terms && dim.number == number;
}

static inline bool dim_is_known(Dim dim)
{
    return dim.terms != &unknown_terms;
}

/* Provably equal. Two unknown dims are not. */
static inline bool dim_equal(Dim a, Dim b)
{
    return a.number == b.number && a.terms == b.terms && dim_is_known(a);
}

/* The dim that a model's inputs call `name`. Like every symbol, it is never negative. */
Dim dim_named(Worker *worker, Str name);

/* A dim that has no name, such as the length of what NonZero returns. `depth` is how many bodies
 * deep it arises: outside that body it means nothing. */
Dim dim_minted(Worker *worker, uint32_t serial, uint32_t depth);

/* What it takes for `dim` to be at least 1, if that is a higher bound on one symbol: that symbol,
 * and the same one with the bound, which is not `dim_equal` to it. */
bool dim_demand(Worker *worker, Dim dim, Dim *symbol, Dim *bounded);

/* Whether the dim is one symbol with a name. */
bool dim_is_name(Dim dim);

/* The greatest depth of the minted symbols in `dim`, or -1 if it has none. */
int32_t dim_minted_depth(Dim dim);

Dim dim_add(Worker *worker, Dim a, Dim b);
Dim dim_sub(Worker *worker, Dim a, Dim b);
Dim dim_mul(Worker *worker, Dim a, Dim b);
Dim dim_floor_div(Worker *worker, Dim a, Dim b);
Dim dim_exact_div(Worker *worker, Dim a, Dim b); /* unknown unless `b` is a factor of `a` */
Dim dim_mod(Worker *worker, Dim a, Dim b);       /* with the sign of `b` */
Dim dim_min(Worker *worker, Dim a, Dim b);
Dim dim_max(Worker *worker, Dim a, Dim b);

/* What `a` and `b` broadcast to. */
Dim dim_broadcast(Worker *worker, Dim a, Dim b);

/* The sum of some lengths, which is simpler where they are the two sides of one cut. */
Dim dim_join(Worker *worker, const Dim *lengths, uint32_t count);

/* `a`, or `b` where `a` is 0. Neither is negative. */
Dim dim_or(Worker *worker, Dim a, Dim b);

/* A number that the dim is never below; INT64_MIN if none is known. */
int64_t dim_least(Dim dim);

/* A bound on its absolute value, as long as no symbol is above `symbol`. */
double dim_magnitude(Dim dim, double symbol);

/* Whether `a <= b` whatever the symbols are. */
bool dim_at_most(Dim a, Dim b);

/* Reasoning about which dims can be 0 together. Up to six causes of a 0 are told apart, so there
 * are 64 cases, and a set of them is a word. Case 0 is the one with no cause. Start it zeroed. */
typedef struct ZeroCauses {
    Dim causes[6];
    uint32_t count;
    bool lost; /* a dim was unknown or there were more causes, so the sets mean nothing */
} ZeroCauses;

typedef uint64_t Cases;
#define ALL_CASES UINT64_MAX

/* The cases in which the dim is 0. */
Cases dim_zero_cases(Worker *worker, ZeroCauses *causes, Dim dim);

/* The dim without the `dim_or`s that matter only in `excluded` cases. */
Dim dim_apart_from(Worker *worker, ZeroCauses *causes, Cases excluded, Dim dim);

/* Whether the dim is at least 1, provided that the symbols are which `is_given` accepts, and that
 * among dims with names no 1 is broadcast against a 0. */
bool dim_is_positive(Worker *worker, Dim dim, bool (*is_given)(const void *context, Dim symbol),
                     const void *context);

/* Depends on content alone. */
Hash dim_hash(Dim dim);

/* Its value, modulo 2^64, for one arbitrary choice of its symbols and of what is no sum or product.
 * Where samples do not add or multiply up, neither do their dims. */
uint64_t dim_sample(Dim dim);

/* False if the dim is unknown, or holds a minted symbol or a `dim_or`. */
bool dim_has_text(Dim dim);

/* As in "4*heads + 1"; absent if it has none. */
Str dim_text(Worker *worker, Dim dim);

#endif
