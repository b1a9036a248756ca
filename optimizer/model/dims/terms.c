/* Atoms and terms: their interning, and the bounds on their values. */
#include "optimizer/model/dims/terms.h"

#include "optimizer/model/dims/sum.h"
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

static int64_t bound_sum(int64_t a, int64_t b, int64_t unbounded)
{
    int64_t sum;
    return a == unbounded || b == unbounded || __builtin_add_overflow(a, b, &sum) ? unbounded : sum;
}

Bounds bounds_sum(Bounds a, Bounds b)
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

uint64_t dim_sample(Dim dim)
{
    return (dim.terms ? dim.terms->sample : 0) + (uint64_t)dim.number;
}

int32_t dim_minted_depth(Dim dim)
{
    return dim.terms ? dim.terms->summary.minted_depth : -1;
}

void summary_include(Summary *whole, const Summary *part)
{
    whole->weight += part->weight;
    whole->has_or |= part->has_or;
    if (part->minted_depth > whole->minted_depth)
        whole->minted_depth = part->minted_depth;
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
    atom->summary.minted_depth = atom->kind == ATOM_MINTED ? (int16_t)atom->right.number : -1;
    if (atom->left.terms)
        summary_include(&atom->summary, &atom->left.terms->summary);
    if (atom->right.terms)
        summary_include(&atom->summary, &atom->right.terms->summary);
    atom->alone = terms_of_atom(worker, atom);
    return atom;
}

static uint32_t weight_of(Dim dim)
{
    return dim.terms ? dim.terms->summary.weight : 0;
}

Dim dim_of_atom(Worker *worker, Atom atom)
{
    if (!dim_is_known(atom.left) || !dim_is_known(atom.right) ||
        weight_of(atom.left) + weight_of(atom.right) >= MAX_DIM_WEIGHT)
        return DIM_UNKNOWN;
    Hash hash = atom.name.size ? hash_bytes(atom.name.at, atom.name.size)
                               : hash_join(dim_hash(atom.left), dim_hash(atom.right));
    atom.summary.hash = hash_join(hash, (Hash){atom.kind, (uint64_t)atom.least});
    const Atom *interned = table_intern(worker, job_table(worker, INTERNED_ATOMS),
                                        atom.summary.hash.low, atom_matches, &atom, atom_build);
    return (Dim){0, interned->alone};
}

const Atom *dim_atom(Dim dim)
{
    if (!dim.terms || dim.number != 0 || dim.terms->count != 1 || dim.terms->degree != 1)
        return NULL;
    return dim.terms->cells[0].coefficient == 1 ? dim.terms->cells[1].factor : NULL;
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
