/* Between the types that files declare and the types that inference works with. */
#ifndef REGRAFT_MODEL_DECLARED_H
#define REGRAFT_MODEL_DECLARED_H

#include "optimizer/model/type.h"

/* How much of a declaration to believe. */
typedef enum Trust { TRUST_DTYPE, TRUST_RANK, TRUST_DIMS } Trust;

/* `record` may be NULL. */
const Type *type_from_record(Worker *worker, const TypeRecord *record, Trust trust);

/* NULL if too little is known to declare. */
const TypeRecord *type_to_record(Worker *worker, const Type *type);

/* The type without what no record can say. Many types have one such type, and so one record. */
const Type *type_declarable(Worker *worker, const Type *type);

/* Exporters write names such as "?" where they have none, so two of them need not be one dim. */
bool dim_name_is_placeholder(Str name);

/* Makes a declared dim a number. Its denotation stays. */
static inline void dim_record_set(DimRecord *dim, int64_t number)
{
    dim->has_value = true;
    dim->value = number;
    dim->name = (Str){0};
}

/* As in "float[batch,4]", for messages. */
const char *type_shown(Worker *worker, const Type *type);

#endif
