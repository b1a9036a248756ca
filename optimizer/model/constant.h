/* Interned tensors. Within a job, tensors of equal dtype, dims and bytes are one Constant. */
#ifndef REGRAFT_MODEL_CONSTANT_H
#define REGRAFT_MODEL_CONSTANT_H

#include "optimizer/model/tensor.h"
#include "parallel/hash.h"

typedef struct Type Type;

/* Inference sees the values of tensors this small, and computes results this small. */
enum { SMALL_ELEMENTS = 64 };

typedef struct Constant {
    Tensor tensor;    /* a small one has aligned data; a large one may be deferred instead */
    const Type *type; /* which points back here if the tensor is small */
    Hash hash;        /* tells constants apart within a job; `tensor_hash` is the stable one */
    bool varies;      /* floats of which the first few differ, or that are not computed yet */
} Constant;

/* Interns a tensor whose dims and data outlive the job. A large one is keyed by a sample of its
 * bytes, and read in full only when that key is taken. */
const Constant *constant_borrow(Worker *worker, const Tensor *tensor);

/* Interns a temporary tensor, copying it if it is new. */
const Constant *constant_copy(Worker *worker, const Tensor *tensor);

/* A constant that `tensor->deferred` computes. The caller interns it, under `hash`. */
const Constant *constant_deferred(Worker *worker, const Tensor *tensor, Hash hash);

const Constant *constant_of_ints(Worker *worker, Ints ints);                  /* int64, of rank 1 */
const Constant *constant_of_int(Worker *worker, Dtype dtype, int64_t number); /* of rank 0 */
const Constant *constant_of_double(Worker *worker, Dtype dtype, double number); /* of rank 0 */

/* The constant itself or, if it is deferred, the one that holds its bytes. */
const Constant *constant_computed(Worker *worker, const Constant *constant);

/* The same as its `tensor_hash`. */
Hash constant_hash(Worker *worker, const Constant *constant);

/* Whether inference sees its values: SMALL_ELEMENTS at most, or a somewhat longer int64 list. */
bool tensor_is_small(const Tensor *tensor);

/* `tensor_equal` that keeps little of either tensor resident. */
bool tensor_same(const Tensor *a, const Tensor *b);

/* The hash of the dtype, the dims and every byte. */
Hash tensor_hash(Worker *worker, const Tensor *tensor);

#endif
