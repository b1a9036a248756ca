/* Optimizing from file to file, one model or many. */
#ifndef REGRAFT_FILES_H
#define REGRAFT_FILES_H

#include "model.h"
#include "optimize.h"

/* Judges a result before it replaces anything. `original` is the model's file, or NULL, and
 * `optimized` is a temporary ONNX file. Any status but REGRAFT_OK, with its message in `error`,
 * becomes that of the whole call. */
typedef regraft_status (*regraft_check)(void *user, const char *original, const char *optimized,
                                        regraft_error *error);

/* Looks at the model's file, or NULL, before it is optimized, and may name more to keep in float
 * than the options do. The names must outlive the optimization. It fails as a check does. */
typedef regraft_status (*regraft_survey)(void *user, const char *original,
                                         regraft_strings *keep_float, regraft_error *error);

/* Whether other models use the weights of the model that an output replaces. */
typedef enum regraft_sharing {
    REGRAFT_SHARING_UNKNOWN, /* saving looks into the output's folder to find out */
    REGRAFT_SHARING_NONE,
    REGRAFT_SHARING_FOUND
} regraft_sharing;

/* How results are saved. Zero is every field's default. */
typedef struct regraft_saving {
    regraft_weights weights;
    regraft_check check;
    void *check_user;
    regraft_sharing sharing; /* set it only to what regraft_batch_sharing gave for this output */
    regraft_survey survey;   /* only with a check, whose `check_user` it gets */
} regraft_saving;

/* What became of one model. */
typedef struct regraft_outcome {
    const char *input, *output;         /* `input` is "" for a model from memory */
    const char *failure;                /* in a batch: why there is no output; otherwise NULL */
    const regraft_report *report;       /* NULL after a failure */
    uint64_t bytes_before, bytes_after; /* weights files included */
    double read_seconds, write_seconds, seconds;
} regraft_outcome;

/* Optimizes the model and saves it to `output`, which may be the file that it came from. The
 * outcome borrows from the model and from `output`. `saving` and `options` may be NULL. */
REGRAFT_API regraft_status regraft_optimize_and_save(regraft_outcome *outcome, regraft_model *model,
                                                     const char *output,
                                                     const regraft_saving *saving,
                                                     const regraft_options *options,
                                                     const regraft_runtime *runtime,
                                                     regraft_error *error);

/* The outcome as the JSON object of docs/cli.md. Free `json` with regraft_free. */
REGRAFT_API regraft_status regraft_outcome_json(char **json, const regraft_outcome *outcome,
                                                regraft_error *error);

/* Fails if writing a report to `path` could cost a model, its weights or a rule file. */
REGRAFT_API regraft_status regraft_report_path_check(const char *path, regraft_error *error);

/* Many models and where each goes. Only the library makes one. */
typedef struct regraft_batch {
    const regraft_outcome *outcomes; /* in the order of the inputs, a folder's by name */
    size_t count, failures;
    double seconds;
} regraft_batch;

/* Finds the models among `inputs`, which are files and folders, and gives each an output of its own
 * in `folder`. Writes nothing. */
REGRAFT_API regraft_status regraft_batch_plan(regraft_batch **batch, regraft_strings inputs,
                                              const char *folder, const regraft_runtime *runtime,
                                              regraft_error *error);

/* Optimizes small models side by side, and large ones on all threads; with a check or a trace, all
 * go one by one. A model that fails is counted in `failures` and does not fail the call. */
REGRAFT_API regraft_status regraft_batch_run(regraft_batch *batch, const regraft_saving *saving,
                                             const regraft_options *options,
                                             const regraft_runtime *runtime, regraft_error *error);

/* For a caller who runs the models of a batch by other means: fills in the `sharing` of each
 * output, with one look into each folder instead of one for each model. Call it just before the
 * first. */
REGRAFT_API regraft_status regraft_batch_sharing(regraft_sharing *sharing,
                                                 const regraft_batch *batch,
                                                 const regraft_runtime *runtime,
                                                 regraft_error *error);

/* Free `json` with regraft_free. */
REGRAFT_API regraft_status regraft_batch_json(char **json, const regraft_batch *batch,
                                              regraft_error *error);

REGRAFT_API void regraft_batch_free(regraft_batch *batch);

#endif
