/* The public calls that write a model. */
#include "io/save.h"

#include <stdlib.h>

#include "io/disk/file.h"
#include "io/format.h"
#include "io/msgpack/native.h"
#include "io/text/text.h"
#include "io/write/flush.h"
#include "optimizer/model/handle.h"

typedef struct SaveRequest {
    const char *path;
    regraft_weights weights;
} SaveRequest;

typedef struct TextFile {
    const Output *output;
    size_t size;
} TextFile;

static void append_to_file(Worker *worker, void *context, Str piece)
{
    TextFile *file = context;
    output_write(worker, file->output, piece, file->size);
    file->size += piece.size;
}

static void append_to_stream(Worker *worker, void *context, Str piece)
{
    (void)worker;
    stream_put(context, piece);
}

static Stream *encoded(Worker *worker, const Model *model, regraft_format format)
{
    if (format == REGRAFT_FORMAT_ONNX)
        return onnx_encode(worker, model);
    if (format == REGRAFT_FORMAT_MSGPACK)
        return native_encode(worker, model);
    Stream *stream = stream_new(worker, NULL);
    text_print(worker, model, append_to_stream, stream);
    return stream;
}

static Destination destination_of(Worker *worker, const Model *model, const char *path,
                                  regraft_sharing sharing)
{
    struct stat status;
    Destination to = {path, output_target(worker, path)};
    if (stat(path, &status) != 0)
        return to;
    if (file_is_among(&status, model->weight_sources))
        fail(worker, REGRAFT_ERROR_ARGUMENT, "cannot be written: it holds the input's weights");
    to.replaces_input = file_is_among(&status, model->source);
    Paths earlier = earlier_weights(worker, path);
    if (sharing == REGRAFT_SHARING_UNKNOWN)
        sharing = sharing_of(worker, usages_new(worker, (regraft_strings){0}), path, earlier);
    if (sharing == REGRAFT_SHARING_NONE)
        to.own_weights = earlier;
    return to;
}

uint64_t model_save(Worker *worker, const Model *model, const char *path, regraft_weights weights,
                    regraft_sharing sharing)
{
    worker->job->subject = path;
    worker->job->phase = "write";
    regraft_format format = format_of_path(worker, path);
    Destination to = destination_of(worker, model, path, sharing);
    if (format == REGRAFT_FORMAT_ONNX)
        return onnx_save(worker, model, to, weights);
    Output *output = output_open(worker, to.target, to.target);
    output->is_durable = to.replaces_input;
    if (format == REGRAFT_FORMAT_TEXT)
        text_print(worker, model, append_to_file, &(TextFile){output});
    else
        flush_to_file(encoded(worker, model, format), output);
    struct stat status;
    uint64_t size = fstat(output->descriptor, &status) == 0 ? (uint64_t)status.st_size : 0;
    output_commit(worker, output);
    return size;
}

static void save(Worker *worker, const Model *model, void *context)
{
    const SaveRequest *request = context;
    model_save(worker, model, request->path, request->weights, REGRAFT_SHARING_UNKNOWN);
}

regraft_status regraft_model_save(const regraft_model *model, const char *path,
                                  regraft_weights weights, const regraft_runtime *runtime,
                                  regraft_error *error)
{
    return handle_read(model, save, &(SaveRequest){path, weights}, runtime, error);
}

typedef struct Serialized {
    regraft_format format;
    regraft_allocate allocate; /* if set, large weights go to a block from this */
    void *user;
    char *bytes; /* the caller's to free, whether or not the job fails */
    size_t size;
} Serialized;

static Stream *encoded_apart(Worker *worker, const Model *model, const Serialized *request)
{
    const Stream *weights;
    Stream *stream = onnx_encode_apart(worker, model, &weights);
    if (stream_size(weights) == 0)
        return stream;
    char *block = request->allocate(request->user, stream_size(weights));
    if (!block)
        fail(worker, REGRAFT_ERROR_MEMORY, "out of memory");
    flush_to_memory(weights, block);
    return stream;
}

static void serialize(Worker *worker, const Model *model, void *context)
{
    Serialized *result = context;
    format_check(worker, result->format);
    worker->job->phase = "write";
    const Stream *stream = result->allocate ? encoded_apart(worker, model, result)
                                            : encoded(worker, model, result->format);
    result->size = stream_size(stream);
    result->bytes = malloc(result->size + 1);
    if (!result->bytes)
        fail(worker, REGRAFT_ERROR_MEMORY, "out of memory");
    prefer_huge_pages(result->bytes, result->size);
    flush_to_memory(stream, result->bytes);
    result->bytes[result->size] = '\0';
}

static regraft_status hand_over(void **bytes, size_t *size, const regraft_model *model,
                                Serialized result, const regraft_runtime *runtime,
                                regraft_error *error)
{
    regraft_status status = handle_read(model, serialize, &result, runtime, error);
    if (status != REGRAFT_OK) {
        free(result.bytes);
        result = (Serialized){0};
    }
    *bytes = result.bytes;
    *size = result.size;
    return status;
}

regraft_status regraft_model_serialize(void **bytes, size_t *size, const regraft_model *model,
                                       regraft_format format, const regraft_runtime *runtime,
                                       regraft_error *error)
{
    return hand_over(bytes, size, model, (Serialized){format}, runtime, error);
}

regraft_status regraft_model_serialize_apart(void **bytes, size_t *size, const regraft_model *model,
                                             regraft_allocate allocate, void *user,
                                             const regraft_runtime *runtime, regraft_error *error)
{
    return hand_over(bytes, size, model, (Serialized){REGRAFT_FORMAT_ONNX, allocate, user}, runtime,
                     error);
}
