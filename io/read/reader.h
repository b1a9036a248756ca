/* What the readers of both binary formats share. */
#ifndef REGRAFT_IO_READ_READER_H
#define REGRAFT_IO_READ_READER_H

#include "io/read/runs.h"
#include "optimizer/model/model.h"
#include "parallel/table.h"

/* The bytes of a model, and where they came from. */
typedef struct Source {
    Str bytes;
    const MappedFile *mapped; /* NULL unless the bytes are a mapped file */
    const char *path;         /* NULL for bytes from memory */
    const char *folder;       /* where external data lies, or NULL */
    const Str *spans;         /* weights in the caller's memory */
    size_t span_count;
} Source;

typedef struct CachedRecord CachedRecord;

/* What all threads share while they read one model. */
typedef struct Input {
    Source source;
    CachedRecord **caches; /* for each thread: the records that it read lately, by their encoding */
    size_t cache_size;
    Table *weight_files; /* by location */
    _Atomic(const SourceFile *) weight_sources;
    atomic_uint weight_file_count;
    atomic_bool has_unknown; /* some record has unknown fields */
} Input;

/* One thread's view. `at` and `end` bound the bytes that it has yet to read. */
typedef struct Reader {
    Worker *worker;
    Input *input;
    const char *at, *end;
    uint32_t graph_depth, type_depth;
} Reader;

/* Reads one record into zeroed memory. */
typedef void (*Decode)(Reader *reader, void *record);

Reader reader_open(Worker *worker, const Source *source);

/* A reader of `bytes` alone. */
static inline Reader reader_within(const Reader *reader, Str bytes)
{
    Reader inner = *reader;
    inner.at = bytes.at;
    inner.end = bytes.size ? bytes.at + bytes.size : bytes.at;
    return inner;
}

/* A list of `count` records, of `size` bytes each. */
typedef struct Records {
    void *at;
    size_t count, size;
} Records;

/* Allocates the list, or fails if it is past the limit. */
Records records_new(Reader *reader, size_t count, size_t size);

/* Calls `next` for each record in parallel, with a reader that starts at the record's run. */
void reader_decode_runs(Reader *reader, Runs runs, Records records,
                        void (*next)(Reader *reader, void *record, const void *context),
                        const void *context);

/* The op or type that `spelling` encodes: mostly one record for those that are spelled alike.
 * `decode` gets a reader of just those bytes. An op starts as `head`, if that is not NULL. */
const OpRecord *reader_shared_op(Reader *reader, const OpRecord *head, Str spelling, Decode decode);
const TypeRecord *reader_shared_type(Reader *reader, Str spelling, Decode decode);

/* Steps one level deeper into graphs or types. */
void reader_descend(Reader *reader, uint32_t *depth);

/* A lasting copy, or NULL if `extras` is empty. */
const Extras *reader_keep_extras(Reader *reader, const Extras *extras);

void reader_check_rank(Reader *reader, size_t rank);

/* The bytes that the tensor's dtype and dims call for. Fails if they make no sense. */
size_t reader_tensor_size(Reader *reader, const TensorRecord *record);

/* The mapped file that the bytes at `at` lie in, or NULL. */
const MappedFile *reader_file_of(const Reader *reader, const void *at);

/* Checks the tensor's size against its dims, and notes the file that its data lies in. */
void reader_finish_tensor(Reader *reader, TensorRecord *record);

/* Fails unless the attribute has as many items as its kind calls for. */
void reader_check_attribute(Reader *reader, const Attribute *attribute);

#endif
