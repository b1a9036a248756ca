/* Finds the weights that a model keeps in files of their own.
 *
 * A model from a stranger must not be able to pull other files into the output. So a weights file
 * is a regular file that, with all links resolved, lies in or below the model's folder or the
 * folder where the model file really is. The second is what a cache of links to blobs needs. */
#include <errno.h>

#include "io/disk/file.h"
#include "io/onnx/read.h"
#include "io/read/foreign.h"
#include "parallel/hash.h"

/* A model may have a file for each tensor, and a process has few descriptors. */
enum { MOST_KEPT_OPEN = 128 };

typedef struct WeightsFile {
    Str location;
    Input *input;
    const char *what; /* starts the messages about it */
    const File *file;
} WeightsFile;

static void check_location(Worker *worker, const WeightsFile *weights)
{
    Str location = weights->location;
    const char *fault = NULL;
    if (location.at[0] == '/')
        fault = "is an absolute path";
    else if (memchr(location.at, '\0', location.size))
        fault = "has a NUL in its name";
    else if (strstr(str_format(worker, "/%.*s/", (int)location.size, location.at).at, "/../"))
        fault = "has '..' in its path";
    if (fault)
        fail(worker, REGRAFT_ERROR_MODEL, "%s%s; it must lie in the model's folder", weights->what,
             fault);
    if (!weights->input->source.folder)
        fail(worker, REGRAFT_ERROR_ARGUMENT,
             "%scannot be found, since the model came from memory without a folder", weights->what);
}

static bool lies_within(const char *path, const char *folder)
{
    size_t size = folder ? strlen(folder) : 0;
    return size > 0 && strncmp(path, folder, size) == 0 && (size == 1 || path[size] == '/');
}

static const char *resolved_in(Worker *worker, const char *folder, Str location)
{
    return path_resolved(worker,
                         str_format(worker, "%s/%.*s", folder, (int)location.size, location.at).at);
}

static const char *find_file(Worker *worker, const WeightsFile *weights)
{
    const Source *source = &weights->input->source;
    const char *failure = str_format(worker, "%scannot be read", weights->what).at;
    const char *real_model = source->path ? path_resolved(worker, source->path) : NULL;
    const char *real_folder = real_model ? path_folder(worker, real_model) : NULL;
    const char *path = resolved_in(worker, source->folder, weights->location);
    if (!path && errno == ENOENT && real_folder)
        path = resolved_in(worker, real_folder, weights->location);
    if (!path && errno == ENOENT)
        fail(worker, REGRAFT_ERROR_IO, "%sis missing: no such file in the model's folder",
             weights->what);
    if (!path)
        fail_system(worker, failure);
    if (!lies_within(path, real_folder) &&
        !lies_within(path, path_resolved(worker, source->folder)))
        fail(worker, REGRAFT_ERROR_MODEL, "%sis a link that leads outside the model's folder",
             weights->what);
    return path;
}

static const void *open_weights(Worker *worker, const void *key)
{
    WeightsFile *weights = lasting_copy(worker, key, 1, sizeof *weights);
    Input *input = weights->input;
    weights->what =
        str_format(worker, "weights file '%s' ", str_shown(worker, weights->location)).at;
    check_location(worker, weights);
    bool keep_open = input->weight_file_count < MOST_KEPT_OPEN;
    File *file = file_open(worker, find_file(worker, weights), weights->what, keep_open);
    input->weight_file_count += file->mapped != NULL;
    file->identity.next = atomic_exchange(&input->weight_sources, &file->identity);
    weights->file = file;
    return weights;
}

static bool location_matches(const void *key, Entry entry)
{
    const WeightsFile *weights = entry_pointer(entry);
    return str_equal(((const WeightsFile *)key)->location, weights->location);
}

static _Noreturn void fail_tensor(Worker *worker, const TensorRecord *record, const char *fault)
{
    fail(worker, REGRAFT_ERROR_FORMAT, "external tensor '%s' %s", str_shown(worker, record->name),
         fault);
}

static size_t parse_size(Worker *worker, const TensorRecord *record, Str digits)
{
    size_t size = 0;
    for (size_t index = 0; index < digits.size; index++) {
        unsigned digit = (unsigned)digits.at[index] - '0';
        if (digit > 9 || size > SIZE_MAX / 40)
            fail_tensor(worker, record, "has an offset or length that is no valid size");
        size = size * 10 + digit;
    }
    return size;
}

static Str value_of(const Property *keys, uint32_t count, const char *key)
{
    Str value = {0};
    for (uint32_t index = 0; index < count; index++)
        if (str_is(keys[index].key, key))
            value = keys[index].value;
    return value;
}

static _Noreturn void fail_too_short(Worker *worker, const WeightsFile *weights,
                                     const TensorRecord *record, size_t needed)
{
    const char *kind = foreign_kind(weights->file->bytes);
    if (kind && !weights->file->mapped)
        fail(worker, REGRAFT_ERROR_FORMAT, "%sis %s", weights->what, kind);
    fail(worker, REGRAFT_ERROR_FORMAT,
         "%sis cut off (truncated): it has %zu bytes, and tensor '%s' needs %zu", weights->what,
         weights->file->bytes.size, str_shown(worker, record->name), needed);
}

bool external_span_load(Reader *reader, TensorRecord *record, const Property *keys, uint32_t count)
{
    const Source *source = &reader->input->source;
    Str location = value_of(keys, count, "location"), prefix = STR(SPAN_PREFIX);
    if (location.size <= prefix.size || memcmp(location.at, prefix.at, prefix.size) != 0)
        return false;
    size_t index = parse_size(reader->worker, record,
                              (Str){location.at + prefix.size, location.size - prefix.size});
    if (index >= source->span_count || record->tensor.dtype == DTYPE_STRING)
        fail_tensor(reader->worker, record, "names no span of memory that can hold it");
    record->tensor.data = source->spans[index].at;
    record->tensor.size = source->spans[index].size;
    return true;
}

void external_data_load(Reader *reader, TensorRecord *record, const Property *keys, uint32_t count)
{
    Worker *worker = reader->worker;
    WeightsFile key = {value_of(keys, count, "location"), reader->input};
    if (key.location.size == 0)
        fail_tensor(worker, record, "names no file");
    if (record->tensor.dtype == DTYPE_STRING)
        fail_tensor(worker, record, "holds strings, which cannot be external");
    uint64_t hash = hash_bytes64(key.location.at, key.location.size, 0);
    const WeightsFile *weights =
        table_intern(worker, key.input->weight_files, hash, location_matches, &key, open_weights);

    /* Some writers give a length of 0 for "not given". */
    Str bytes = weights->file->bytes;
    size_t offset = parse_size(worker, record, value_of(keys, count, "offset"));
    size_t size = parse_size(worker, record, value_of(keys, count, "length"));
    if (size == 0 && !record->opaque)
        size = reader_tensor_size(reader, record);
    else if (size == 0 && offset < bytes.size && reader_tensor_size(reader, record) > 0)
        size = bytes.size - offset;
    if (offset > bytes.size || size > bytes.size - offset)
        fail_too_short(worker, weights, record, offset + size);
    record->tensor.data = bytes.at + offset;
    record->tensor.size = size;
    record->tensor.file = weights->file->mapped;
}
