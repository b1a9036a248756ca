#include "io/read/reader.h"

#include <assert.h>

#include "parallel/hash.h"
#include "parallel/regions.h"

/* Longer spellings seldom repeat, and hashing them would read weights. */
enum { LONGEST_SHARED = 512 };

Reader reader_open(Worker *worker, const Source *source)
{
    Input *input = NEW(worker, Input, 1);
    input->source = *source;
    input->caches = NEW(worker, CachedRecord *, worker->job->threads);
    input->cache_size = source->bytes.size < (64 << 10)  ? 64
                        : source->bytes.size < (8 << 20) ? 512
                                                         : 4096;
    input->weight_files = table_new(worker, 4);
    return (Reader){worker, input, source->bytes.at, source->bytes.at + source->bytes.size};
}

Records records_new(Reader *reader, size_t count, size_t size)
{
    if (count > MAX_NODES)
        fail(reader->worker, REGRAFT_ERROR_LIMIT, "a list of %zu items is past the limit of %d",
             count, MAX_NODES);
    return (Records){count ? lasting_new(reader->worker, count, size) : NULL, count, size};
}

typedef struct Decoding {
    const Reader *reader;
    Runs runs;
    Records records;
    void (*next)(Reader *reader, void *record, const void *context);
    const void *context;
} Decoding;

static void decode_runs(Worker *worker, void *context, Region region)
{
    const Decoding *decoding = context;
    const Run *runs = decoding->runs.at;
    Records records = decoding->records;
    Reader reader = *decoding->reader;
    reader.worker = worker;
    reader.at = runs[region.begin].at;
    size_t end = region.end < decoding->runs.count ? runs[region.end].first : records.count;
    for (size_t index = runs[region.begin].first; index < end; index++)
        decoding->next(&reader, (char *)records.at + index * records.size, decoding->context);
}

void reader_decode_runs(Reader *reader, Runs runs, Records records,
                        void (*next)(Reader *reader, void *record, const void *context),
                        const void *context)
{
    assert(runs.count > 0 && runs.at[0].first == 0);

    /* Threads that first touch one huge page at the same time would each clear a copy of it. */
    size_t runs_at_once = 1 + runs.count / 32 / reader->worker->job->threads;
    for_each_region(reader->worker, runs.count, runs_at_once, decode_runs,
                    &(Decoding){reader, runs, records, next, context});
}

struct CachedRecord {
    uint64_t hash;
    Str bytes;
    Decode decode;
    const void *record; /* while it is looked for: the head of an op, or NULL */
};

static bool str_same(Str a, Str b)
{
    return !a.at == !b.at && str_equal(a, b);
}

static bool spelled_alike(const CachedRecord *wanted, const CachedRecord *known)
{
    if (wanted->hash != known->hash || wanted->decode != known->decode ||
        !str_equal(wanted->bytes, known->bytes))
        return false;
    const OpRecord *head = wanted->record, *op = known->record;
    return !head || (str_same(head->type, op->type) && str_same(head->domain, op->domain) &&
                     str_same(head->overload, op->overload));
}

static uint64_t str_hash(Str string, uint64_t seed)
{
    return string.size ? hash_bytes64(string.at, string.size, seed) : seed;
}

/* The slot of this thread's cache in which the spelling would be. A table of all spellings would
 * outgrow the processor's cache where few of them repeat. */
static CachedRecord *slot_for(const Reader *reader, CachedRecord *spelling)
{
    const OpRecord *head = spelling->record;
    uint64_t seed =
        head ? str_hash(head->type, str_hash(head->domain, str_hash(head->overload, 0))) : 0;
    spelling->hash = str_hash(spelling->bytes, seed);
    CachedRecord **known = &reader->input->caches[reader->worker->index];
    size_t count = reader->input->cache_size;
    if (!*known)
        *known = NEW(reader->worker, CachedRecord, count);
    return *known + (spelling->hash & (count - 1));
}

static const void *shared_record(Reader *reader, CachedRecord spelling, size_t size,
                                 bool (*may_share)(const void *record))
{
    CachedRecord *slot = spelling.bytes.size <= LONGEST_SHARED ? slot_for(reader, &spelling) : NULL;
    if (slot && spelled_alike(&spelling, slot))
        return slot->record;
    Reader inner = reader_within(reader, spelling.bytes);
    void *record = spelling.record ? lasting_copy(reader->worker, spelling.record, 1, size)
                                   : lasting_new(reader->worker, 1, size);
    spelling.decode(&inner, record);
    spelling.record = record;
    if (slot && (!may_share || may_share(record)))
        *slot = spelling;
    return record;
}

/* The same names mean other values in another scope, so bodies are never shared. */
static bool has_no_graphs(const void *record)
{
    const OpRecord *op = record;
    for (uint32_t index = 0; index < op->attribute_count; index++)
        if (attribute_holds_graphs(&op->attributes[index]))
            return false;
    return true;
}

const OpRecord *reader_shared_op(Reader *reader, const OpRecord *head, Str spelling, Decode decode)
{
    return shared_record(reader, (CachedRecord){0, spelling, decode, head}, sizeof(OpRecord),
                         has_no_graphs);
}

const TypeRecord *reader_shared_type(Reader *reader, Str spelling, Decode decode)
{
    return shared_record(reader, (CachedRecord){0, spelling, decode}, sizeof(TypeRecord), NULL);
}

void reader_descend(Reader *reader, uint32_t *depth)
{
    if (++*depth > MAX_NESTING)
        fail(reader->worker, REGRAFT_ERROR_LIMIT, "%s are nested deeper than the limit of %d",
             depth == &reader->graph_depth ? "graphs" : "types", MAX_NESTING);
}

const Extras *reader_keep_extras(Reader *reader, const Extras *extras)
{
    if (extras->unknown.size > 0)
        reader->input->has_unknown = true;
    else if (!extras->doc.at && extras->metadata_count == 0 && !extras->omitted)
        return NULL;
    return lasting_copy(reader->worker, extras, 1, sizeof *extras);
}

void reader_check_rank(Reader *reader, size_t rank)
{
    if (rank > MAX_RANK)
        fail(reader->worker, REGRAFT_ERROR_LIMIT, "a shape of rank %zu is past the limit of %d",
             rank, MAX_RANK);
}

size_t reader_tensor_size(Reader *reader, const TensorRecord *record)
{
    const Tensor *tensor = &record->tensor;
    size_t size;
    if (!tensor_size_for(record->opaque ? DTYPE_UINT8 : tensor->dtype, tensor_dims(tensor), &size))
        fail(reader->worker, REGRAFT_ERROR_FORMAT, "tensor '%s' has a negative or oversized dim",
             str_shown(reader->worker, record->name));
    return size;
}

const MappedFile *reader_file_of(const Reader *reader, const void *at)
{
    const MappedFile *mapped = reader->input->source.mapped;
    return mapped && (uintptr_t)at - (uintptr_t)mapped->at < mapped->size ? mapped : NULL;
}

void reader_finish_tensor(Reader *reader, TensorRecord *record)
{
    Tensor *tensor = &record->tensor;
    size_t needed = reader_tensor_size(reader, record);
    size_t unit = tensor->dtype == DTYPE_STRING ? sizeof(Str) : 1;
    if (!record->opaque && tensor->size != needed)
        fail(reader->worker, REGRAFT_ERROR_FORMAT,
             "tensor '%s' holds %zu %s, but its type and shape call for %zu",
             str_shown(reader->worker, record->name), tensor->size / unit,
             unit == 1 ? "bytes" : "strings", needed / unit);
    record->embedded = !record->external;
    if (!tensor->data && !tensor->deferred)
        tensor->data = NEW(reader->worker, char, 0);
    if (!tensor->file)
        tensor->file = reader_file_of(reader, tensor->data);
}

void reader_check_attribute(Reader *reader, const Attribute *attribute)
{
    bool valueless = attribute->reference.size > 0 || attribute->kind == ATTRIBUTE_UNDEFINED;
    if (valueless
            ? attribute->count > 0
            : attribute->count != 1 && attribute_item_kind(attribute->kind) == attribute->kind)
        fail(reader->worker, REGRAFT_ERROR_FORMAT, "attribute '%s' %s",
             str_shown(reader->worker, attribute->name),
             valueless ? "can have no value" : "lacks its value");
}
