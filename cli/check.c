/* regraft check, and --check: compares what two models compute. */
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cli/python.h"
#include "cli/settings.h"

const Option check_options[] = {
    {"check-dim", "NAME=SIZE", "The size of a dynamic dim in the check (repeatable)"},
    {"check-input", "NAME:DATA", "An input's dims or .npy file; or a .npz file alone (repeatable)"},
    {"check-runs", "N", "Compare N times, at changing sizes and scales (default: 4)"},
    {"check-rtol", "X", "Relative tolerance (default: by the narrowest float; 1e-4 for float32)"},
    {"check-atol", "X", "Absolute tolerance (default: by the narrowest float; 1e-5 for float32)"},
    {"check-fill", "KIND", "Fill inputs with: random (default), ones, zeros or arange"},
    {"custom-lib", "FILE", "A library of custom ops for ONNX Runtime"},
    {0},
};

/* The check of each optimization of one call. */
typedef struct Checking {
    Call *call;
    regraft_strings spared; /* by the survey of the model in hand */
} Checking;

/* With the optimizer's options, so that the child can optimize again to find a rule at fault. */
static PythonTask optimizer_task(const Checking *checking, const char *name)
{
    Call *call = checking->call;
    PythonTask task = python_task(call, name, checking->spared.count + 1);
    add_given(&task, check_options, "--");
    add_given(&task, optimizer_options, "--option=");
    for (size_t index = 0; index < checking->spared.count; index++)
        add_word(&task, formatted(call, "--option=keep-float=%s", checking->spared.at[index]));
    return task;
}

/* The file holds names that each end in a zero byte. */
static regraft_strings read_names(Call *call, int file)
{
    size_t size = (size_t)lseek(file, 0, SEEK_END), count = 0;
    char *text = allocate(call, size + 1, 1);
    if (pread(file, text, size, 0) != (ssize_t)size)
        stop(call, "cannot read the answer of the check");
    const char **names = allocate(call, size + 1, sizeof *names);
    for (const char *name = text; name < text + size; name += strlen(name) + 1)
        names[count++] = name;
    return (regraft_strings){names, count};
}

static regraft_status survey(void *user, const char *original, regraft_strings *keep_float,
                             regraft_error *error)
{
    Checking *checking = user;
    Call *call = checking->call;
    int answer = memfd_create("answer", 0);
    if (answer < 0)
        stop(call, "cannot make a file for the answer of the check");
    checking->spared = (regraft_strings){0};
    PythonTask task = optimizer_task(checking, "survey");
    add_word(&task, formatted(call, "--answer=%d", answer));
    regraft_status status = run_python(&task, original, NULL, error);
    *keep_float = checking->spared = read_names(call, answer);
    close(answer);
    return status;
}

static regraft_status check(void *user, const char *original, const char *optimized,
                            regraft_error *error)
{
    Call *call = ((Checking *)user)->call;
    if (option_given(call, "out") && !call->quiet) { /* a batch: say whose results follow */
        clear_progress(call);
        printf("%s:\n", shown(call, original));
        fflush(stdout);
    }
    PythonTask task = optimizer_task(user, "check");
    add_word(&task, "--optimized");
    return run_python(&task, original, optimized, error);
}

regraft_saving chosen_saving(Call *call)
{
    regraft_saving saving = {chosen_weights(call)};
    bool wanted = option_given(call, "check");
    for (const Option *option = check_options; option->name; option++)
        wanted |= option_given(call, option->name);
    if (!wanted)
        return saving;
    Checking *checking = allocate(call, 1, sizeof *checking);
    checking->call = call;
    saving.check = check;
    saving.check_user = checking;
    saving.survey = option_given(call, "dtype") ? survey : NULL;
    return saving;
}

static int run(Call *call)
{
    PythonTask task = python_task(call, "check", 0);
    add_given(&task, check_options, "--");
    regraft_status status = run_python(&task, call->operands[0], call->operands[1], &call->error);
    if (status == REGRAFT_DIFFERENT)
        return EXIT_NO;
    require(call, status);
    return EXIT_DONE;
}

const Command check_command = {
    .name = "check",
    .operands = "A B",
    .least_operands = 2,
    .most_operands = 2,
    .summary = "Compare what two models compute, in ONNX Runtime",
    .details = "Prints the error of each output of B, and the first value that differs.\n"
               "Needs Python with onnx and onnxruntime.",
    .examples = "regraft check model.onnx smaller.onnx\n"
                "regraft check a.onnx b.onnx --check-dim past=5\n"
                "regraft check a.onnx b.onnx --check-input image:photo.npy --check-rtol 1e-3\n",
    .options = {check_options},
    .run = run,
};
