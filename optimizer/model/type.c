#include "optimizer/model/type.h"

#include "optimizer/model/interned.h"

const Type type_unknown = {.rank = UNKNOWN_RANK, .length = UNKNOWN_LENGTH};

static size_t dim_count(const Type *type)
{
    return type->rank > 0 ? (size_t)type->rank : 0;
}

static size_t item_count(const Type *type)
{
    return type->length > 0 ? (size_t)type->length : 0;
}

/* Word for word, so unknown ones too. */
static bool same_dims(const Dim *a, const Dim *b, size_t count)
{
    for (size_t index = 0; index < count; index++)
        if (a[index].number != b[index].number || a[index].terms != b[index].terms)
            return false;
    return true;
}

static bool matches(const void *key, Entry entry)
{
    const Type *a = key, *b = entry_pointer(entry);
    return a->kind == b->kind && a->dtype == b->dtype && a->rank == b->rank &&
           a->element_count == b->element_count && a->item == b->item && a->length == b->length &&
           same_dims(a->dims, b->dims, dim_count(a)) &&
           same_dims(a->elements, b->elements, a->element_count) &&
           (a->length <= 0 || memcmp(a->items, b->items, item_count(a) * sizeof(Type *)) == 0);
}

static bool all_known(const Dim *dims, size_t count)
{
    for (size_t index = 0; index < count; index++)
        if (!dim_is_known(dims[index]))
            return false;
    return true;
}

static uint64_t content_hash(const Type *type)
{
    uint64_t hash = hash_stir(hash_stir(type->kind, (uint64_t)type->dtype), (uint64_t)type->rank);
    for (size_t axis = 0; axis < dim_count(type); axis++)
        hash = hash_stir(hash, dim_hash(type->dims[axis]).low);
    for (size_t index = 0; index < type->element_count; index++)
        hash = hash_stir(hash, dim_hash(type->elements[index]).low);
    for (size_t index = 0; index < item_count(type); index++)
        hash = hash_stir(hash, type->items[index]->hash);
    return hash_stir(hash, type->item ? type->item->hash : 0);
}

static const void *build(Worker *worker, const void *key)
{
    Type *type = lasting_copy(worker, key, 1, sizeof(Type));
    type->items = lasting_copy(worker, type->items, item_count(type), sizeof(Type *));
    if (type->elements) /* its dims are then those of another type */
        type->elements = lasting_copy(worker, type->elements, type->element_count, sizeof(Dim));
    else
        type->dims = lasting_copy(worker, type->dims, dim_count(type), sizeof(Dim));
    type->hash = (uint32_t)content_hash(type);
    type->has_unknown_dim = !all_known(type->dims, dim_count(type));
    type->is_symbolic = type->elements && all_known(type->elements, type->element_count);
    return type;
}

static uint64_t stir_dims(uint64_t hash, const Dim *dims, size_t count)
{
    for (size_t index = 0; index < count; index++)
        hash =
            hash_stir(hash_stir(hash, (uint64_t)dims[index].number), (uintptr_t)dims[index].terms);
    return hash;
}

/* The types of small constants are not in the table: their constants are. */
static const Type *intern(Worker *worker, const Type *key)
{
    uint64_t hash = hash_stir(hash_stir(key->kind, (uint64_t)key->dtype << 8), (uint64_t)key->rank);
    hash = stir_dims(stir_dims(hash, key->dims, dim_count(key)), key->elements, key->element_count);
    hash = hash_stir(hash, (uintptr_t)key->item);
    for (size_t index = 0; index < item_count(key); index++)
        hash = hash_stir(hash, (uintptr_t)key->items[index]);
    return table_intern(worker, job_table(worker, INTERNED_TYPES), hash, matches, key, build);
}

const Type *type_tensor(Worker *worker, Dtype dtype, int32_t rank, const Dim *dims)
{
    Dim checked[MAX_RANK];
    if (rank < 0 || rank > MAX_RANK)
        rank = UNKNOWN_RANK;
    for (int32_t axis = 0; axis < rank; axis++) {
        bool valid = dims && dim_is_known(dims[axis]) &&
                     (!dim_is_number(dims[axis]) || dims[axis].number >= 0);
        checked[axis] = valid ? dims[axis] : DIM_UNKNOWN;
    }
    return intern(worker, &(Type){dtype, rank, UNKNOWN_LENGTH, TYPE_TENSOR, .dims = checked});
}

const Type *type_of_tensor(Worker *worker, const Tensor *tensor)
{
    Dim dims[MAX_RANK];
    for (uint32_t axis = 0; axis < tensor->rank; axis++)
        dims[axis] = dim_of(tensor->dims[axis]);
    return type_tensor(worker, tensor->dtype, (int32_t)tensor->rank, dims);
}

static bool can_have_elements(Dtype dtype)
{
    return dtype == DTYPE_BOOL || (dtype_is_integer(dtype) && dtype != DTYPE_UINT64);
}

const Type *type_of_constant(Worker *worker, const Constant *constant)
{
    const Tensor *tensor = &constant->tensor;
    const Type *plain = type_of_tensor(worker, tensor);
    if (!tensor_is_small(tensor))
        return plain;
    Type *type = lasting_copy(worker, plain, 1, sizeof(Type));
    type->constant = constant;
    size_t count = tensor_count(tensor);
    if (can_have_elements(tensor->dtype) && count <= SMALL_ELEMENTS) {
        Dim *elements = NEW(worker, Dim, count);
        for (size_t index = 0; index < count; index++)
            elements[index] = dim_of(tensor_int_at(tensor, index));
        type->elements = elements;
        type->element_count = (uint8_t)count;
        type->is_symbolic = true;
    }
    return type;
}

/* Fills `dims` and gives the bytes, if the type is a static tensor's. */
static bool static_layout(const Type *type, int64_t dims[MAX_RANK], size_t *size)
{
    if (type->rank < 0)
        return false;
    for (int32_t axis = 0; axis < type->rank; axis++) {
        if (!dim_is_number(type->dims[axis]))
            return false;
        dims[axis] = type->dims[axis].number;
    }
    return tensor_size_for(type->dtype, (Ints){dims, (uint32_t)type->rank}, size);
}

bool type_size(const Type *type, size_t *size)
{
    int64_t dims[MAX_RANK];
    return static_layout(type, dims, size);
}

const Type *type_with_elements(Worker *worker, const Type *type, const Dim *elements)
{
    int64_t dims[MAX_RANK], data[SMALL_ELEMENTS];
    size_t size;
    if (!can_have_elements(type->dtype) || !static_layout(type, dims, &size) ||
        size / dtype_size(type->dtype) > SMALL_ELEMENTS)
        return type_plain(worker, type);

    uint32_t count = (uint32_t)(size / dtype_size(type->dtype)), numbers = 0, known = 0;
    for (uint32_t index = 0; index < count; index++) {
        element_set_int(type->dtype, data, index, elements[index].number);
        numbers += dim_is_number(elements[index]);
        known += dim_is_known(elements[index]);
    }
    if (numbers == count)
        return constant_copy(worker, &(Tensor){type->dtype, (uint32_t)type->rank, dims, data, size})
            ->type;
    if (known == 0)
        return type_plain(worker, type);
    return intern(worker, &(Type){type->dtype, type->rank, UNKNOWN_LENGTH, TYPE_TENSOR,
                                  (uint8_t)count, .dims = type->dims, .elements = elements});
}

const Type *type_with_dtype(Worker *worker, const Type *type, Dtype dtype)
{
    if (type->kind == TYPE_TENSOR && type->dtype == dtype && !type->elements && !type->constant)
        return type;
    return type_tensor(worker, dtype, type->rank, type->dims);
}

const Type *type_container(Worker *worker, TypeKind kind, const Type *item, int32_t length,
                           const Type *const *items)
{
    if (kind == TYPE_TUPLE)
        item = NULL;
    else if (!item) {
        item = length > 0 ? items[0] : &type_unknown;
        for (int32_t index = 1; index < length; index++)
            item = type_either(worker, item, items[index]);
    }
    if (length < 0 || (kind == TYPE_SEQUENCE && length > LONGEST_SEQUENCE))
        length = UNKNOWN_LENGTH;
    /* Containers of containers could nest as deep as a graph is long. */
    if (item && item->item && item->item->item)
        return &type_unknown;
    return intern(
        worker,
        &(Type){
            .kind = kind, .rank = UNKNOWN_RANK, .item = item, .length = length, .items = items});
}

/* A change to a tensor's type, given a second type and a number to use as it likes. */
typedef const Type *(*Change)(Worker *worker, const Type *type, const Type *other, uint32_t depth);

/* The container with `change` applied to its items. `other` is a container of the same kind. */
static const Type *change_items(Worker *worker, const Type *type, const Type *other, uint32_t depth,
                                Change change)
{
    ScratchMark mark = scratch_mark(worker);
    const Type **items = SCRATCH(worker, const Type *, item_count(type));
    for (size_t index = 0; index < item_count(type); index++) {
        const Type *partner = other->length == type->length ? other->items[index] : other->item;
        items[index] = change(worker, type->items[index], partner ? partner : &type_unknown, depth);
    }
    const Type *item = type->item ? change(worker, type->item, other->item, depth) : NULL;
    const Type *changed = type_container(worker, type->kind, item, type->length, items);
    scratch_reset(worker, mark);
    return changed;
}

static bool is_container(const Type *type)
{
    return type->kind != TYPE_UNKNOWN && type->kind != TYPE_TENSOR;
}

static const Type *plain(Worker *worker, const Type *type, const Type *other, uint32_t depth)
{
    (void)other;
    if (is_container(type))
        return change_items(worker, type, type, depth, plain);
    return type->kind == TYPE_TENSOR ? type_with_dtype(worker, type, type->dtype) : type;
}

const Type *type_plain(Worker *worker, const Type *type)
{
    return plain(worker, type, type, 0);
}

Dim type_count(Worker *worker, const Type *type)
{
    Dim count = type->rank < 0 ? DIM_UNKNOWN : dim_of(1);
    for (int32_t axis = 0; axis < type->rank; axis++)
        count = dim_mul(worker, count, type->dims[axis]);
    return count;
}

bool type_same_shape(const Type *a, const Type *b)
{
    return a->rank >= 0 && a->rank == b->rank && !a->has_unknown_dim &&
           same_dims(a->dims, b->dims, dim_count(a));
}

static void keep_common(Dim *common, const Dim *a, const Dim *b, size_t count)
{
    for (size_t index = 0; index < count; index++)
        common[index] = dim_equal(a[index], b[index]) ? a[index] : DIM_UNKNOWN;
}

static const Type *either(Worker *worker, const Type *a, const Type *b, uint32_t depth)
{
    if (a == b)
        return a;
    if (a->kind != b->kind || (a->kind == TYPE_TUPLE && a->length != b->length))
        return &type_unknown;
    if (is_container(a) && a->length != b->length)
        return type_container(worker, a->kind, type_either(worker, a->item, b->item),
                              UNKNOWN_LENGTH, NULL);
    if (is_container(a))
        return change_items(worker, a, b, depth, either);

    Dtype dtype = a->dtype == b->dtype ? a->dtype : DTYPE_UNKNOWN;
    if (a->rank != b->rank)
        return type_tensor(worker, dtype, UNKNOWN_RANK, NULL);
    Dim dims[MAX_RANK], elements[SMALL_ELEMENTS];
    keep_common(dims, a->dims, b->dims, dim_count(a));
    const Type *common = type_tensor(worker, dtype, a->rank, dims);
    if (!a->elements || !b->elements || !type_same_shape(a, b))
        return common;
    keep_common(elements, a->elements, b->elements, a->element_count);
    return type_with_elements(worker, common, elements);
}

const Type *type_either(Worker *worker, const Type *a, const Type *b)
{
    return either(worker, a, b, 0);
}

/* How much an account of a dim is worth. A number is no better than an expression of the inputs'
 * names: the node that showed them to be equal is gone, and a second run would not know. */
static int worth(Dim dim)
{
    return !dim_is_known(dim) ? 0 : dim_minted_depth(dim) < 0 ? 2 : 1;
}

static const Type *refined(Worker *worker, const Type *fresh, const Type *earlier, uint32_t depth)
{
    if (fresh->kind == TYPE_UNKNOWN)
        return type_plain(worker, earlier);
    if (fresh == earlier || fresh->kind != earlier->kind || fresh->constant || fresh->elements)
        return fresh;
    if (is_container(fresh))
        return change_items(worker, fresh, earlier, depth, refined);

    Dtype dtype = fresh->dtype != DTYPE_UNKNOWN ? fresh->dtype : earlier->dtype;
    if (fresh->rank != earlier->rank)
        return type_with_dtype(worker, fresh->rank < 0 ? earlier : fresh, dtype);
    Dim dims[MAX_RANK];
    for (int32_t axis = 0; axis < fresh->rank; axis++)
        dims[axis] = worth(earlier->dims[axis]) > worth(fresh->dims[axis]) ? earlier->dims[axis]
                                                                           : fresh->dims[axis];
    return type_tensor(worker, dtype, fresh->rank, dims);
}

const Type *type_refined(Worker *worker, const Type *fresh, const Type *earlier)
{
    return fresh == earlier ? fresh : refined(worker, fresh, earlier, 0);
}

bool type_conflicts(const Type *a, const Type *b)
{
    if (a == b || a->kind == TYPE_UNKNOWN || b->kind == TYPE_UNKNOWN)
        return false;
    if (a->kind != b->kind || (a->length >= 0 && b->length >= 0 && a->length != b->length) ||
        (a->dtype != DTYPE_UNKNOWN && b->dtype != DTYPE_UNKNOWN && a->dtype != b->dtype))
        return true;
    for (int32_t index = 0; index < a->length && index < b->length; index++)
        if (type_conflicts(a->items[index], b->items[index]))
            return true;
    if (a->rank < 0 || b->rank < 0)
        return false;
    if (a->rank != b->rank)
        return true;
    for (int32_t axis = 0; axis < a->rank; axis++) {
        Dim of_a = a->dims[axis], of_b = b->dims[axis];
        if (of_a.terms == of_b.terms && of_a.number != of_b.number && dim_is_known(of_a))
            return true;
    }
    return false;
}

static void keep_outer(Dim *outer, const Dim *dims, size_t count, uint32_t depth)
{
    for (size_t index = 0; index < count; index++)
        outer[index] = dim_minted_depth(dims[index]) > (int32_t)depth ? DIM_UNKNOWN : dims[index];
}

static const Type *outside(Worker *worker, const Type *type, const Type *other, uint32_t depth)
{
    (void)other;
    if (is_container(type))
        return change_items(worker, type, type, depth, outside);
    if (type->kind != TYPE_TENSOR || type->constant)
        return type;
    Dim dims[MAX_RANK], elements[SMALL_ELEMENTS];
    keep_outer(dims, type->dims, dim_count(type), depth);
    keep_outer(elements, type->elements, type->element_count, depth);
    const Type *seen = type_tensor(worker, type->dtype, type->rank, dims);
    return type->elements ? type_with_elements(worker, seen, elements) : seen;
}

const Type *type_outside(Worker *worker, const Type *type, uint32_t depth)
{
    return outside(worker, type, type, depth);
}
