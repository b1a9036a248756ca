/* Comparing and hashing attributes by value. Floats go by their bits. Graphs are not looked into:
 * they are operands of their owner, and count there. */
#ifndef REGRAFT_MODEL_ATTRIBUTE_H
#define REGRAFT_MODEL_ATTRIBUTE_H

#include "optimizer/model/model.h"
#include "parallel/hash.h"

bool attribute_equal(const Attribute *a, const Attribute *b);    /* names aside */
Hash attribute_hash(Worker *worker, const Attribute *attribute); /* name included */

/* A copy in lasting memory, of a temporary attribute. What its records point to is shared. */
Attribute attribute_copy(Worker *worker, const Attribute *attribute);

/* NULL if there is none of that name. */
const Attribute *attribute_find(const Attribute *attributes, uint32_t count, Str name);

bool sparse_equal(const SparseRecord *a, const SparseRecord *b);
Hash sparse_hash(Worker *worker, const SparseRecord *sparse);

/* For declared types: the same kind, dtype, shape and dim names. Either may be NULL. */
bool type_record_equal(const TypeRecord *a, const TypeRecord *b);
Hash type_record_hash(const TypeRecord *record);

#endif
