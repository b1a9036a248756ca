/* Between the types that files declare and the types that inference works with. */
#ifndef REGRAFT_MODEL_DECLARED_H
#define REGRAFT_MODEL_DECLARED_H

#include "optimizer/model/dims/names.h"
#include "optimizer/model/type.h"

/* How much of a declaration to believe. */
typedef enum Trust { TRUST_DTYPE, TRUST_DIMS } Trust;

/* `record` may be NULL. */
const Type *type_from_record(Worker *worker, const TypeRecord *record, Trust trust);

/* The type of an input of the main graph, whose dim names are `names`. */
const Type *type_of_input(Worker *worker, const Table *names, const TypeRecord *record);

/* NULL if too little is known to declare. An expression that reads like one of `names` is left
 * out, since a runtime would take the two for one size. */
const TypeRecord *type_to_record(Worker *worker, const Table *names, const Type *type);

/* `declared`, which may be NULL, with the dims that are numbers in `type`. If it `is_stale`, its
 * other numbers are dropped. */
const TypeRecord *record_with_sizes(Worker *worker, const TypeRecord *declared, const Type *type,
                                    bool is_stale);

/* The type without what no record can say. Many types have one such type, and so one record. */
const Type *type_declarable(Worker *worker, const Type *type);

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
