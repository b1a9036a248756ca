/* Tensors, types and declared values in their native form. */
#include "io/msgpack/native.h"
#include "io/msgpack/pack.h"
#include "io/onnx/schema.h"
#include "parallel/regions.h"

enum { ALIGNMENT = 64, PART_SIZE = 1 << 30 };

static void pack_dtype(Stream *stream, Dtype dtype)
{
    if (dtype > DTYPE_UNKNOWN && dtype < DTYPE_COUNT)
        pack_key(stream, dtype_facts(dtype)->name);
    else
        msgpack_pack_int(PACKER(stream), dtype);
}

/* All of the tensor if one bin holds it. */
static size_t part_size(Worker *worker, const Tensor *tensor)
{
    if (tensor->size <= UINT32_MAX)
        return tensor->size;
    size_t band = tensor->deferred ? tensor->deferred->band : 1;
    if (band > UINT32_MAX)
        fail(worker, REGRAFT_ERROR_LIMIT, "a computed tensor cannot be split into bins of 4 GiB");
    return region_count(PART_SIZE, band) * band;
}

/* What comes between the padding and the data. */
static void pack_data_head(Stream *stream, size_t size, size_t part)
{
    pack_key(stream, "data");
    if (part < size)
        msgpack_pack_array(PACKER(stream), region_count(size, part));
    msgpack_pack_bin(PACKER(stream), part);
}

static void add_padding(OpenMap *map, size_t size, size_t part)
{
    Stream *stream = map_key(map, "pad");
    Stream heads = {stream->worker, STREAM_MEASURING};
    msgpack_pack_bin(PACKER(&heads), 0);
    pack_data_head(&heads, size, part);
    size_t padding = -(stream_size(stream) + heads.used) % ALIGNMENT;
    msgpack_pack_bin(PACKER(stream), padding);
    stream_put_zeros(stream, padding);
}

static void add_data(OpenMap *map, const Tensor *tensor)
{
    Stream *stream = map->stream;
    size_t part = part_size(stream->worker, tensor);
    if (tensor->size >= LARGE_TENSOR && stream_claim_place(stream))
        add_padding(map, tensor->size, part);
    map->count++;
    pack_data_head(stream, tensor->size, part);
    stream_put_tensor(stream, tensor, 0, part);
    for (size_t done = part; done < tensor->size; done += part) {
        size_t size = tensor->size - done < part ? tensor->size - done : part;
        msgpack_pack_bin(PACKER(stream), size);
        stream_put_tensor(stream, tensor, done, size);
    }
}

void pack_tensor(Stream *stream, const void *record)
{
    const TensorRecord *stored = record;
    const Tensor *tensor = &stored->tensor;
    bool is_text = tensor->dtype == DTYPE_STRING;
    OpenMap map = map_open(stream);
    map_add_string(&map, "name", stored->name);
    pack_dtype(map_key(&map, "dtype"), tensor->dtype);
    pack_ints(map_key(&map, "shape"), tensor_dims(tensor));
    map_add_flag(&map, "typed", stored->typed && !is_text);
    map_add_flag(&map, "external", stored->external);
    map_add_flag(&map, "located", stored->located);
    map_add_flag(&map, "opaque", stored->opaque);
    if (is_text)
        pack_strings(map_key(&map, "strings"), tensor->data, tensor->size / sizeof(Str));
    else
        add_data(&map, tensor);
    map_close(&map, stored->extras);
}

void pack_sparse(Stream *stream, const void *record)
{
    const SparseRecord *sparse = record;
    OpenMap map = map_open(stream);
    if (!is_omitted(sparse->extras, SPARSE_VALUES))
        pack_tensor(map_key(&map, "values"), &sparse->values);
    if (!is_omitted(sparse->extras, SPARSE_INDICES))
        pack_tensor(map_key(&map, "indices"), &sparse->indices);
    pack_ints(map_key(&map, "shape"), sparse->dims);
    map_close(&map, sparse->extras);
}

static void pack_dim_size(Stream *stream, const DimRecord *dim)
{
    if (dim->has_value)
        msgpack_pack_int64(PACKER(stream), dim->value);
    else
        pack_string(stream, dim->name);
}

static void pack_dim(Stream *stream, const void *record)
{
    const DimRecord *dim = record;
    if (!dim->denotation.at && !dim->extras) {
        pack_dim_size(stream, dim);
        return;
    }
    OpenMap map = map_open(stream);
    pack_dim_size(map_key(&map, "size"), dim);
    map_add_string(&map, "denotation", dim->denotation);
    map_close(&map, dim->extras);
}

static void pack_shape(Stream *stream, const void *record)
{
    const TypeRecord *type = record;
    pack_list(stream, pack_dim, type->dims, type->rank, sizeof(DimRecord));
}

static void add_dtype_and_shape(OpenMap *map, const TypeRecord *type)
{
    if (type_fields(type->kind).dtype)
        pack_dtype(map_key(map, "dtype"), type->dtype);
    if (type_fields(type->kind).shape && type->has_shape)
        stream_put_shared(map_key(map, "shape"), pack_shape, type);
}

static void add_nested_extras(OpenMap *map, const char *key, const Extras *extras)
{
    if (!extras)
        return;
    OpenMap nested = map_open(map_key(map, key));
    map_close(&nested, extras);
}

void pack_type(Stream *stream, const void *record)
{
    const TypeRecord *type = record;
    OpenMap map = map_open(stream);
    pack_key(map_key(&map, "kind"), native_type_kind(type->kind));
    add_dtype_and_shape(&map, type);
    if (type_fields(type->kind).element && type->element)
        pack_type(map_key(&map, "element"), type->element);
    map_add_string(&map, "denotation", type->denotation);
    add_nested_extras(&map, "kind_extras", type->kind_extras);
    add_nested_extras(&map, "shape_extras", type->shape_extras);
    map_close(&map, type->extras);
}

static bool is_plain_tensor(const TypeRecord *type)
{
    return type->kind == DECLARED_TENSOR && !type->denotation.at && !type->extras &&
           !type->kind_extras && !type->shape_extras;
}

void pack_value(Stream *stream, const void *record)
{
    const ValueRecord *value = record;
    OpenMap map = map_open(stream);
    map_add_string(&map, "name", value->name);
    if (value->type && is_plain_tensor(value->type))
        add_dtype_and_shape(&map, value->type);
    else if (value->type)
        pack_type(map_key(&map, "type"), value->type);
    map_close(&map, value->extras);
}
