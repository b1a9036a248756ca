#include "optimizer/ops/nn/flow.h"

#include "optimizer/ops/convert.h"
#include "parallel/regions.h"

enum { WINDOW = 128 << 10 };

Flow flow_start(Worker *worker, const Tensor *tensor)
{
    Flow flow = {worker, *tensor};
    const Recipe *recipe = tensor->recipe;
    if (!recipe && !tensor->file) {
        flow.next = tensor->data;
        flow.left = tensor_count(tensor);
        return flow;
    }
    if (recipe && recipe->load)
        flow.tensor.recipe = recipe->load(worker, recipe);
    flow.step = recipe ? region_count(WINDOW, recipe->band) * recipe->band : WINDOW;
    flow.window = scratch_unzeroed(worker, flow.step < tensor->size ? flow.step : tensor->size);
    return flow;
}

static void refill(Flow *flow)
{
    const Tensor *tensor = &flow->tensor;
    size_t size = tensor->size - flow->done < flow->step ? tensor->size - flow->done : flow->step;
    ScratchMark mark = scratch_mark(flow->worker);
    if (tensor->recipe)
        tensor->recipe->compute(flow->worker, tensor->recipe, flow->done, size, flow->window);
    else
        tensor_read(tensor, flow->done, size, flow->window);
    scratch_reset(flow->worker, mark);
    flow->done += size;
    flow->next = flow->window;
    flow->left = size / dtype_size(tensor->dtype);
}

void flow_take(Flow *flow, size_t count, double *numbers)
{
    for (size_t taken; count > 0; count -= taken, numbers += taken) {
        if (flow->left == 0)
            refill(flow);
        taken = count < flow->left ? count : flow->left;
        doubles_load(flow->tensor.dtype, flow->next, taken, numbers);
        flow->next += taken * dtype_size(flow->tensor.dtype);
        flow->left -= taken;
    }
}
