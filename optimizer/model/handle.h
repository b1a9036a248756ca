/* The public handle of a model, and the two ways that a public call runs on one. */
#ifndef REGRAFT_MODEL_HANDLE_H
#define REGRAFT_MODEL_HANDLE_H

#include "optimizer/model/model.h"

/* A model borrows from the one that it was made from, so a handle keeps every job that led to it.
 * Each link lives in its own job's memory. */
typedef struct JobLink {
    Job *job;
    const struct JobLink *earlier;
} JobLink;

struct regraft_model {
    const Model *model;
    const char *path; /* what it was loaded from, or NULL */
    double read_seconds;
    const JobLink *jobs;
};

/* Makes a model. `from` is NULL under `handle_create`. */
typedef const Model *(*MakeModel)(Worker *worker, const Model *from, void *context);

/* A new handle for the model that `make` returns. Failures name `path`, which may be NULL. */
regraft_status handle_create(regraft_model **handle, const char *path, MakeModel make,
                             void *context, const regraft_runtime *runtime, regraft_error *error);

/* Replaces the handle's model by what `make` returns, unless it fails. */
regraft_status handle_change(regraft_model *handle, MakeModel make, void *context,
                             const regraft_runtime *runtime, regraft_error *error);

typedef void (*ReadModel)(Worker *worker, const Model *model, void *context);

/* Runs `read` in a job of its own, whose failures name the model's file. */
regraft_status handle_read(const regraft_model *handle, ReadModel read, void *context,
                           const regraft_runtime *runtime, regraft_error *error);

#endif
