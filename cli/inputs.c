/* Loads the files that a command names. */
#include "cli/command.h"

static void free_model(void *model)
{
    regraft_model_free(model);
}

regraft_model *hold_model(Call *call, regraft_model *model)
{
    return hold(call, model, free_model);
}

regraft_model *load_model(Call *call, const char *path)
{
    regraft_model *model;
    require(call, regraft_model_load(&model, path, &call->runtime, &call->error));
    return hold_model(call, model);
}
