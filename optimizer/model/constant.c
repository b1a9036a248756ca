/* Interning tensors. Each is read at most twice, however many of them look alike: once to compare
 * it with the holder of its sample's key, and once to hash it if it differs from that one. */
#include "optimizer/model/constant.h"

#include "optimizer/model/interned.h"
#include "optimizer/model/type.h"
#include "parallel/regions.h"

enum {
    SAMPLED_ABOVE = 4096, /* bytes */
    SAMPLES = 4,
    SAMPLE_SIZE = 64,
    PIECE_SIZE = 4 << 20, /* a large tensor is read and released in such pieces */
};

static Hash header_hash(const Tensor *tensor)
{
    return hash_join_number(hash_bytes(tensor->dims, tensor->rank * sizeof *tensor->dims),
                            (uint64_t)tensor->dtype);
}

typedef struct Hashing {
    const Tensor *tensor;
    Hash *pieces;
} Hashing;

static void hash_piece(Worker *worker, void *context, Region region)
{
    (void)worker;
    const Hashing *hashing = context;
    Tensor piece = tensor_part(hashing->tensor, region.begin, region.end - region.begin);
    hashing->pieces[region.index] = hash_bytes(piece.data, piece.size);
    tensor_release(&piece);
}

Hash tensor_hash(Worker *worker, const Tensor *tensor)
{
    Hash hash = header_hash(tensor);
    ScratchMark mark = scratch_mark(worker);
    Tensor loaded = tensor->deferred ? tensor_loaded(worker, tensor) : *tensor;
    if (loaded.dtype == DTYPE_STRING) {
        const Str *strings = loaded.data;
        for (size_t index = 0; index < loaded.size / sizeof(Str); index++)
            hash = hash_join(hash, hash_bytes(strings[index].at, strings[index].size));
    } else if (loaded.size <= SAMPLED_ABOVE) {
        hash = hash_join(hash, hash_bytes(loaded.data, loaded.size));
    } else {
        size_t count = region_count(loaded.size, PIECE_SIZE);
        Hashing hashing = {&loaded, SCRATCH(worker, Hash, count)};
        for_each_region(worker, loaded.size, PIECE_SIZE, hash_piece, &hashing);
        hash = hash_join(hash, hash_bytes(hashing.pieces, count * sizeof(Hash)));
    }
    scratch_reset(worker, mark);
    return hash;
}

static Hash sample_hash(const Tensor *tensor)
{
    char samples[SAMPLES][SAMPLE_SIZE];
    size_t stride = (tensor->size - SAMPLE_SIZE) / (SAMPLES - 1);
    for (size_t index = 0; index < SAMPLES; index++)
        tensor_read(tensor, index * stride, SAMPLE_SIZE, samples[index]);
    return hash_join(hash_bytes(samples, sizeof samples), header_hash(tensor));
}

bool tensor_same(const Tensor *a, const Tensor *b)
{
    if (a->size <= SAMPLED_ABOVE || a->dtype == DTYPE_STRING)
        return tensor_equal(a, b);
    bool same =
        a->dtype == b->dtype && a->size == b->size && ints_equal(tensor_dims(a), tensor_dims(b));
    for (size_t begin = 0; same && a->data != b->data && begin < a->size; begin += PIECE_SIZE) {
        size_t size = a->size - begin < PIECE_SIZE ? a->size - begin : PIECE_SIZE;
        Tensor of_a = tensor_part(a, begin, size), of_b = tensor_part(b, begin, size);
        same = tensor_equal(&of_a, &of_b);
        tensor_release(&of_a);
        tensor_release(&of_b);
    }
    return same;
}

typedef struct Key {
    const Tensor *tensor;
    Hash hash;
    bool temporary;
} Key;

static bool has_hash(const void *key, Entry entry)
{
    const Constant *constant = entry_pointer(entry);
    return hash_equal(((const Key *)key)->hash, constant->hash);
}

static bool has_value(const void *key, Entry entry)
{
    const Constant *constant = entry_pointer(entry);
    return has_hash(key, entry) && tensor_same(((const Key *)key)->tensor, &constant->tensor);
}

static bool varies(const Tensor *tensor)
{
    enum { GLIMPSE = 8 };
    size_t size = dtype_size(tensor->dtype);
    if (!dtype_is_float(tensor->dtype))
        return false;
    if (tensor->deferred)
        return true;
    if (tensor->size <= GLIMPSE * size)
        return false;
    char first[(GLIMPSE + 1) * sizeof(double)];
    tensor_read(tensor, 0, (GLIMPSE + 1) * size, first);
    return memcmp(first, first + size, GLIMPSE * size) != 0;
}

static const Constant *constant_new(Worker *worker, Tensor tensor, Hash hash)
{
    Constant *constant = NEW(worker, Constant, 1);
    constant->tensor = tensor;
    constant->hash = hash;
    constant->varies = varies(&tensor);
    constant->type = type_of_constant(worker, constant);
    return constant;
}

static const void *build(Worker *worker, const void *context)
{
    const Key *key = context;
    Tensor tensor = *key->tensor;
    if (key->temporary)
        tensor.dims = lasting_copy(worker, tensor.dims, tensor.rank, sizeof *tensor.dims);
    if (key->temporary || tensor_is_small(&tensor)) {
        tensor.data = lasting_copy(worker, tensor.data, tensor.size, 1);
        tensor.file = NULL;
    }
    if (key->temporary && tensor.dtype == DTYPE_STRING) {
        Str *strings = (Str *)tensor.data;
        for (size_t index = 0; index < tensor.size / sizeof(Str); index++)
            strings[index].at = lasting_copy(worker, strings[index].at, strings[index].size, 1);
    }
    return constant_new(worker, tensor, key->hash);
}

static const Constant *intern(Worker *worker, const Tensor *tensor, bool temporary)
{
    Table *table = job_table(worker, INTERNED_CONSTANTS);
    Key key = {.tensor = tensor, .temporary = temporary};
    if (tensor->size > SAMPLED_ABOVE && tensor->dtype != DTYPE_STRING) {
        key.hash = sample_hash(tensor);
        const Constant *holder = table_intern(worker, table, key.hash.low, has_hash, &key, build);
        if (tensor_same(&holder->tensor, tensor))
            return holder;
    }
    key.hash = tensor_hash(worker, tensor);
    return table_intern(worker, table, key.hash.low, has_value, &key, build);
}

const Constant *constant_borrow(Worker *worker, const Tensor *tensor)
{
    if (tensor->deferred) /* from an earlier job: its address is all that identifies it */
        return constant_deferred(
            worker, tensor, hash_join_number(header_hash(tensor), (uintptr_t)tensor->deferred));
    return intern(worker, tensor, false);
}

const Constant *constant_copy(Worker *worker, const Tensor *tensor)
{
    return intern(worker, tensor, true);
}

const Constant *constant_deferred(Worker *worker, const Tensor *tensor, Hash hash)
{
    Tensor copy = *tensor;
    copy.dims = lasting_copy(worker, copy.dims, copy.rank, sizeof *copy.dims);
    return constant_new(worker, copy, hash);
}

const Constant *constant_computed(Worker *worker, const Constant *constant)
{
    if (!constant->tensor.deferred)
        return constant;
    ScratchMark mark = scratch_mark(worker);
    Tensor loaded = tensor_loaded(worker, &constant->tensor);
    constant = constant_copy(worker, &loaded);
    scratch_reset(worker, mark);
    return constant;
}

Hash constant_hash(Worker *worker, const Constant *constant)
{
    const Tensor *tensor = &constant->tensor;
    return tensor->size <= SAMPLED_ABOVE && !tensor->deferred ? constant->hash
                                                              : tensor_hash(worker, tensor);
}

const Constant *constant_of_ints(Worker *worker, Ints ints)
{
    int64_t count = ints.count;
    return constant_copy(worker,
                         &(Tensor){DTYPE_INT64, 1, &count, ints.at, ints.count * sizeof *ints.at});
}

static const Constant *scalar(Worker *worker, Dtype dtype, uint64_t bits)
{
    return constant_copy(worker, &(Tensor){dtype, 0, NULL, &bits, dtype_size(dtype)});
}

const Constant *constant_of_int(Worker *worker, Dtype dtype, int64_t number)
{
    uint64_t bits = 0;
    element_set_int(dtype, &bits, 0, number);
    return scalar(worker, dtype, bits);
}

const Constant *constant_of_double(Worker *worker, Dtype dtype, double number)
{
    uint64_t bits = 0;
    element_set_double(dtype, &bits, 0, number);
    return scalar(worker, dtype, bits);
}

bool tensor_is_small(const Tensor *tensor)
{
    enum { LONGEST_LIST = 1024 }; /* of sizes or indices, such as those of a wide Split */
    bool is_list = tensor->dtype == DTYPE_INT64 && tensor->rank == 1;
    return !tensor->deferred && tensor->dtype > DTYPE_UNKNOWN && tensor->dtype < DTYPE_COUNT &&
           tensor_count(tensor) <= (is_list ? LONGEST_LIST : SMALL_ELEMENTS);
}
