/* The elements of a tensor as doubles, in order, a few at a time. A weight or a deferred fold then
 * passes through the cache, and never lies in the heap whole. */
#ifndef REGRAFT_OPS_ARRAYS_ELEMENT_READER_H
#define REGRAFT_OPS_ARRAYS_ELEMENT_READER_H

#include "optimizer/model/tensor.h"

typedef struct ElementReader {
    Worker *worker;
    Tensor tensor;
    size_t step;      /* bytes that are read or computed at once; 0 if all are at hand */
    size_t done;      /* bytes that have been */
    char *window;     /* for them */
    const char *next; /* what is at hand and not taken yet */
    size_t left;      /* in elements */
} ElementReader;

/* It lives in scratch memory. The dtype is not of CLASS_OTHER. */
ElementReader element_reader_new(Worker *worker, const Tensor *tensor);

/* There must be `count` more. */
void elements_read(ElementReader *reader, size_t count, double *numbers);

#endif
