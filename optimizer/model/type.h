/* What is known about a value: its kind, dtype and dims and, if it is small, its elements.
 *
 * Types are interned, so equal ones are one pointer. Every fact in a type holds on every run that
 * reaches the value without an error. */
#ifndef REGRAFT_MODEL_TYPE_H
#define REGRAFT_MODEL_TYPE_H

#include "optimizer/model/constant.h"
#include "optimizer/model/dims/dim.h"
#include "optimizer/model/model.h"

typedef enum TypeKind {
    TYPE_UNKNOWN, /* also maps and sparse tensors */
    TYPE_TENSOR,
    TYPE_SEQUENCE,
    TYPE_OPTIONAL,
    TYPE_TUPLE /* the outputs of a node that has several, or the results of a body */
} TypeKind;

enum { UNKNOWN_RANK = -1, UNKNOWN_LENGTH = -1 };

/* The longest sequence whose items are tracked one by one. */
enum { LONGEST_SEQUENCE = 1024 };

/* A graph may have a type for each node, so it is packed into 64 bytes. */
struct Type {
    Dtype dtype;    /* of a tensor; may be DTYPE_UNKNOWN */
    int32_t rank;   /* of a tensor; UNKNOWN_RANK for all else */
    int32_t length; /* of `items`, or UNKNOWN_LENGTH; an optional's is 0 or 1 */
    uint8_t kind;   /* a TypeKind */
    uint8_t element_count;
    bool has_unknown_dim; /* among a tensor's `dims` */
    bool is_symbolic;     /* all `elements` are known, so values of this type are equal */
    uint32_t hash;        /* of its content; blind to a constant's values */
    const Dim *dims;

    /* The elements of a small integer or bool tensor of static shape, if any is known. A small
     * constant of such a dtype has them too, unless it is uint64. */
    const Dim *elements;
    const Constant *constant; /* the whole value, if it is small and known */

    const Type *item; /* of a sequence or an optional: what holds for each item */
    const Type *const *items;
};

extern const Type type_unknown;

/* `dims` may be NULL, for dims that are all unknown. A rank past MAX_RANK becomes unknown, and so
 * does a negative dim. */
const Type *type_tensor(Worker *worker, Dtype dtype, int32_t rank, const Dim *dims);

/* The static type of a tensor, without its value. */
const Type *type_of_tensor(Worker *worker, const Tensor *tensor);

/* `type` with these elements, one for each that its shape has. They are dropped unless the tensor
 * is small, static and of an integer or bool dtype. If all are numbers, the type is a constant's.
 */
const Type *type_with_elements(Worker *worker, const Type *type, const Dim *elements);

/* The same shape with another dtype, and without the value. */
const Type *type_with_dtype(Worker *worker, const Type *type, Dtype dtype);

/* The type without what it says of the value. */
const Type *type_plain(Worker *worker, const Type *type);

/* A sequence, optional or tuple. `items` is read if `length` is known. `item` may then be NULL. */
const Type *type_container(Worker *worker, TypeKind kind, const Type *item, int32_t length,
                           const Type *const *items);

/* The number of elements. */
Dim type_count(Worker *worker, const Type *type);

/* The bytes of a tensor. False unless its dtype and all its dims are known numbers. */
bool type_size(const Type *type, size_t *size);

/* Whether two tensors provably have one shape. */
bool type_same_shape(const Type *a, const Type *b);

/* What holds for a value that has one type or the other. */
const Type *type_either(Worker *worker, const Type *a, const Type *b);

/* Two accounts of one value, joined: `fresh`, with the kind, dtype and dims that `earlier` knows
 * better. */
const Type *type_refined(Worker *worker, const Type *fresh, const Type *earlier);

/* Whether no value can have both types. */
bool type_conflicts(const Type *a, const Type *b);

/* The type as seen from `depth` bodies deep: symbols minted further in become unknown. */
const Type *type_outside(Worker *worker, const Type *type, uint32_t depth);

/* For `constant.c`: the type of a constant that is not interned yet. */
const Type *type_of_constant(Worker *worker, const Constant *constant);

#endif
