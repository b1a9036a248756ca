/* The functions that every rule may call. They are helpers like any other. */
#ifndef REGRAFT_PATTERN_FUNCTIONS_H
#define REGRAFT_PATTERN_FUNCTIONS_H

#include "optimizer/pattern/data/helper.h"

extern const Helper value_functions[];  /* about the graph's values and their types */
extern const Helper number_functions[]; /* about numbers, lists and truth */

#endif
