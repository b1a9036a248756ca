/* ONNX's text syntax, as onnx.parser reads it and onnx.printer writes it. */
#ifndef REGRAFT_IO_TEXT_TEXT_H
#define REGRAFT_IO_TEXT_TEXT_H

#include "optimizer/model/model.h"

/* The model borrows from `text`. A tensor whose values the text places in another file comes back
 * as `external`, with the data that `locate` gives it for the entries (location, offset, length).
 */
typedef void (*LocateData)(Worker *worker, void *context, TensorRecord *record,
                           const Property *entries, uint32_t entry_count);
Model *text_parse(Worker *worker, Str text, LocateData locate, void *context);

/* Receives the text in order, in large pieces, on the calling thread. It may fail. */
typedef void (*TextSink)(Worker *worker, void *context, Str piece);

/* Prints the model with all its weights inline. */
void text_print(Worker *worker, const Model *model, TextSink sink, void *context);

#endif
