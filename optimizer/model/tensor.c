#include "optimizer/model/tensor.h"

#include <unistd.h>

#include "parallel/linux.h"

enum { WORTH_A_READ = 16 << 10, WORTH_RELEASING = 128 << 10 };

bool tensor_size_for(Dtype dtype, Ints dims, size_t *size)
{
    uint64_t bits = dtype == DTYPE_STRING ? sizeof(Str) * 8 : dtype_facts(dtype)->bits;
    bool empty = false;
    if (bits == 0)
        return false;
    for (uint32_t axis = 0; axis < dims.count; axis++) {
        int64_t dim = dims.at[axis];
        empty |= dim == 0;
        if (dim < 0 || (dim > 0 && __builtin_mul_overflow(bits, (uint64_t)dim, &bits)))
            return false;
    }
    *size = empty ? 0 : bits / 8 + (bits % 8 != 0);
    return true;
}

size_t tensor_count(const Tensor *tensor)
{
    size_t count = 1;
    for (uint32_t axis = 0; axis < tensor->rank; axis++)
        count *= (size_t)tensor->dims[axis];
    return count;
}

/* An element's bits, zero-extended. Like the files, this takes the machine to be little-endian. */
static uint64_t bits_at(const Tensor *tensor, size_t index)
{
    _Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "tensors are read in place");
    size_t size = dtype_size(tensor->dtype);
    uint64_t bits = 0;
    if (size == sizeof bits)
        memcpy(&bits, (const char *)tensor->data + index * sizeof bits, sizeof bits);
    else
        memcpy(&bits, (const char *)tensor->data + index * size, size);
    return bits;
}

int64_t tensor_int_at(const Tensor *tensor, size_t index)
{
    const DtypeFacts *facts = dtype_facts(tensor->dtype);
    uint64_t bits = bits_at(tensor, index);
    if (facts->class_ == CLASS_BOOL)
        return bits != 0;
    uint64_t sign = facts->class_ == CLASS_SIGNED ? (uint64_t)1 << (facts->bits - 1) : 0;
    return (int64_t)((bits ^ sign) - sign);
}

typedef union Element {
    uint64_t bits;
    double as_double;
    float as_float;
} Element;

double tensor_double_at(const Tensor *tensor, size_t index)
{
    if (tensor->dtype == DTYPE_FLOAT) {
        float number;
        memcpy(&number, (const char *)tensor->data + index * sizeof number, sizeof number);
        return number;
    }
    Element element = {bits_at(tensor, index)};
    switch (tensor->dtype) {
    case DTYPE_DOUBLE:
        return element.as_double;
    case DTYPE_FLOAT16:
        return float_from_half((uint16_t)element.bits);
    case DTYPE_BFLOAT16:
        return float_from_bfloat((uint16_t)element.bits);
    case DTYPE_UINT64:
        return (double)element.bits;
    default:
        return (double)tensor_int_at(tensor, index);
    }
}

static void store(Dtype dtype, void *data, size_t index, Element element)
{
    memcpy((char *)data + index * dtype_size(dtype), &element, dtype_size(dtype));
}

void element_set_double(Dtype dtype, void *data, size_t index, double number)
{
    Element element = {0};
    switch (dtype) {
    case DTYPE_FLOAT:
        element.as_float = (float)number;
        break;
    case DTYPE_DOUBLE:
        element.as_double = number;
        break;
    case DTYPE_FLOAT16:
        element.bits = half_from_float((float)number);
        break;
    case DTYPE_BFLOAT16:
        element.bits = bfloat_from_float((float)number);
        break;
    case DTYPE_BOOL:
        element.bits = number != 0;
        break;
    default:
        element.bits = number < 0 ? (uint64_t)(int64_t)number : (uint64_t)number;
    }
    store(dtype, data, index, element);
}

void element_set_int(Dtype dtype, void *data, size_t index, int64_t number)
{
    if (dtype == DTYPE_FLOAT) /* rounds once, where a detour through double would round twice */
        store(dtype, data, index, (Element){.as_float = (float)number});
    else if (dtype_is_integer(dtype))
        store(dtype, data, index, (Element){(uint64_t)number});
    else
        element_set_double(dtype, data, index, (double)number);
}

/* A read costs less than to map the pages and to unmap them again. */
void tensor_read(const Tensor *tensor, size_t offset, size_t size, void *into)
{
    Tensor part = tensor_part(tensor, offset, size);
    if (part.file && part.file->descriptor >= 0 && tensor->size >= WORTH_A_READ &&
        pread(part.file->descriptor, into, size, (off_t)tensor_file_offset(&part)) == (ssize_t)size)
        return;
    memcpy(into, part.data, size);
    tensor_release(size < WORTH_RELEASING ? tensor : &part);
}

Tensor tensor_copied(Worker *worker, const Tensor *tensor, size_t offset, size_t size)
{
    char *data = scratch_unzeroed(worker, size);
    tensor_read(tensor, offset, size, data);
    return (Tensor){tensor->dtype, tensor->rank, tensor->dims, data, size};
}

Tensor tensor_run(Worker *worker, const Tensor *tensor, size_t offset, size_t size)
{
    const Deferred *deferred = tensor->deferred;
    if (!deferred)
        return tensor_copied(worker, tensor, offset, size);
    size_t begin = offset - offset % deferred->band;
    size_t end = (offset + size + deferred->band - 1) / deferred->band * deferred->band;
    size_t length = (end < tensor->size ? end : tensor->size) - begin;
    char *data = scratch_unzeroed(worker, length);
    ScratchMark mark = scratch_mark(worker);
    deferred->compute(worker, deferred, begin, length, data);
    scratch_reset(worker, mark);
    return (Tensor){tensor->dtype, tensor->rank, tensor->dims, data + (offset - begin), size};
}

Tensor tensor_loaded(Worker *worker, const Tensor *tensor)
{
    if (!tensor->deferred)
        return (uintptr_t)tensor->data % 8 == 0 ? *tensor
                                                : tensor_copied(worker, tensor, 0, tensor->size);
    Tensor loaded = tensor_run(worker, tensor, 0, tensor->size);
    tensor_release(tensor);
    return loaded;
}

bool tensor_equal(const Tensor *a, const Tensor *b)
{
    if (a->dtype != b->dtype || a->size != b->size || !ints_equal(tensor_dims(a), tensor_dims(b)))
        return false;
    if (a->dtype != DTYPE_STRING)
        return a->size == 0 || a->data == b->data || memcmp(a->data, b->data, a->size) == 0;
    for (size_t index = 0; index < a->size / sizeof(Str); index++)
        if (!str_equal(((const Str *)a->data)[index], ((const Str *)b->data)[index]))
            return false;
    return true;
}

/* A fault may map a whole huge page of the file, and so bring back what lies just before. */
static void drop_pages(const Tensor *tensor, size_t after)
{
    size_t lead = tensor_file_offset(tensor) % HUGE_PAGE;
    if (!tensor->file->stays)
        linux_drop_pages((char *)tensor->data - lead, lead + tensor->size + after);
}

void tensor_release(const Tensor *tensor)
{
    if (tensor->deferred)
        tensor->deferred->release(tensor->deferred);
    else if (tensor->file && tensor->size >= WORTH_RELEASING)
        drop_pages(tensor, 0);
}

void tensor_release_near(const Tensor *tensor)
{
    size_t end = tensor_file_offset(tensor) + tensor->size;
    size_t to_boundary = -end % HUGE_PAGE, to_end = tensor->file->size - end;
    drop_pages(tensor, to_boundary < to_end ? to_boundary : to_end);
}
