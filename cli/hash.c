/* regraft hash: prints structural hashes. */
#include "cli/command.h"

static regraft_status hash_file(Call *call, const char *path)
{
    regraft_model *model;
    char digest[33];
    regraft_status status = regraft_model_load(&model, path, &call->runtime, &call->error);
    if (status == REGRAFT_OK)
        status = regraft_hash(digest, model, &call->runtime, &call->error);
    regraft_model_free(model);
    clear_progress(call);
    if (status == REGRAFT_OK)
        printf("%s  %s\n", digest, shown(call, path));
    return status;
}

static int run(Call *call)
{
    int exit_status = EXIT_DONE;
    for (int index = 0; index < call->operand_count && !pending_signal(); index++) {
        if (hash_file(call, call->operands[index]) != REGRAFT_OK) {
            print_message(call, RED, "error", call->error.message);
            exit_status = EXIT_ERROR;
        }
    }
    return exit_status;
}

const Command hash_command = {
    .name = "hash",
    .operands = "FILE...",
    .least_operands = 1,
    .most_operands = ANY_NUMBER,
    .summary = "Print each model's structural hash",
    .details = "Equal models have equal hashes, in any format.",
    .examples = "regraft hash model.onnx model.msgpack\n"
                "regraft hash zoo/*.onnx | sort | uniq -w32 -D\n",
    .run = run,
};
