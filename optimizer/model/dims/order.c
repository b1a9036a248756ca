/* Proving that one dim is at most another: from bounds, and by putting operands in atoms' places.
 */
#include <math.h>

#include "optimizer/model/dims/sum.h"

enum {
    PROOF_STEPS = 4,   /* how many atoms one proof may replace by their operands */
    PROOF_WEIGHT = 16, /* heavier dims are judged by their bounds alone */
};

static bool is_not_negative(Sum *sum, unsigned steps);

/* Whether `scale * rest + weight * operand + number >= 0`. */
static bool holds_with(const Sum *rest, int64_t scale, const Term *weight, Dim operand,
                       int64_t number, unsigned steps)
{
    Sum sum;
    sum_start(&sum, dim_of(number));
    for (uint32_t index = 0; index < rest->count; index++)
        sum_add_product(&sum, &rest->terms[index], dim_of(scale));
    sum_add_product(&sum, &(Term){.coefficient = rest->number}, dim_of(scale));
    sum_add_product(&sum, weight, operand);
    sum_settle(&sum);
    return is_not_negative(&sum, steps);
}

/* Whether `rest + weight * atom >= 0`, judging by the atom's operands. */
static bool is_not_negative_inside(const Sum *rest, const Term *weight, const Atom *atom,
                                   unsigned steps)
{
    Bounds bounds = term_bounds(weight);
    bool rises = bounds.least >= 0;
    if (!rises && bounds.most > 0)
        return false;
    if (atom->kind == ATOM_QUOTIENT) {
        if (!dim_is_number(atom->right))
            return false;
        /* left - slack <= divisor * atom <= left, and an integer above -1 is not negative. */
        int64_t divisor = atom->right.number, slack = divisor - 1;
        Dim worst = atom->left;
        return !__builtin_sub_overflow(worst.number, rises ? slack : 0, &worst.number) &&
               holds_with(rest, divisor, weight, worst, slack, steps);
    }
    /* The atom is one of its operands; if it is the better one, either of them is proof. */
    bool either = atom->kind == (rises ? ATOM_MAX : ATOM_MIN);
    if (holds_with(rest, 1, weight, atom->left, 0, steps) == either)
        return either;
    return holds_with(rest, 1, weight, atom->right, 0, steps);
}

/* It uses up `sum`, which is settled. */
static bool is_not_negative(Sum *sum, unsigned steps)
{
    if (sum->lost)
        return false;
    Bounds bounds = {0, 0};
    const Atom *heaviest = NULL; /* it goes first, since it may hold the others */
    Term *whole = NULL;
    for (Term *term = sum->terms; term < sum->terms + sum->count; term++) {
        bounds = bounds_sum(bounds, term_bounds(term));
        for (uint32_t at = 0; at < term->degree; at++) {
            if (term->factors[at]->summary.weight > (heaviest ? heaviest->summary.weight : 1)) {
                heaviest = term->factors[at];
                whole = term;
            }
        }
    }
    bounds = bounds_sum(bounds, (Bounds){sum->number, sum->number});
    if (bounds.least >= 0 || bounds.most < 0 || steps == 0 || !heaviest)
        return bounds.least >= 0;
    Term weight = *whole;
    term_remove(&weight, heaviest);
    whole->coefficient = 0;
    return is_not_negative_inside(sum, &weight, heaviest, steps - 1);
}

int64_t dim_least(Dim dim)
{
    return dim_bounds(dim).least;
}

bool dim_at_most(Dim a, Dim b)
{
    if (dim_bounds(a).most <= dim_bounds(b).least)
        return true;
    if (a.terms == b.terms)
        return dim_is_known(a) && a.number <= b.number;
    Sum difference;
    sum_start(&difference, b);
    sum_add_product(&difference, &(Term){.coefficient = -1}, a);
    return is_not_negative(&difference, sum_settle(&difference) > PROOF_WEIGHT ? 0 : PROOF_STEPS);
}

static double atom_magnitude(const Atom *atom, double symbol)
{
    if (atom->kind == ATOM_NAMED || atom->kind == ATOM_MINTED)
        return symbol;
    double left = dim_magnitude(atom->left, symbol), right = dim_magnitude(atom->right, symbol);
    if (atom->kind == ATOM_QUOTIENT)
        return dim_is_number(atom->right) ? ceil(left / right) : left;
    return atom->kind == ATOM_MIN && atom->summary.bounds.least >= 0 ? fmin(left, right)
                                                                     : fmax(left, right);
}

double dim_magnitude(Dim dim, double symbol)
{
    if (!dim_is_known(dim))
        return INFINITY;
    double rises = 0, falls = 0;
    for (uint32_t index = 0; index < dim_term_count(dim); index++) {
        Term term = dim_term(dim, index);
        double product = fabs((double)term.coefficient);
        for (uint32_t at = 0; at < term.degree; at++)
            product *= atom_magnitude(term.factors[at], symbol);
        Bounds bounds = term_bounds(&term);
        rises += bounds.most > 0 ? product : 0;
        falls += bounds.least < 0 ? product : 0;
    }
    return fmax(rises, falls);
}
