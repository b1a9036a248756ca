/* A polynomial that is being worked on. Only results are interned, since a table of every step
 * would outgrow the cache. Only the dim files use this. */
#ifndef REGRAFT_MODEL_DIMS_SUM_H
#define REGRAFT_MODEL_DIMS_SUM_H

#include "optimizer/model/dims/terms.h"

typedef struct Sum {
    int64_t number;
    uint32_t count;
    bool lost; /* it is unknown, overflowed or grew too long */
    Term terms[2 * MAX_TERMS];
} Sum;

void sum_start(Sum *sum, Dim dim);
void sum_add(Sum *sum, const Term *term);

/* Adds `factor * dim`. */
void sum_add_product(Sum *sum, const Term *factor, Dim dim);

/* Drops the terms that have cancelled, and loses a sum that no dim can hold. Returns its weight. */
uint32_t sum_settle(Sum *sum);

Dim sum_finish(Worker *worker, Sum *sum);

/* For the `alone` of a new atom. */
const Terms *terms_of_atom(Worker *worker, const Atom *atom);

#endif
