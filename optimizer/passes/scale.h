/* What scale.c and scale_piece.c share. */
#ifndef REGRAFT_PASSES_SCALE_H
#define REGRAFT_PASSES_SCALE_H

#include "optimizer/pattern/data/helper.h"

typedef struct Factor {
    Dtype dtype;
    double number;
    bool divides; /* by the number, rather than multiplies */
} Factor;

/* Whether an operand is a constant that can be scaled, so as to scale its reader's result. */
bool takes_factor(Builder *builder, const Node *reader, uint32_t position, Factor factor);

/* Whether `piece` is one of the three outputs of a Split, and comes from columns of a weight that
 * nothing else reads. */
bool piece_has_columns(const Builder *builder, const Node *piece);

/* For such a piece: a copy of its Split, in which it alone is scaled. */
Value build_split_scaled(Builder *builder, const Node *piece, Factor factor);

#endif
