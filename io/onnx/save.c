/* Saves an ONNX model and its weights file so that one rename commits both.
 *
 * The weights of OUT go to OUT.data. If the input or the earlier OUT still needs that file, they go
 * to OUT.1.data, and so on: the new weights appear under a name that nothing uses, then the model
 * takes its name, and only then are the earlier OUT's weights removed. When the model file would
 * not change, the weights are replaced under their old name, so a run can be repeated. */
#include <fcntl.h>
#include <unistd.h>

#include "io/file.h"
#include "io/flush.h"
#include "io/onnx/onnx.h"
#include "io/onnx/write.h"

/* Of the names for weights, so many are looked at whether or not the earlier ones are taken. */
enum { USUAL_NAMES = 3 };

typedef enum Use { USE_NONE, USE_POSSIBLE, USE_CERTAIN } Use;

typedef struct WeightsName {
    const char *path;
    Use by_earlier; /* by the model that is about to be replaced */
    bool of_input;  /* the input uses it, and will outlive the save */
} WeightsName;

typedef struct Saving {
    Worker *worker;
    const Model *model;
    const char *path;   /* as given; the weights are named after it */
    const char *target; /* the file to replace */
    const File *earlier;
    LIST(WeightsName) names;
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

static Stream *encoded_apart(const Saving *saving, const WeightsName *name, bool keeps_embedded)
{
    Worker *worker = saving->worker;
    ExternalData *external = NEW(worker, ExternalData, 1);
    *external =
        (ExternalData){stream_new(worker, NULL), str_of(path_name(name->path)), keeps_embedded};
    Stream *stream = encoded(worker, saving->model, external);
    return keeps_embedded && !fits_protobuf(stream) ? encoded_apart(saving, name, false)
                                                    : checked(stream);
}

static bool earlier_holds(Saving *saving, Str text)
{
    struct stat status;
    if (!saving->earlier && stat(saving->target, &status) == 0 && S_ISREG(status.st_mode))
        saving->earlier = file_open(saving->worker, saving->target, "", false);
    return saving->earlier &&
           memmem(saving->earlier->bytes.at, saving->earlier->bytes.size, text.at, text.size);
}

/* The earlier file need not parse, so its bytes are searched. The bare name suggests a use, and the
 * encoded location proves one. */
static Use earlier_use(Saving *saving, const char *path)
{
    Str name = str_of(path_name(path));
    if (!earlier_holds(saving, name))
        return USE_NONE;
    Stream *key = stream_new(saving->worker, NULL);
    encode_property(key, &(Property){STR("location"), name});
    return earlier_holds(saving, (Str){key->bytes, key->used}) ? USE_CERTAIN : USE_POSSIBLE;
}

/* Whether the save replaces the input under its only name. */
static bool is_in_place(const Saving *saving)
{
    struct stat status;
    return lstat(saving->target, &status) == 0 && status.st_nlink == 1 &&
           file_is_among(&status, saving->model->source);
}

/* Lists the names up to the first that is free, and returns that one. */
static WeightsName survey_names(Saving *saving)
{
    Worker *worker = saving->worker;
    WeightsName unused = {0};
    for (unsigned number = 0; !unused.path || number < USUAL_NAMES; number++) {
        WeightsName name = {number ? str_format(worker, "%s.%u.data", saving->path, number).at
                                   : str_format(worker, "%s.data", saving->path).at};
        struct stat status;
        bool is_read = false;
        if (stat(name.path, &status) == 0) {
            is_read = file_is_among(&status, saving->model->weight_sources);
            name.by_earlier = earlier_use(saving, name.path);
            name.of_input = is_read && !is_in_place(saving);
        }
        if (!unused.path && name.by_earlier == USE_NONE && !is_read)
            unused = name;
        LIST_PUSH(worker, saving->names, name);
    }
    return unused;
}

static bool is_obsolete(const WeightsName *name)
{
    return name->by_earlier == USE_CERTAIN && !name->of_input;
}

static void remove_earlier_weights(const Saving *saving)
{
    for (uint32_t index = 0; index < saving->names.count; index++)
        if (is_obsolete(&saving->names.at[index]))
            unlink(saving->names.at[index].path);
}

static Output *written(const Saving *saving, const Stream *stream, const char *path)
{
    Output *output = output_open(saving->worker, path, saving->target);
    flush_to_file(stream, output);
    return output;
}

static const Stream *weights_of(const Stream *stream)
{
    return ((const ExternalData *)stream->format)->weights;
}

static bool equals_earlier(const Saving *saving, const Stream *stream)
{
    Str earlier = saving->earlier->bytes;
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
    for (uint32_t index = 0; index < saving->names.count; index++) {
        const WeightsName *name = &saving->names.at[index];
        const Stream *stream =
            is_obsolete(name) ? encoded_apart(saving, name, keeps_embedded) : NULL;
        if (stream && stream_size(weights_of(stream)) > 0 && equals_earlier(saving, stream)) {
            output_commit(saving->worker, written(saving, weights_of(stream), name->path));
            utimensat(AT_FDCWD, saving->target, NULL, 0); /* for make and its like */
            return stream;
        }
    }
    return NULL;
}

static uint64_t save_apart(Saving *saving, bool keeps_embedded)
{
    Worker *worker = saving->worker;

    /* Through a link to another folder, no place for the weights would suit both names. */
    const char *folder = path_resolved(worker, path_folder(worker, saving->path));
    const char *real_folder = path_resolved(worker, path_folder(worker, saving->target));
    if (!folder || !real_folder || strcmp(folder, real_folder) != 0)
        saving->target = saving->path;

    WeightsName name = survey_names(saving);
    const Stream *stream = save_weights_alone(saving, keeps_embedded);
    if (stream)
        return size_with_weights(stream);
    stream = encoded_apart(saving, &name, keeps_embedded);
    Output *model = written(saving, stream, saving->target);
    if (stream_size(weights_of(stream)) == 0) {
        output_commit(worker, model);
    } else {
        Output *weights = written(saving, weights_of(stream), name.path);
        output_commit(worker, weights);
        weights->temporary = name.path; /* until the model is committed */
        output_commit(worker, model);
        weights->temporary = NULL;
    }
    remove_earlier_weights(saving);
    return size_with_weights(stream);
}

uint64_t onnx_save(Worker *worker, const Model *model, const char *path, regraft_weights weights)
{
    Saving saving = {worker, model, path, output_target(worker, path)};
    bool is_auto = weights == REGRAFT_WEIGHTS_AUTO;
    if (weights == REGRAFT_WEIGHTS_EXTERNAL || (is_auto && model->external_data))
        return save_apart(&saving, is_auto);
    Stream *stream = encoded(worker, model, NULL);
    if (is_auto && !fits_protobuf(stream))
        return save_apart(&saving, false);
    survey_names(&saving);
    output_commit(worker, written(&saving, checked(stream), saving.target));
    remove_earlier_weights(&saving);
    return stream_size(stream);
}
