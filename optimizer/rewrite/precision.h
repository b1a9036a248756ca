/* The option `dtype`. The work is in passes/precision/. */
#ifndef REGRAFT_REWRITE_PRECISION_H
#define REGRAFT_REWRITE_PRECISION_H

#include "optimizer/rewrite/driver.h"

/* Fails on a name that is no dtype to convert to. DTYPE_UNKNOWN if the option is not given. */
Dtype asked_dtype(Worker *worker, const regraft_options *options);

static inline bool wants_dtype(const Driver *driver)
{
    return driver->options->dtype != NULL;
}

/* Converts the graph's floats, and notes what stayed. After each change it calls `settle`, which
 * must link a model with functions again. */
void change_precision(Worker *worker, Driver *driver, void (*settle)(Worker *, Driver *));

#endif
