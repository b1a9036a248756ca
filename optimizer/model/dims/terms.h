/* The inside of a symbolic dim: a polynomial over atoms. Only the dim files use this. */
#ifndef REGRAFT_MODEL_DIMS_TERMS_H
#define REGRAFT_MODEL_DIMS_TERMS_H

#include "optimizer/model/dims/dim.h"

enum {
    MAX_FACTORS = 6,    /* atoms in a term */
    MAX_TERMS = 12,     /* terms in a dim */
    MAX_DIM_WEIGHT = 96 /* atoms in a dim, with those inside them; it bounds every recursion */
};

/* INT64_MIN and INT64_MAX stand for no bound. */
typedef struct Bounds {
    int64_t least, most;
} Bounds;

/* What atoms and polynomials both know of themselves. */
typedef struct Summary {
    Hash hash;
    Bounds bounds;
    uint32_t weight;
    int16_t minted_depth;
    bool has_or;
} Summary;

typedef enum AtomKind {
    ATOM_NAMED,
    ATOM_MINTED,
    ATOM_QUOTIENT, /* rounded down */
    ATOM_MIN,
    ATOM_MAX,
    ATOM_BROADCAST,
    ATOM_OR /* the left, or the right if that is 0 */
} AtomKind;

typedef struct Atom {
    AtomKind kind;
    int64_t least;   /* of a symbol */
    Str name;        /* of a named one */
    Dim left, right; /* the operands; a minted one has its serial and its depth here */
    Summary summary;
    const Terms *alone; /* the atom as a polynomial, which is in no table */
} Atom;

typedef struct Term {
    int64_t coefficient;
    uint32_t degree;
    const Atom *factors[MAX_FACTORS]; /* in the order of their hashes */
} Term;

/* A term is stored as its coefficient and its factors, with NULL for those that it lacks. */
typedef union Cell {
    int64_t coefficient;
    const Atom *factor;
} Cell;

/* No two terms have the same factors, and none is a number. The highest degree comes first, then
 * the order of the factors, so the first term of a product is the product of the first terms. */
struct Terms {
    Summary summary;
    uint64_t sample; /* see `dim_sample` */
    uint32_t count;
    uint32_t degree; /* of the first term; each takes one cell more than this */
    Cell cells[];
};

/* The terms of a known dim, with its number as one more unless that is 0. */
static inline uint32_t dim_term_count(Dim dim)
{
    return (dim.terms ? dim.terms->count : 0) + (dim.number != 0);
}

static inline void term_read(Term *term, Dim dim, uint32_t index)
{
    const Terms *terms = dim.terms;
    if (!terms || index >= terms->count) {
        term->coefficient = dim.number;
        term->degree = 0;
        return;
    }
    const Cell *cells = terms->cells + (size_t)index * (terms->degree + 1);
    uint32_t degree = 0;
    for (; degree < terms->degree && cells[1 + degree].factor; degree++)
        term->factors[degree] = cells[1 + degree].factor;
    term->coefficient = cells[0].coefficient;
    term->degree = degree;
}

static inline Term dim_term(Dim dim, uint32_t index)
{
    Term term = {0};
    term_read(&term, dim, index);
    return term;
}

Dim dim_of_term(Worker *worker, Term term);
Dim dim_sum(Worker *worker, const Dim *dims, uint32_t count);

/* The atom as it stands, with no simplification. `summary` and `alone` need not be set. */
Dim dim_of_atom(Worker *worker, Atom atom);

/* The atom that the dim is, or NULL. */
const Atom *dim_atom(Dim dim);

/* Takes one factor `atom` out of the term. False if it has none. */
bool term_remove(Term *term, const Atom *atom);

/* The greatest term that divides both `common` and each term of `dim`. */
Term dim_common_term(Term common, Dim dim);

Bounds bounds_sum(Bounds a, Bounds b);
Bounds dim_bounds(Dim dim);
Bounds term_bounds(const Term *term);

void summary_include(Summary *whole, const Summary *part);

static inline bool is_unbounded(int64_t bound)
{
    return bound == INT64_MIN || bound == INT64_MAX;
}

/* Rounds down. The quotient must exist. */
static inline int64_t floor_quotient(int64_t a, int64_t b)
{
    return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

#endif
