/* The public calls that read a model. */
#include "io/disk/file.h"
#include "io/format.h"
#include "io/msgpack/native.h"
#include "io/onnx/onnx.h"
#include "io/onnx/read.h"
#include "io/read/foreign.h"
#include "io/text/text.h"
#include "optimizer/model/handle.h"

enum { SMALL_FILE = 32 << 20 };

typedef struct Loading {
    Source source;
    regraft_format format;
    Model *model;
    regraft_spans weights;
} Loading;

static void locate_data(Worker *worker, void *context, TensorRecord *record,
                        const Property *entries, uint32_t entry_count)
{
    Reader reader = *(const Reader *)context;
    reader.worker = worker;
    external_data_load(&reader, record, entries, entry_count);
    reader_finish_tensor(&reader, record);
}

static void decode(Worker *worker, void *context)
{
    Loading *loading = context;
    Str *spans = NEW(worker, Str, loading->weights.count);
    uint64_t span_bytes = 0;
    for (size_t index = 0; index < loading->weights.count; index++) {
        spans[index] = (Str){loading->weights.at[index].at, loading->weights.at[index].size};
        span_bytes += spans[index].size;
    }
    loading->source.spans = spans;
    loading->source.span_count = loading->weights.count;
    Reader reader = reader_open(worker, &loading->source);
    Model *model;
    if (loading->format == REGRAFT_FORMAT_ONNX)
        model = onnx_read(&reader);
    else if (loading->format == REGRAFT_FORMAT_MSGPACK)
        model = native_read(&reader);
    else
        model = text_parse(worker, loading->source.bytes, locate_data, &reader);
    model->weight_sources = reader.input->weight_sources;
    model->external_data |= model->weight_sources != NULL;
    model->spans = spans;
    model->span_count = loading->weights.count;
    model->stored_bytes = loading->source.bytes.size + span_bytes;
    for (const SourceFile *file = model->weight_sources; file; file = file->next)
        model->stored_bytes += file->size;
    reader.input->has_unknown |= loading->format == REGRAFT_FORMAT_TEXT; /* in its notes */
    onnx_find_pinned(&reader, model);
    loading->model = model;
}

/* What a file is says more than where a parser gave up on it. */
static void refuse_foreign(Worker *worker, Str bytes)
{
    const char *kind = foreign_kind(bytes);
    if (kind)
        fail(worker, REGRAFT_ERROR_FORMAT, "is not a model: it is %s", kind);
}

/* The extension that suits the way the bytes start, or NULL. */
static const char *fitting_extension(Str bytes, regraft_format tried)
{
    Str mark = STR("\246format\247regraft");
    Str start = {bytes.at, bytes.size < 64 ? bytes.size : 64};
    if (tried != REGRAFT_FORMAT_MSGPACK && memmem(start.at, start.size, mark.at, mark.size))
        return ".msgpack";
    if (tried != REGRAFT_FORMAT_ONNX && start.at[0] == TAG(MODEL_IR_VERSION, WIRE_VARINT))
        return ".onnx";
    if (tried != REGRAFT_FORMAT_TEXT && start.at[0] == '<')
        return ".onnxtxt";
    return NULL;
}

static const Model *parse(Worker *worker, const Model *from, void *context)
{
    (void)from;
    Loading *loading = context;
    format_check(worker, loading->format);
    worker->job->phase = "read";
    if (loading->source.bytes.size == 0)
        refuse_foreign(worker, loading->source.bytes);
    if (job_try(worker, decode, loading))
        return loading->model;
    if (worker->error.status != REGRAFT_ERROR_FORMAT)
        fail_again(worker, &worker->error);
    refuse_foreign(worker, loading->source.bytes);
    const char *extension = fitting_extension(loading->source.bytes, loading->format);
    if (extension && loading->source.path)
        fail(worker, REGRAFT_ERROR_FORMAT,
             "is not in the format that its extension names; rename it to %s", extension);
    fail_again(worker, &worker->error);
}

static const Model *load(Worker *worker, const Model *from, void *context)
{
    Loading *loading = context;
    const char *path = loading->source.path;
    const File *file = file_open(worker, path, "", true);
    if (file->mapped)
        file->mapped->stays = file->bytes.size <= SMALL_FILE;
    if (!regraft_format_of_path(&loading->format, path))
        refuse_foreign(worker, file->bytes);
    loading->format = format_of_path(worker, path);
    loading->source = (Source){file->bytes, file->mapped, path, path_folder(worker, path)};
    parse(worker, from, loading);
    loading->model->source = &file->identity;
    return loading->model;
}

regraft_status regraft_model_load(regraft_model **model, const char *path,
                                  const regraft_runtime *runtime, regraft_error *error)
{
    return handle_create(model, path, load, &(Loading){.source.path = path}, runtime, error);
}

static Source memory_source(const void *bytes, size_t size, const char *folder)
{
    return (Source){{bytes, size}, .folder = folder && !*folder ? "." : folder};
}

regraft_status regraft_model_parse(regraft_model **model, const void *bytes, size_t size,
                                   regraft_format format, const char *folder,
                                   const regraft_runtime *runtime, regraft_error *error)
{
    Loading loading = {memory_source(bytes, size, folder), format};
    return handle_create(model, NULL, parse, &loading, runtime, error);
}

regraft_status regraft_model_parse_apart(regraft_model **model, const void *bytes, size_t size,
                                         regraft_spans weights, const char *folder,
                                         const regraft_runtime *runtime, regraft_error *error)
{
    Loading loading = {memory_source(bytes, size, folder), REGRAFT_FORMAT_ONNX, .weights = weights};
    return handle_create(model, NULL, parse, &loading, runtime, error);
}
