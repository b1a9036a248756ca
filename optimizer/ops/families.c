/* The list of the op table's files. */
#include "optimizer/ops/op.h"

extern const OpFamily control_ops;

const OpFamily *const op_families[] = {
    &control_ops,
    NULL,
};
