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

/* As in "float[batch,4]", for messages. */
const char *type_shown(Worker *worker, const Type *type);

#endif
