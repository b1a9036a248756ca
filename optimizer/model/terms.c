/* Polynomials over atoms: their canonical form, their interning, sums and products.
 *
 * Every order here comes from content hashes, never from addresses. Sizes are capped, so each
 * operation takes constant time. */
#include "optimizer/model/terms.h"

#include "optimizer/model/interned.h"

const Terms unknown_terms = {.summary = {.bounds = {INT64_MIN, INT64_MAX}, .minted_depth = -1}};

/* No axis is this long. It lets a Slice's "to the start", which is near INT64_MIN, stay negative
 * once a dim is added to it. */
#define LONGEST_AXIS ((int64_t)1 << 56)

static int64_t least_of(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static int64_t most_of(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static bool is_unbounded(int64_t bound)
{
    return bound == INT64_MIN || bound == INT64_MAX;
}

static int64_t bound_sum(int64_t a, int64_t b, int64_t unbounded)
{
    int64_t sum;
    return a == unbounded || b == unbounded || __builtin_add_overflow(a, b, &sum) ? unbounded : sum;
}

static Bounds bounds_sum(Bounds a, Bounds b)
{
    return (Bounds){bound_sum(a.least, b.least, INT64_MIN), bound_sum(a.most, b.most, INT64_MAX)};
}

static int64_t bound_product(int64_t a, int64_t b)
{
    int64_t product;
    if (a == 0 || b == 0)
        return 0;
    if (is_unbounded(a) || is_unbounded(b) || __builtin_mul_overflow(a, b, &product))
        return (a < 0) == (b < 0) ? INT64_MAX : INT64_MIN;
    return product;
}

static Bounds bounds_product(Bounds a, Bounds b)
{
    int64_t corners[] = {bound_product(a.least, b.least), bound_product(a.least, b.most),
                         bound_product(a.most, b.least), bound_product(a.most, b.most)};
    Bounds product = {INT64_MAX, INT64_MIN};
    for (size_t at = 0; at < COUNT_OF(corners); at++)
        product =
            (Bounds){least_of(product.least, corners[at]), most_of(product.most, corners[at])};
    return product;
}

static Bounds bounds_quotient(Bounds a, Bounds b)
{
    if (b.least == b.most && b.least > 0)
        return (Bounds){is_unbounded(a.least) ? INT64_MIN : floor_quotient(a.least, b.least),
                        is_unbounded(a.most) ? INT64_MAX : floor_quotient(a.most, b.least)};
    if (b.least >= 0)
        return (Bounds){least_of(a.least, 0), most_of(a.most, 0)};
    return unknown_terms.summary.bounds;
}

static Bounds atom_bounds(const Atom *atom)
{
    Bounds a = dim_bounds(atom->left);
    Bounds b = dim_bounds(atom->right);
    switch (atom->kind) {
    case ATOM_QUOTIENT:
        return bounds_quotient(a, b);
    case ATOM_MIN:
        return (Bounds){least_of(a.least, b.least), least_of(a.most, b.most)};
    case ATOM_MAX:
        return (Bounds){most_of(a.least, b.least), most_of(a.most, b.most)};
    case ATOM_BROADCAST:
        return (Bounds){most_of(least_of(a.least, b.least), 0), most_of(a.most, b.most)};
    case ATOM_OR:
        return (Bounds){most_of(a.least, most_of(least_of(b.least, 1), 0)),
                        most_of(a.most, b.most)};
    default:
        return (Bounds){atom->least, LONGEST_AXIS};
    }
}

Bounds term_bounds(const Term *term)
{
    Bounds bounds = {term->coefficient, term->coefficient};
    for (uint32_t at = 0; at < term->degree; at++)
        bounds = bounds_product(bounds, term->factors[at]->summary.bounds);
    return bounds;
}

Bounds dim_bounds(Dim dim)
{
    Bounds number = {dim.number, dim.number};
    return dim.terms ? bounds_sum(dim.terms->summary.bounds, number) : number;
}

Hash dim_hash(Dim dim)
{
    return hash_join_number(dim.terms ? dim.terms->summary.hash : (Hash){1, 1},
                            (uint64_t)dim.number);
}

int32_t dim_minted_depth(Dim dim)
{
    return dim.terms ? dim.terms->summary.minted_depth : -1;
}

static void summary_include(Summary *whole, const Summary *part)
{
    whole->weight += part->weight;
    whole->has_or |= part->has_or;
    if (part->minted_depth > whole->minted_depth)
        whole->minted_depth = part->minted_depth;
}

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
    const Terms *a = key;
    const Terms *b = entry_pointer(entry);
    if (a->count != b->count)
        return false;
    for (uint32_t at = 0; at < a->count; at++)
        if (a->at[at].coefficient != b->at[at].coefficient ||
            compare_factors(&a->at[at], &b->at[at]) != 0)
            return false;
    return true;
}

static const void *terms_build(Worker *worker, const void *key)
{
    Terms *terms = lasting_copy(worker, key, 1, sizeof *terms);
    terms->at = lasting_copy(worker, terms->at, terms->count, sizeof *terms->at);
    Summary *summary = &terms->summary;
    for (const Term *term = terms->at; term < terms->at + terms->count; term++) {
        summary->bounds = bounds_sum(summary->bounds, term_bounds(term));
        summary->hash = hash_join_number(summary->hash, (uint64_t)term->coefficient);
        for (uint32_t at = 0; at < term->degree; at++)
            summary->hash = hash_join(summary->hash, term->factors[at]->summary.hash);
    }
    return terms;
}

/* A polynomial that is being added up. */
typedef struct Sum {
    int64_t number;
    uint32_t count;
    bool lost; /* it overflowed or grew too long */
    Term terms[2 * MAX_TERMS];
} Sum;

static void sum_start(Sum *sum)
{
    sum->number = 0;
    sum->count = 0;
    sum->lost = false;
}

static void sum_add(Sum *sum, Term term)
{
    if (term.degree == 0) {
        sum->lost |= __builtin_add_overflow(sum->number, term.coefficient, &sum->number);
        return;
    }
    Term *place = sum->terms;
    Term *end = place + sum->count;
    while (place < end && compare_factors(place, &term) < 0)
        place++;
    if (place < end && compare_factors(place, &term) == 0) {
        sum->lost |=
            __builtin_add_overflow(place->coefficient, term.coefficient, &place->coefficient);
    } else if (sum->count < COUNT_OF(sum->terms)) {
        memmove(place + 1, place, (size_t)(end - place) * sizeof *place);
        *place = term;
        sum->count++;
    } else {
        sum->lost = true;
    }
}

static Dim sum_finish(Worker *worker, Sum *sum)
{
    Terms terms = {.at = sum->terms, .summary.minted_depth = -1};
    uint64_t hash = 0;
    for (uint32_t index = 0; index < sum->count; index++) {
        Term term = sum->terms[index];
        if (term.coefficient == 0)
            continue;
        sum->lost |= is_unbounded(term.coefficient);
        sum->terms[terms.count++] = term;
        hash = hash_stir(hash, (uint64_t)term.coefficient);
        for (uint32_t at = 0; at < term.degree; at++) {
            hash = hash_stir(hash, term.factors[at]->summary.hash.low);
            summary_include(&terms.summary, &term.factors[at]->summary);
        }
    }
    if (sum->lost || terms.count > MAX_TERMS || terms.summary.weight > MAX_DIM_WEIGHT)
        return DIM_UNKNOWN;
    if (terms.count == 0)
        return dim_of(sum->number);
    Table *table = job_table(worker, INTERNED_TERMS);
    return (Dim){sum->number, table_intern(worker, table, hash, terms_match, &terms, terms_build)};
}

uint32_t dim_term_count(Dim dim)
{
    return (dim.terms ? dim.terms->count : 0) + (dim.number != 0);
}

Term dim_term(Dim dim, uint32_t index)
{
    if (dim.terms && index < dim.terms->count)
        return dim.terms->at[index];
    return (Term){.coefficient = dim.number};
}

Dim dim_of_term(Worker *worker, Term term)
{
    Sum sum;
    sum_start(&sum);
    sum_add(&sum, term);
    return sum_finish(worker, &sum);
}

static bool atom_matches(const void *key, Entry entry)
{
    const Atom *a = key;
    const Atom *b = entry_pointer(entry);
    return a->kind == b->kind && a->least == b->least && str_equal(a->name, b->name) &&
           dim_equal(a->left, b->left) && dim_equal(a->right, b->right);
}

static const void *atom_build(Worker *worker, const void *key)
{
    Atom *atom = lasting_copy(worker, key, 1, sizeof *atom);
    if (atom->name.size)
        atom->name.at = lasting_copy(worker, atom->name.at, atom->name.size, 1);
    atom->summary.bounds = atom_bounds(atom);
    atom->summary.weight = 1;
    atom->summary.has_or = atom->kind == ATOM_OR;
    atom->summary.minted_depth = atom->kind == ATOM_MINTED ? (int32_t)atom->right.number : -1;
    if (atom->left.terms)
        summary_include(&atom->summary, &atom->left.terms->summary);
    if (atom->right.terms)
        summary_include(&atom->summary, &atom->right.terms->summary);
    return atom;
}

Dim dim_of_atom(Worker *worker, Atom atom)
{
    if (!dim_is_known(atom.left) || !dim_is_known(atom.right))
        return DIM_UNKNOWN;
    Hash hash = atom.name.size ? hash_bytes(atom.name.at, atom.name.size)
                               : hash_join(dim_hash(atom.left), dim_hash(atom.right));
    atom.summary.hash = hash_join(hash, (Hash){atom.kind, (uint64_t)atom.least});
    const Atom *interned = table_intern(worker, job_table(worker, INTERNED_ATOMS),
                                        atom.summary.hash.low, atom_matches, &atom, atom_build);
    return dim_of_term(worker, (Term){1, 1, {interned}});
}

const Atom *dim_atom(Dim dim)
{
    if (!dim.terms || dim.number != 0 || dim.terms->count != 1)
        return NULL;
    const Term *term = dim.terms->at;
    return term->coefficient == 1 && term->degree == 1 ? term->factors[0] : NULL;
}

bool term_remove(Term *term, const Atom *atom)
{
    uint32_t at = 0;
    while (at < term->degree && term->factors[at] != atom)
        at++;
    if (at == term->degree)
        return false;
    for (term->degree--; at < term->degree; at++)
        term->factors[at] = term->factors[at + 1];
    return true;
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

static void sum_add_product(Sum *sum, Dim a, Dim b)
{
    sum->lost |= !dim_is_known(a) || !dim_is_known(b);
    for (uint32_t left = 0; left < dim_term_count(a); left++) {
        for (uint32_t right = 0; right < dim_term_count(b) && !sum->lost; right++) {
            Term product = dim_term(a, left);
            Term other = dim_term(b, right);
            sum->lost |= !term_multiply(&product, &other);
            sum_add(sum, product);
        }
    }
}

static void sum_add_dim(Sum *sum, Dim dim)
{
    sum->lost |= !dim_is_known(dim);
    for (uint32_t index = 0; index < dim_term_count(dim); index++)
        sum_add(sum, dim_term(dim, index));
}

Dim dim_sum(Worker *worker, const Dim *dims, uint32_t count)
{
    Sum sum;
    sum_start(&sum);
    for (uint32_t at = 0; at < count; at++)
        sum_add_dim(&sum, dims[at]);
    return sum_finish(worker, &sum);
}

/* a + b * c */
static Dim add_product(Worker *worker, Dim a, Dim b, Dim c)
{
    Sum sum;
    sum_start(&sum);
    sum_add_dim(&sum, a);
    sum_add_product(&sum, b, c);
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
        return add_product(worker, a, b, dim_of(-1));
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
