/* The list of the op table's files. */
#include "optimizer/ops/op.h"

extern const OpFamily control_ops;
extern const OpFamily reshape_ops, slice_ops, repeat_ops, index_ops, generate_ops, select_ops,
    rearrange_ops;

const OpFamily *const op_families[] = {
    &control_ops,  &reshape_ops, &slice_ops,     &repeat_ops, &index_ops,
    &generate_ops, &select_ops,  &rearrange_ops, NULL,
};
