/* Large folds against memcpy. Each model is optimized once, which leaves a deferred fold for its
 * folded weight; the timed part computes that fold band by band, as the writer does. */
#include <stdio.h>
#include <string.h>

#include "bench/suites/suites.h"
#include "optimizer/model/handle.h"
#include "parallel/memory.h"
#include "parallel/regions.h"

enum { SIDE = 4096, COPY_BAND = 1 << 20 };

/* The nodes read the matrix `w`, the vector `c` and the input `x`, all of one dtype. */
typedef struct Fold {
    const char *name;
    Dtype dtype;
    const char *nodes;
} Fold;

#define TRANSPOSE "t = Transpose(w) y = Max(x, t)"
#define BATCH_NORM                                                                                 \
    "s = Constant<value_ints = [4096, 1024, 2, 2]>() k = Reshape(w, s) t = Conv(x, k) "            \
    "y = BatchNormalization(t, c, c, c, c)"

static const Fold folds[] = {
    {"memcpy", DTYPE_FLOAT, "y = Max(x, w)"},
    {"transpose_fp32", DTYPE_FLOAT, TRANSPOSE},
    {"transpose_fp16", DTYPE_FLOAT16, TRANSPOSE},
    {"cast_to_fp16", DTYPE_FLOAT, "y = Cast<to = 10>(w)"},
    {"cast_to_fp32", DTYPE_FLOAT16, "y = Cast<to = 1>(w)"},
    {"batch_norm_fp32", DTYPE_FLOAT, BATCH_NORM},
    {"batch_norm_fp16", DTYPE_FLOAT16, BATCH_NORM},
};

static TensorRecord weights(Worker *worker, const char *name, Dtype dtype, uint32_t rank)
{
    static const int64_t dims[] = {SIDE, SIDE};
    Tensor tensor = {dtype, rank, dims};
    tensor_size_for(dtype, tensor_dims(&tensor), &tensor.size);
    char *data = BLOCK(worker, char, tensor.size);
    for (size_t index = 0, count = tensor_count(&tensor); index < count; index++)
        element_set_double(dtype, data, index, 0.5 + (double)(index % 251) / 256);
    tensor.data = data;
    return (TensorRecord){str_of(name), tensor};
}

static const Model *add_weights(Worker *worker, const Model *from, void *context)
{
    const Dtype *dtype = context;
    const TensorRecord tensors[] = {weights(worker, "w", *dtype, 2),
                                    weights(worker, "c", *dtype, 1)};
    Model *model = lasting_copy(worker, from, 1, sizeof *from);
    model->graph.tensors = lasting_copy(worker, tensors, COUNT_OF(tensors), sizeof *tensors);
    model->graph.tensor_count = COUNT_OF(tensors);
    return model;
}

typedef struct Trial {
    Timer *timer;
    const Tensor *tensor;
    char *into;
} Trial;

static void compute_band(Worker *worker, void *context, Region band)
{
    const Trial *trial = context;
    const Deferred *deferred = trial->tensor->deferred;
    size_t size = band.end - band.begin;
    if (deferred)
        deferred->compute(worker, deferred, band.begin, size, trial->into + band.begin);
    else
        memcpy(trial->into + band.begin, (const char *)trial->tensor->data + band.begin, size);
}

static void compute_largest(Worker *worker, const Model *model, void *context)
{
    Trial trial = {context, &model->graph.tensors[0].tensor};
    for (uint32_t index = 1; index < model->graph.tensor_count; index++)
        if (model->graph.tensors[index].tensor.size > trial.tensor->size)
            trial.tensor = &model->graph.tensors[index].tensor;
    size_t size = trial.tensor->size;
    size_t band = trial.tensor->deferred ? trial.tensor->deferred->band : 1;
    trial.into = memset(BLOCK(worker, char, size), 1, size);
    while (bench_running(trial.timer))
        for_each_region(worker, size, band * region_count(COPY_BAND, band), compute_band, &trial);
    bench_rate(trial.timer, "bytes", (double)size);
}

static void time_fold(Timer *timer, const void *subject, uint32_t threads)
{
    const Fold *fold = subject;
    Dtype dtype = fold->dtype;
    char text[512];
    int size = snprintf(text, sizeof text,
                        "<ir_version: 10, opset_import: [\"\" : 18]> g (%s[?,?,?,?] x) => (y) {%s}",
                        dtype == DTYPE_FLOAT ? "float" : "float16", fold->nodes);
    regraft_model *model = decode((Encoded){text, (size_t)size, REGRAFT_FORMAT_TEXT}, threads);
    regraft_runtime runtime = {threads};
    regraft_options options = {REGRAFT_OPTIONS_VERSION, .max_growth = UINT32_MAX};
    const regraft_report *report = NULL;
    MUST(handle_change(model, add_weights, &dtype, &runtime, &error));
    MUST(regraft_optimize(&report, model, &options, &runtime, &error));
    if (report->nodes_after > 1)
        give_up("a weight was not folded");
    MUST(handle_read(model, compute_largest, timer, &runtime, &error));
    regraft_model_free(model);
}

void add_fold_suite(void)
{
    for (size_t index = 0; index < COUNT_OF(folds); index++)
        bench_add("folds", folds[index].name, time_fold, &folds[index]);
}
