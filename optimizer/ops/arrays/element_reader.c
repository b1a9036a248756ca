#include "optimizer/ops/arrays/element_reader.h"

#include <assert.h>

#include "optimizer/ops/arrays/convert.h"
#include "parallel/regions.h"

enum { WINDOW = 128 << 10 };

ElementReader element_reader_new(Worker *worker, const Tensor *tensor)
{
    ElementReader reader = {worker, *tensor};
    const Deferred *deferred = tensor->deferred;
    if (!deferred && !tensor->file) {
        reader.next = tensor->data;
        reader.left = tensor_count(tensor);
        return reader;
    }
    reader.step = deferred ? region_count(WINDOW, deferred->band) * deferred->band : WINDOW;
    reader.window =
        scratch_unzeroed(worker, reader.step < tensor->size ? reader.step : tensor->size);
    return reader;
}

static void refill(ElementReader *reader)
{
    const Tensor *tensor = &reader->tensor;
    assert(reader->step > 0 && reader->done < tensor->size);
    size_t size =
        tensor->size - reader->done < reader->step ? tensor->size - reader->done : reader->step;
    ScratchMark mark = scratch_mark(reader->worker);
    if (tensor->deferred)
        tensor->deferred->compute(reader->worker, tensor->deferred, reader->done, size,
                                  reader->window);
    else
        tensor_read(tensor, reader->done, size, reader->window);
    scratch_reset(reader->worker, mark);
    reader->done += size;
    reader->next = reader->window;
    reader->left = size / dtype_size(tensor->dtype);
}

void elements_read(ElementReader *reader, size_t count, double *numbers)
{
    for (size_t taken; count > 0; count -= taken, numbers += taken) {
        if (reader->left == 0)
            refill(reader);
        taken = count < reader->left ? count : reader->left;
        doubles_load(reader->tensor.dtype, reader->next, taken, numbers);
        reader->next += taken * dtype_size(reader->tensor.dtype);
        reader->left -= taken;
    }
}
