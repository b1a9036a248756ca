/* The options that say where an ONNX output keeps its weights. */
#include "cli/settings.h"

const Option weights_options[] = {
    {"external-data", NULL, "Write ONNX weights to a file of their own"},
    {"no-external-data", NULL,
     "Write ONNX weights into the model (default: as the input has them)"},
    {0},
};

regraft_weights chosen_weights(Call *call)
{
    bool external = option_given(call, "external-data");
    if (!option_given(call, "no-external-data"))
        return external ? REGRAFT_WEIGHTS_EXTERNAL : REGRAFT_WEIGHTS_AUTO;
    if (external)
        stop(call, "--external-data and --no-external-data contradict each other");
    return REGRAFT_WEIGHTS_INLINE;
}
