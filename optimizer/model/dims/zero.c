/* Which dims can be 0 together.
 *
 * Whether a dim is 0 is a Boolean function of a few causes, kept as its truth table. Every run is
 * one of the cases, but a case may be no run, since causes are taken to be independent. */
#include "optimizer/model/dims/terms.h"

/* The cases in which `cause` is 0, taken to be independent of all other causes. */
static Cases cause_cases(ZeroCauses *causes, Dim cause)
{
    static const Cases with_bit[] = {0xAAAAAAAAAAAAAAAAU, 0xCCCCCCCCCCCCCCCCU, 0xF0F0F0F0F0F0F0F0U,
                                     0xFF00FF00FF00FF00U, 0xFFFF0000FFFF0000U, 0xFFFFFFFF00000000U};
    for (uint32_t at = 0; at < causes->count; at++)
        if (dim_equal(causes->causes[at], cause))
            return with_bit[at];
    causes->lost |= !dim_is_known(cause) || causes->count == COUNT_OF(causes->causes);
    if (causes->lost)
        return ALL_CASES;
    causes->causes[causes->count] = cause;
    return with_bit[causes->count++];
}

static Cases atom_zero_cases(Worker *worker, ZeroCauses *causes, const Atom *atom)
{
    Dim whole = (Dim){0, atom->alone};
    if (atom->summary.bounds.least > 0)
        return 0;
    if (atom->kind == ATOM_NAMED || atom->kind == ATOM_MINTED || dim_bounds(atom->left).least < 0 ||
        dim_bounds(atom->right).least < 0)
        return cause_cases(causes, whole);
    Cases left = dim_zero_cases(worker, causes, atom->left);
    if (atom->kind == ATOM_QUOTIENT) {
        /* A quotient that is rounded up is 0 only if its dividend is. */
        if (dim_is_number(atom->right) && atom->left.number == atom->right.number - 1 &&
            dim_bounds((Dim){0, atom->left.terms}).least >= 0)
            return dim_zero_cases(worker, causes, (Dim){0, atom->left.terms});
        return left | cause_cases(causes, whole);
    }
    Cases right = dim_zero_cases(worker, causes, atom->right);
    return atom->kind == ATOM_MAX || atom->kind == ATOM_OR ? left & right : left | right;
}

Cases dim_zero_cases(Worker *worker, ZeroCauses *causes, Dim dim)
{
    Bounds bounds = dim_bounds(dim);
    if (bounds.least > 0 || bounds.most < 0)
        return 0;
    uint32_t count = dim_term_count(dim);
    if (!dim_is_known(dim))
        return cause_cases(causes, dim);
    if (count > 1) {
        Dim common = dim_of_term(worker, dim_common_term(dim_term(dim, 0), dim));
        if (!dim_is(common, 1))
            return dim_zero_cases(worker, causes, common) |
                   dim_zero_cases(worker, causes, dim_exact_div(worker, dim, common));
    }
    /* Terms that are never negative add up to 0 only if each is 0. */
    Cases cases = ALL_CASES;
    for (uint32_t index = 0; index < count; index++) {
        Term term = dim_term(dim, index);
        if (count > 1 && term_bounds(&term).least < 0)
            return cause_cases(causes, dim);
        Cases of_term = 0;
        for (uint32_t at = 0; at < term.degree; at++)
            of_term |= atom_zero_cases(worker, causes, term.factors[at]);
        cases &= of_term;
    }
    return cases;
}

/* Makes a dim anew from its atoms up. */
typedef struct Rebuilding {
    Worker *worker;
    ZeroCauses *causes; /* if given, `dim_or`s that matter only in `excluded` cases are dropped */
    Cases excluded;
    bool (*is_given)(const void *context, Dim symbol); /* else these symbols become positive */
    const void *context;
} Rebuilding;

static Dim rebuilt(const Rebuilding *how, Dim dim);

static Dim rebuilt_atom(const Rebuilding *how, const Atom *atom)
{
    static Dim (*const operations[])(Worker *, Dim, Dim) = {[ATOM_QUOTIENT] = dim_floor_div,
                                                            [ATOM_MIN] = dim_min,
                                                            [ATOM_MAX] = dim_max,
                                                            [ATOM_BROADCAST] = dim_broadcast,
                                                            [ATOM_OR] = dim_or};
    Worker *worker = how->worker;
    Dim whole = {0, atom->alone};
    if (how->causes && !atom->summary.has_or)
        return whole;
    if (atom->kind == ATOM_NAMED || atom->kind == ATOM_MINTED) {
        Atom positive = {atom->kind, 1, atom->name, atom->left, atom->right};
        return atom->least < 1 && how->is_given(how->context, whole) ? dim_of_atom(worker, positive)
                                                                     : whole;
    }
    Dim left = rebuilt(how, atom->left);
    if (how->causes && atom->kind == ATOM_OR &&
        !(dim_zero_cases(worker, how->causes, left) & ~how->excluded) && !how->causes->lost)
        return left;
    bool fits = !how->causes && atom->kind == ATOM_BROADCAST && atom->summary.minted_depth < 0;
    return operations[fits ? ATOM_MAX : atom->kind](worker, left, rebuilt(how, atom->right));
}

static Dim rebuilt(const Rebuilding *how, Dim dim)
{
    if (!dim.terms || !dim_is_known(dim) || (how->causes && !dim.terms->summary.has_or))
        return dim;
    Dim sum = dim_of(0);
    for (uint32_t index = 0; index < dim_term_count(dim); index++) {
        Term term = dim_term(dim, index);
        Dim product = dim_of(term.coefficient);
        for (uint32_t at = 0; at < term.degree; at++)
            product = dim_mul(how->worker, product, rebuilt_atom(how, term.factors[at]));
        sum = dim_add(how->worker, sum, product);
    }
    return sum;
}

Dim dim_apart_from(Worker *worker, ZeroCauses *causes, Cases excluded, Dim dim)
{
    return rebuilt(&(Rebuilding){worker, causes, excluded}, dim);
}

bool dim_is_positive(Worker *worker, Dim dim, bool (*is_given)(const void *context, Dim symbol),
                     const void *context)
{
    Rebuilding how = {worker, .is_given = is_given, .context = context};
    return dim_least(dim) > 0 || dim_at_most(dim_of(1), rebuilt(&how, dim));
}
