/* The option `quantize`. What is quantized, and into what, is in passes/quantize/. */
#ifndef REGRAFT_REWRITE_QUANTIZING_H
#define REGRAFT_REWRITE_QUANTIZING_H

#include "optimizer/passes/quantize/weights.h"
#include "optimizer/rewrite/driver.h"

static inline bool wants_quantizing(const Driver *driver)
{
    return driver->options->quantize != NULL;
}

/* Fails if the options `quantize` and `block_size` make no sense. */
QuantizeSettings quantize_settings(Worker *worker, const Driver *driver);

void quantize(Worker *worker, Driver *driver);

#endif
