/* Saves an ONNX model and its weights file so that one rename commits both.
 *
 * The new weights appear under a name that no file has, then the model takes its name, and only
 * then are the earlier model's weights removed, unless another model uses them too. When the model
 * file would not change, the weights are replaced under their old name, so a run can be repeated.
 */
#include <fcntl.h>
#include <unistd.h>

#include "io/disk/file.h"
#include "io/onnx/write.h"
#include "io/save.h"
#include "io/sharing.h"
#include "io/write/flush.h"

typedef struct Saving {
    Worker *worker;
    const Model *model;
    Destination to;
    const Table *inferred;
} Saving;

static bool fits_protobuf(const Stream *stream)
{
    return stream_size(stream) <= INT32_MAX;
}

static Stream *encoded(Worker *worker, const Model *model, ExternalData *external)
{
    Stream *stream = stream_new(worker, external);
    encode_model(stream, model);
    return stream;
}

static Stream *checked(Stream *stream)
{
    if (!fits_protobuf(stream))
        fail(stream->worker, REGRAFT_ERROR_LIMIT,
             "the model takes %zu bytes, and one ONNX file holds at most 2 GiB; save it %s",
             stream_size(stream), stream->format ? "as .msgpack" : "with external weights");
    return stream;
}

Stream *onnx_encode(Worker *worker, const Model *model)
{
    return checked(encoded(worker, model, NULL));
}

Stream *onnx_encode_apart(Worker *worker, const Model *model, const Stream **weights)
{
    ExternalData *external = NEW(worker, ExternalData, 1);
    *external =
        (ExternalData){stream_new(worker, NULL), STR(SPAN_PREFIX "new"), .keeps_embedded = true,
                       .spans = spans_by_address(worker, model), .first_span = model->spans};
    Stream *stream = encoded(worker, model, external);
    if (!fits_protobuf(stream)) {
        external->weights = stream_new(worker, NULL);
        external->keeps_embedded = false;
        stream = checked(encoded(worker, model, external));
    }
    *weights = external->weights;
    return stream;
}

static Stream *encoded_apart(const Saving *saving, const char *weights, bool keeps_embedded)
{
    Worker *worker = saving->worker;
    ExternalData *external = NEW(worker, ExternalData, 1);
    *external = (ExternalData){stream_new(worker, NULL), str_of(path_name(weights)),
                               saving->inferred, keeps_embedded};
    Stream *stream = encoded(worker, saving->model, external);
    return keeps_embedded && !fits_protobuf(stream) ? encoded_apart(saving, weights, false)
                                                    : checked(stream);
}

/* An input that keeps a name, or that came from memory, goes on needing its weights. */
static bool is_kept_for_input(const Saving *saving, const char *weights)
{
    struct stat status;
    if (stat(weights, &status) != 0 || !file_is_among(&status, saving->model->weight_sources))
        return false;
    return !saving->to.replaces_input || stat(saving->to.target, &status) != 0 ||
           status.st_nlink > 1;
}

/* If the new model's name may not have reached the disk, a power cut could bring the old one back.
 */
static void commit_model(const Saving *saving, Output *model, Output *weights)
{
    if (weights) {
        bool is_safe = output_commit(saving->worker, weights);
        weights->temporary = weights->path; /* until the model is committed */
        if (!is_safe)
            fail_system(saving->worker, "cannot be written");
    }
    bool is_safe = output_commit(saving->worker, model);
    if (weights)
        weights->temporary = NULL;
    for (uint32_t index = 0; is_safe && index < saving->to.own_weights.count; index++)
        if (!is_kept_for_input(saving, saving->to.own_weights.at[index]))
            unlink(saving->to.own_weights.at[index]);
}

static Output *written(const Saving *saving, const Stream *stream, const char *path)
{
    Output *output = output_open(saving->worker, path, saving->to.target);
    output->is_durable = saving->to.replaces_input;
    flush_to_file(stream, output);
    return output;
}

static const Stream *weights_of(const Stream *stream)
{
    return ((const ExternalData *)stream->format)->weights;
}

static bool equals_earlier(const Saving *saving, const Stream *stream)
{
    Str earlier = file_open(saving->worker, saving->to.target, "", false)->bytes;
    if (stream_size(stream) != earlier.size)
        return false;
    char *bytes = BLOCK(saving->worker, char, earlier.size);
    flush_to_memory(stream, bytes);
    bool equal = memcmp(bytes, earlier.at, earlier.size) == 0;
    block_free(bytes);
    return equal;
}

static uint64_t size_with_weights(const Stream *stream)
{
    return stream_size(stream) + stream_size(weights_of(stream));
}

/* NULL unless the earlier model file can stay as it is. */
static const Stream *save_weights_alone(const Saving *saving, bool keeps_embedded)
{
    const char *path = saving->to.own_weights.count == 1 ? saving->to.own_weights.at[0] : NULL;
    if (!path || is_kept_for_input(saving, path))
        return NULL;
    const Stream *stream = encoded_apart(saving, path, keeps_embedded);
    if (stream_size(weights_of(stream)) == 0 || !equals_earlier(saving, stream))
        return NULL;
    output_commit(saving->worker, written(saving, weights_of(stream), path));
    utimensat(AT_FDCWD, saving->to.target, NULL, 0); /* for make and its like */
    return stream;
}

static const char *free_weights_path(Worker *worker, const char *output)
{
    for (unsigned number = 0;; number++) {
        const char *path = weights_path(worker, output, number);
        if (!path_is_taken(path))
            return path;
    }
}

static uint64_t save_apart(Saving *saving, bool keeps_embedded)
{
    Worker *worker = saving->worker;
    Destination *to = &saving->to;

    /* Through a link to another folder, no place for the weights would suit both names. */
    if (!path_is_same(path_folder(worker, to->path), path_folder(worker, to->target)))
        to->target = to->path;

    saving->inferred = inferred_tensors(worker, saving->model);
    const Stream *stream = save_weights_alone(saving, keeps_embedded);
    if (stream)
        return size_with_weights(stream);
    const char *path = free_weights_path(worker, to->path);
    stream = encoded_apart(saving, path, keeps_embedded);
    Output *model = written(saving, stream, to->target);
    const Stream *weights = weights_of(stream);
    commit_model(saving, model, stream_size(weights) > 0 ? written(saving, weights, path) : NULL);
    return size_with_weights(stream);
}

uint64_t onnx_save(Worker *worker, const Model *model, Destination to, regraft_weights weights)
{
    Saving saving = {worker, model, to};
    bool is_auto = weights == REGRAFT_WEIGHTS_AUTO;
    if (weights == REGRAFT_WEIGHTS_EXTERNAL || (is_auto && model->external_data))
        return save_apart(&saving, is_auto);
    Stream *stream = encoded(worker, model, NULL);
    if (is_auto && !fits_protobuf(stream))
        return save_apart(&saving, false);
    commit_model(&saving, written(&saving, checked(stream), to.target), NULL);
    return stream_size(stream);
}
