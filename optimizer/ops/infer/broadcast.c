/* Broadcasting, as NumPy does it: shapes are aligned at their last axes, and a 1 repeats. */
#include "optimizer/ops/infer/broadcast.h"

#include "optimizer/ops/arrays/strided.h"

const Type *broadcast_types(Worker *worker, Dtype dtype, const Type *const *types, uint32_t count)
{
    Dim dims[MAX_RANK]; /* the result's are the last `rank` of them */
    int32_t rank = 0;
    for (uint32_t position = 0; position < count; position++) {
        const Type *type = types[position];
        if (!type)
            continue;
        if (type->rank == UNKNOWN_RANK)
            return type_tensor(worker, dtype, UNKNOWN_RANK, NULL);
        for (int32_t back = 1; back <= type->rank; back++) {
            Dim dim = type->dims[type->rank - back];
            Dim *joined = &dims[MAX_RANK - back];
            *joined = back > rank ? dim : dim_broadcast(worker, *joined, dim);
        }
        rank = type->rank > rank ? type->rank : rank;
    }
    return type_tensor(worker, dtype, rank, dims + MAX_RANK - rank);
}

bool broadcast_strides(Ints from, Ints to, int64_t *strides)
{
    if (from.count > to.count)
        return false;
    int64_t stride = 1;
    for (uint32_t back = 1; back <= to.count; back++) {
        int64_t dim = back <= from.count ? from.at[from.count - back] : 1;
        if (dim != 1 && dim != to.at[to.count - back])
            return false;
        strides[to.count - back] = dim == 1 ? 0 : stride;
        stride *= dim;
    }
    return true;
}

const void *broadcast_items(Worker *worker, const void *items, size_t size, Ints from, Ints to)
{
    int64_t strides[MAX_RANK];
    if (!items || !broadcast_strides(from, to, strides))
        return NULL;
    int64_t count = dims_product(to, 0, to.count);
    if (count == dims_product(from, 0, from.count))
        return items;
    void *repeated = scratch_new(worker, (size_t)count, size);
    strided_copy(size, to, repeated, NULL, items, strides);
    return repeated;
}
