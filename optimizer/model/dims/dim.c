/* Symbols, extremes, division and broadcasting of symbolic dims.
 *
 * Each operation simplifies as far as it can prove and makes an atom of what is left. A remainder
 * is spelled through its quotient, so padding up to a multiple comes out as that multiple. Like
 * every fact in a type, a result holds on the runs that reach it: no divisor was 0, and the dims
 * that were broadcast did agree. */
#include "optimizer/model/dims/sum.h"

Dim dim_named(Worker *worker, Str name)
{
    return dim_of_atom(worker, (Atom){.kind = ATOM_NAMED, .name = name});
}

Dim dim_minted(Worker *worker, uint32_t serial, uint32_t depth)
{
    Atom atom = {.kind = ATOM_MINTED, .left = dim_of(serial), .right = dim_of(depth)};
    return dim_of_atom(worker, atom);
}

bool dim_demand(Worker *worker, Dim dim, Dim *symbol, Dim *bounded)
{
    enum { LARGEST = 1 << 20 }; /* keeps the arithmetic from overflowing */
    for (int64_t least = 1; dim.terms && dim.terms->count == 1;) {
        Term term = dim_term(dim, 0);
        const Atom *atom = term.factors[0];
        if (term.degree != 1 || term.coefficient < 0 || least > LARGEST || dim.number > LARGEST ||
            dim.number < -LARGEST)
            return false;
        least = -floor_quotient(dim.number - least, term.coefficient);
        if (least <= atom->summary.bounds.least)
            return false;
        if (atom->kind == ATOM_NAMED || atom->kind == ATOM_MINTED) {
            *symbol = (Dim){0, atom->alone};
            *bounded =
                dim_of_atom(worker, (Atom){atom->kind, least, atom->name, atom->left, atom->right});
            return true;
        }
        if (atom->kind != ATOM_QUOTIENT || !dim_is_number(atom->right) ||
            atom->right.number > LARGEST || least < -LARGEST)
            return false;
        least *= atom->right.number;
        dim = atom->left;
    }
    return false;
}

bool dim_is_name(Dim dim)
{
    const Atom *atom = dim_atom(dim);
    return atom && atom->kind == ATOM_NAMED;
}

static Dim negated(Worker *worker, Dim dim)
{
    return dim_sub(worker, dim_of(0), dim);
}

static Dim scaled(Worker *worker, Dim dim, int64_t factor)
{
    return dim_mul(worker, dim, dim_of(factor));
}

/* Least and greatest */

/* An atom whose operands may be swapped. */
static Dim symmetric_atom(Worker *worker, AtomKind kind, Dim a, Dim b)
{
    bool swap = dim_is_number(a) || (!dim_is_number(b) && hash_less(dim_hash(b), dim_hash(a)));
    return dim_of_atom(worker, (Atom){.kind = kind, .left = swap ? b : a, .right = swap ? a : b});
}

/* Whether `a` is at least as good a minimum, or maximum, as `b`. */
static bool beats(AtomKind kind, Dim a, Dim b)
{
    return kind == ATOM_MIN ? dim_at_most(a, b) : dim_at_most(b, a);
}

static Dim extreme(Worker *worker, AtomKind kind, Dim a, Dim b)
{
    if (beats(kind, a, b))
        return a;
    if (beats(kind, b, a))
        return b;
    for (int side = 0; side < 2; side++) {
        const Atom *inner = dim_atom(side ? b : a);
        Dim other = side ? a : b;
        if (inner && inner->kind == kind && beats(kind, other, inner->right))
            return extreme(worker, kind, inner->left, other);
        if (inner && inner->kind == kind && beats(kind, other, inner->left))
            return extreme(worker, kind, inner->right, other);
    }
    return symmetric_atom(worker, kind, a, b);
}

Dim dim_min(Worker *worker, Dim a, Dim b)
{
    return extreme(worker, ATOM_MIN, a, b);
}

Dim dim_max(Worker *worker, Dim a, Dim b)
{
    return extreme(worker, ATOM_MAX, a, b);
}

/* `whole`, if `rest` is max(whole - part, 0) and `taken` is min(whole, part); else unknown. */
static Dim whole_of_parts(Worker *worker, const Atom *rest, const Atom *taken)
{
    if (!rest || !taken || rest->kind != ATOM_MAX || !dim_is(rest->right, 0) ||
        taken->kind != ATOM_MIN)
        return DIM_UNKNOWN;
    if (dim_equal(dim_add(worker, rest->left, taken->right), taken->left))
        return taken->left;
    return dim_equal(dim_add(worker, rest->left, taken->left), taken->right) ? taken->right
                                                                             : DIM_UNKNOWN;
}

Dim dim_join(Worker *worker, const Dim *lengths, uint32_t count)
{
    for (uint32_t rest = 0; count == 2 && rest < count; rest++) {
        Dim whole = whole_of_parts(worker, dim_atom(lengths[rest]), dim_atom(lengths[1 - rest]));
        if (dim_is_known(whole))
            return whole;
    }
    return dim_sum(worker, lengths, count);
}

Dim dim_or(Worker *worker, Dim a, Dim b)
{
    if (dim_is(a, 0))
        return b;
    if (dim_is(b, 0) || dim_equal(a, b) || dim_at_most(dim_of(1), a))
        return a;
    return dim_of_atom(worker, (Atom){.kind = ATOM_OR, .left = a, .right = b});
}

/* Broadcasting */

/* Whether `a` is 1 whenever `b` is, so that they broadcast to `b`. */
static bool yields_to(Dim a, Dim b)
{
    Bounds bounds = dim_bounds(b);
    if (dim_is(a, 1) || dim_equal(a, b) || bounds.least > 1 || bounds.most < 1)
        return true;
    const Atom *inner = dim_atom(a);
    if (inner && inner->kind == ATOM_BROADCAST)
        return yields_to(inner->left, b) && yields_to(inner->right, b);
    if (inner && inner->kind == ATOM_MIN && dim_bounds(inner->right).least >= 1 &&
        yields_to(inner->left, b))
        return true;
    if (inner && inner->kind == ATOM_OR && yields_to(inner->left, b))
        return true;
    const Atom *outer = dim_atom(b);
    return outer && outer->kind == ATOM_BROADCAST &&
           (yields_to(a, outer->left) || yields_to(a, outer->right));
}

Dim dim_broadcast(Worker *worker, Dim a, Dim b)
{
    if (dim_is_number(a) && a.number != 1)
        return a;
    if (yields_to(a, b))
        return b;
    return yields_to(b, a) ? a : symmetric_atom(worker, ATOM_BROADCAST, a, b);
}

/* Division */

static bool term_divide(Term *term, const Term *divisor)
{
    if (term->coefficient == INT64_MIN || term->coefficient % divisor->coefficient != 0)
        return false;
    term->coefficient /= divisor->coefficient;
    for (uint32_t at = 0; at < divisor->degree; at++)
        if (!term_remove(term, divisor->factors[at]))
            return false;
    return true;
}

Dim dim_exact_div(Worker *worker, Dim a, Dim b)
{
    if (!dim_is_known(b) || dim_is(b, 0))
        return DIM_UNKNOWN;
    Term first = dim_term(b, 0);
    Sum rest, quotient;
    sum_start(&rest, a);
    sum_start(&quotient, dim_of(0));
    for (uint32_t step = 0; !rest.lost && (rest.count > 0 || rest.number != 0); step++) {
        Term term = rest.count > 0 ? rest.terms[0] : (Term){.coefficient = rest.number};
        if (step > MAX_TERMS || !term_divide(&term, &first))
            return DIM_UNKNOWN;
        sum_add(&quotient, &term);
        term.coefficient = -term.coefficient;
        sum_add_product(&rest, &term, b);
        sum_settle(&rest);
    }
    return rest.lost ? DIM_UNKNOWN : sum_finish(worker, &quotient);
}

static int64_t greatest_common_divisor(int64_t a, int64_t b)
{
    if (a == INT64_MIN || b == INT64_MIN)
        return 1;
    while (b != 0) {
        int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a < 0 ? -a : a;
}

Term dim_common_term(Term common, Dim dim)
{
    for (uint32_t index = 0; index < dim_term_count(dim); index++) {
        Term term = dim_term(dim, index);
        common.coefficient = greatest_common_divisor(common.coefficient, term.coefficient);
        for (uint32_t at = common.degree; at-- > 0;)
            if (!term_remove(&term, common.factors[at]))
                term_remove(&common, common.factors[at]);
    }
    return common;
}

/* `a / divisor` rounded down, where no coefficient of `a` is a multiple of the divisor and its
 * number is a remainder. */
static Dim proper_quotient(Worker *worker, Dim a, int64_t divisor)
{
    Bounds bounds = dim_bounds(a);
    if (floor_quotient(bounds.least, divisor) == floor_quotient(bounds.most, divisor))
        return dim_of(floor_quotient(bounds.least, divisor));
    if (!dim_is_known(a))
        return a;
    if (dim_term(a, 0).coefficient < 0) {
        Dim mirrored = dim_sub(worker, dim_of(divisor - 1), a);
        return negated(worker, dim_floor_div(worker, mirrored, dim_of(divisor)));
    }
    Dim terms = {0, a.terms};
    int64_t common = dim_common_term((Term){.coefficient = divisor}, terms).coefficient;
    if (common > 1) {
        terms = dim_exact_div(worker, terms, dim_of(common));
        return dim_floor_div(worker, dim_add(worker, terms, dim_of(a.number / common)),
                             dim_of(divisor / common));
    }
    const Atom *inner = dim_atom(terms);
    if (inner && inner->kind == ATOM_QUOTIENT && dim_is_number(inner->right)) {
        Dim dividend = dim_add(worker, inner->left, scaled(worker, inner->right, a.number));
        return dim_floor_div(worker, dividend, scaled(worker, inner->right, divisor));
    }
    return dim_of_atom(worker, (Atom){.kind = ATOM_QUOTIENT, .left = a, .right = dim_of(divisor)});
}

static Dim quotient_by_number(Worker *worker, Dim a, int64_t divisor)
{
    Dim whole = dim_of(floor_quotient(a.number, divisor));
    for (uint32_t index = 0; a.terms && index < a.terms->count; index++) {
        Term term = dim_term(a, index);
        if (term_divide(&term, &(Term){.coefficient = divisor}))
            whole = dim_add(worker, whole, dim_of_term(worker, term));
    }
    Dim rest = dim_sub(worker, a, scaled(worker, whole, divisor));
    return dim_add(worker, whole, proper_quotient(worker, rest, divisor));
}

Dim dim_floor_div(Worker *worker, Dim a, Dim b)
{
    if (!dim_is_known(a) || !dim_is_known(b) || dim_is(b, 0))
        return DIM_UNKNOWN;
    if (dim_term(b, 0).coefficient < 0)
        return dim_floor_div(worker, negated(worker, a), negated(worker, b));
    if (dim_is_number(b))
        return quotient_by_number(worker, a, b.number);
    Dim exact = dim_exact_div(worker, a, b);
    if (dim_is_known(exact))
        return exact;
    Dim common = dim_of_term(worker, dim_common_term(dim_common_term(dim_term(b, 0), b), a));
    if (!dim_is(common, 1))
        return dim_floor_div(worker, dim_exact_div(worker, a, common),
                             dim_exact_div(worker, b, common));
    return dim_of_atom(worker, (Atom){.kind = ATOM_QUOTIENT, .left = a, .right = b});
}

Dim dim_mod(Worker *worker, Dim a, Dim b)
{
    if (dim_is(b, 0))
        return DIM_UNKNOWN;
    return dim_sub(worker, a, dim_mul(worker, b, dim_floor_div(worker, a, b)));
}
