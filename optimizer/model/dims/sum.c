/* Polynomials over atoms: their canonical form, their interning, sums and products.
 *
 * Every order here comes from content hashes, never from addresses. Sizes are capped, so each
 * operation takes constant time. */
#include "optimizer/model/dims/sum.h"

#include "optimizer/model/interned.h"

static int compare_factors(const Term *a, const Term *b)
{
    if (a->degree != b->degree)
        return a->degree > b->degree ? -1 : 1;
    for (uint32_t at = 0; at < a->degree; at++)
        if (a->factors[at] != b->factors[at])
            return hash_less(a->factors[at]->summary.hash, b->factors[at]->summary.hash) ? -1 : 1;
    return 0;
}

static bool terms_match(const void *key, Entry entry)
{
    const Sum *sum = key;
    Dim dim = {0, entry_pointer(entry)};
    if (sum->count != dim.terms->count)
        return false;
    for (uint32_t at = 0; at < sum->count; at++) {
        Term term;
        term_read(&term, dim, at);
        if (sum->terms[at].coefficient != term.coefficient ||
            compare_factors(&sum->terms[at], &term) != 0)
            return false;
    }
    return true;
}

static uint64_t factors_sample(const Term *term)
{
    uint64_t product = 1;
    for (uint32_t at = 0; at < term->degree; at++)
        product *= term->factors[at]->summary.hash.low | 1;
    return product;
}

static const Terms *terms_new(Worker *worker, const Term *first, uint32_t count)
{
    size_t stride = first->degree + 1;
    Terms *terms = lasting_new(worker, 1, sizeof *terms + count * stride * sizeof(Cell));
    terms->count = count;
    terms->degree = first->degree;
    Summary *summary = &terms->summary;
    summary->minted_depth = -1;
    Cell *cells = terms->cells;
    for (const Term *term = first; term < first + count; term++, cells += stride) {
        cells[0].coefficient = term->coefficient;
        terms->sample += (uint64_t)term->coefficient * factors_sample(term);
        summary->bounds = bounds_sum(summary->bounds, term_bounds(term));
        summary->hash = hash_join_number(summary->hash, (uint64_t)term->coefficient);
        for (uint32_t at = 0; at < term->degree; at++) {
            cells[1 + at].factor = term->factors[at];
            summary->hash = hash_join(summary->hash, term->factors[at]->summary.hash);
            summary_include(summary, &term->factors[at]->summary);
        }
    }
    return terms;
}

static const void *terms_build(Worker *worker, const void *key)
{
    const Sum *sum = key;
    return terms_new(worker, sum->terms, sum->count);
}

const Terms *terms_of_atom(Worker *worker, const Atom *atom)
{
    return terms_new(worker, &(Term){1, 1, {atom}}, 1);
}

void sum_start(Sum *sum, Dim dim)
{
    sum->number = dim.number;
    sum->count = dim.terms ? dim.terms->count : 0;
    sum->lost = !dim_is_known(dim);
    for (uint32_t index = 0; index < sum->count; index++)
        term_read(&sum->terms[index], dim, index);
}

/* Terms are written a word at a time, and to read one whole straight after would stall. */
static void term_copy(Term *to, const Term *from)
{
    to->coefficient = from->coefficient;
    for (to->degree = 0; to->degree < from->degree; to->degree++)
        to->factors[to->degree] = from->factors[to->degree];
}

void sum_add(Sum *sum, const Term *term)
{
    if (term->degree == 0) {
        sum->lost |= __builtin_add_overflow(sum->number, term->coefficient, &sum->number);
        return;
    }
    Term *place = sum->terms, *end = place + sum->count;
    int order = 1;
    while (place < end && (order = compare_factors(place, term)) < 0)
        place++;
    if (order == 0) {
        sum->lost |=
            __builtin_add_overflow(place->coefficient, term->coefficient, &place->coefficient);
    } else if (sum->count < COUNT_OF(sum->terms)) {
        for (; end > place; end--)
            term_copy(end, end - 1);
        term_copy(place, term);
        sum->count++;
    } else {
        sum->lost = true;
    }
}

static bool term_multiply(Term *product, const Term *other)
{
    if (product->degree + other->degree > MAX_FACTORS)
        return false;
    for (uint32_t index = 0; index < other->degree; index++) {
        const Atom *atom = other->factors[index];
        uint32_t at = product->degree++;
        for (; at > 0 && hash_less(atom->summary.hash, product->factors[at - 1]->summary.hash);
             at--)
            product->factors[at] = product->factors[at - 1];
        product->factors[at] = atom;
    }
    return !__builtin_mul_overflow(product->coefficient, other->coefficient, &product->coefficient);
}

void sum_add_product(Sum *sum, const Term *factor, Dim dim)
{
    sum->lost |= !dim_is_known(dim);
    Term product;
    for (uint32_t index = 0, count = dim_term_count(dim); index < count && !sum->lost; index++) {
        term_read(&product, dim, index);
        sum->lost |= !term_multiply(&product, factor);
        sum_add(sum, &product);
    }
}

uint32_t sum_settle(Sum *sum)
{
    uint32_t count = 0, weight = 0;
    for (const Term *term = sum->terms; term < sum->terms + sum->count; term++) {
        if (term->coefficient == 0)
            continue;
        sum->lost |= is_unbounded(term->coefficient);
        for (uint32_t at = 0; at < term->degree; at++)
            weight += term->factors[at]->summary.weight;
        if (term != &sum->terms[count])
            term_copy(&sum->terms[count], term);
        count++;
    }
    sum->count = count;
    sum->lost |= count > MAX_TERMS || weight > MAX_DIM_WEIGHT;
    return weight;
}

Dim sum_finish(Worker *worker, Sum *sum)
{
    sum_settle(sum);
    if (sum->lost || sum->count == 0)
        return sum->lost ? DIM_UNKNOWN : dim_of(sum->number);
    const Term *first = sum->terms;
    if (sum->count == 1 && first->coefficient == 1 && first->degree == 1)
        return (Dim){sum->number, first->factors[0]->alone};
    uint64_t hash = 0;
    for (const Term *term = first; term < first + sum->count; term++)
        hash = hash_stir(hash_stir(hash, (uint64_t)term->coefficient), factors_sample(term));
    return (Dim){sum->number, table_intern(worker, job_table(worker, INTERNED_TERMS), hash,
                                           terms_match, sum, terms_build)};
}

Dim dim_of_term(Worker *worker, Term term)
{
    Sum sum;
    sum_start(&sum, dim_of(0));
    sum_add(&sum, &term);
    return sum_finish(worker, &sum);
}

Dim dim_sum(Worker *worker, const Dim *dims, uint32_t count)
{
    Sum sum;
    sum_start(&sum, dim_of(0));
    for (uint32_t at = 0, repeats; at < count; at += repeats) {
        for (repeats = 1; at + repeats < count && dim_equal(dims[at + repeats], dims[at]);)
            repeats++;
        sum_add_product(&sum, &(Term){.coefficient = repeats}, dims[at]);
    }
    return sum_finish(worker, &sum);
}

/* a + b * c */
static Dim add_product(Worker *worker, Dim a, Dim b, Dim c)
{
    Sum sum;
    sum_start(&sum, a);
    sum.lost |= !dim_is_known(b) || !dim_is_known(c);
    for (uint32_t index = 0; index < dim_term_count(b); index++) {
        Term factor = dim_term(b, index);
        sum_add_product(&sum, &factor, c);
    }
    return sum_finish(worker, &sum);
}

Dim dim_add(Worker *worker, Dim a, Dim b)
{
    if (a.terms && b.terms)
        return dim_sum(worker, (Dim[]){a, b}, 2);
    Dim sum = {0, a.terms ? a.terms : b.terms};
    bool lost = !dim_is_known(sum) || __builtin_add_overflow(a.number, b.number, &sum.number);
    return lost ? DIM_UNKNOWN : sum;
}

Dim dim_sub(Worker *worker, Dim a, Dim b)
{
    if (b.terms && a.terms != b.terms)
        return add_product(worker, a, dim_of(-1), b);
    Dim difference = {0, b.terms ? NULL : a.terms};
    bool lost = !dim_is_known(a) || __builtin_sub_overflow(a.number, b.number, &difference.number);
    return lost ? DIM_UNKNOWN : difference;
}

Dim dim_mul(Worker *worker, Dim a, Dim b)
{
    int64_t product;
    if (!a.terms && !b.terms)
        return __builtin_mul_overflow(a.number, b.number, &product) ? DIM_UNKNOWN : dim_of(product);
    if (dim_is(a, 0) || dim_is(b, 1))
        return a;
    if (dim_is(b, 0) || dim_is(a, 1))
        return b;
    return add_product(worker, dim_of(0), a, b);
}
