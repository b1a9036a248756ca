/* Optimizes a model through the C API.
 *
 *     cc optimize.c $(pkg-config --cflags --libs regraft) -o optimize
 *     ./optimize small.onnxtxt small.onnx
 */
#include <inttypes.h>
#include <stdio.h>

#include <regraft.h>

int main(int count, char **arguments)
{
    if (count != 3) {
        fprintf(stderr, "usage: %s IN OUT\n", arguments[0]);
        return 2;
    }
    regraft_options options = REGRAFT_OPTIONS_INIT;
    options.freeze_inputs = true;

    regraft_model *model;
    const regraft_report *report;
    regraft_error error;
    regraft_status status = regraft_model_load(&model, arguments[1], NULL, &error);
    if (status == REGRAFT_OK)
        status = regraft_optimize(&report, model, &options, NULL, &error);
    if (status == REGRAFT_OK)
        status = regraft_model_save(model, arguments[2], REGRAFT_WEIGHTS_AUTO, NULL, &error);

    if (status == REGRAFT_OK)
        printf("%" PRIu64 " nodes became %" PRIu64 "\n", report->nodes_before, report->nodes_after);
    else
        fprintf(stderr, "%s\n", error.message);
    regraft_model_free(model);
    return status == REGRAFT_OK ? 0 : 2;
}
