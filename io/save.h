/* Saving a model from within a job. */
#ifndef REGRAFT_IO_SAVE_H
#define REGRAFT_IO_SAVE_H

#include "io/sharing.h"
#include "io/write/stream.h"
#include "optimizer/model/model.h"

/* Where a model goes, and what it supersedes. */
typedef struct Destination {
    const char *path;    /* as given; the weights are named after it */
    const char *target;  /* the file to replace, at the end of any links */
    Paths own_weights;   /* of the model that is there now, and of no other in the folder */
    bool replaces_input; /* so the new files must reach the disk before the old ones go */
} Destination;

/* As `regraft_model_save`. Returns the bytes that the model takes on disk, weights file included.
 */
uint64_t model_save(Worker *worker, const Model *model, const char *path, regraft_weights weights,
                    regraft_sharing sharing);

/* save_onnx.c */

/* The model in one piece. Fails if that is more than protobuf can read. */
Stream *onnx_encode(Worker *worker, const Model *model);

/* The same without its large weights: those that are no spans of the model are in `*weights`. */
Stream *onnx_encode_apart(Worker *worker, const Model *model, const Stream **weights);

uint64_t onnx_save(Worker *worker, const Model *model, Destination to, regraft_weights weights);

#endif
