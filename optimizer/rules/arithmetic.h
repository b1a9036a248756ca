/* What rules ask of a constant before they compute with it. */
#ifndef REGRAFT_RULES_ARITHMETIC_H
#define REGRAFT_RULES_ARITHMETIC_H

#include "optimizer/graph/graph.h"

/* Whether a changed copy of a constant costs next to nothing: it is small, or has one reader. */
bool constant_is_spare(const Node *node);

#endif
