/* regraft check, and --check: compares what two models compute.
 *
 * That takes ONNX Runtime, so the work is the Python package's, in a child process. */
#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/settings.h"

enum { CHILD_SAME = 0, CHILD_ERROR = 2, CHILD_DIFFERENT = 3, FIXED_WORDS = 8 };

const Option check_options[] = {
    {"check-input", "NAME:DATA", "An input's dims (1,3,224,224) or .npy file (repeatable)"},
    {"check-runs", "N", "Compare N times, at changing sizes of the dynamic dims (default: 2)"},
    {"check-rtol", "X", "Relative tolerance (default: 1e-4; 1e-2 for float16)"},
    {"check-atol", "X", "Absolute tolerance (default: 1e-5; 1e-3 for float16)"},
    {"check-fill", "KIND", "Fill inputs with: random (default), ones, zeros or arange"},
    {"custom-lib", "FILE", "A library of custom ops for ONNX Runtime"},
    {0},
};

static bool is_check_option(const char *name)
{
    for (const Option *option = check_options; option->name; option++)
        if (strcmp(option->name, name) == 0)
            return true;
    return false;
}

/* pip installs the command beside the interpreter that has the package. */
static const char *interpreter(Call *call)
{
    const char *chosen = getenv("REGRAFT_PYTHON");
    if (chosen)
        return chosen;
    char command[PATH_MAX];
    if (!realpath(strchr(program_invocation_name, '/') ? program_invocation_name : "/proc/self/exe",
                  command))
        return "python3";
    const char *beside = formatted(call, "%s/python3", dirname(command));
    return access(beside, X_OK) == 0 ? beside : "python3";
}

static char **child_words(Call *call, const char *original, const char *optimized)
{
    const char **words = allocate(call, FIXED_WORDS + (size_t)call->given_count, sizeof *words);
    const char **next = words;
    *next++ = interpreter(call);
    *next++ = "-m";
    *next++ = "regraft._check_command";
    for (const Given *given = call->given; given < call->given + call->given_count; given++)
        if (is_check_option(given->name))
            *next++ = formatted(call, "--%s=%s", given->name, given->value);
    if (call->quiet)
        *next++ = "--quiet";
    *next++ = "--";
    *next++ = original;
    *next = optimized;
    return (char **)words;
}

/* The child's exit status, or -1. */
static int run_child(char **words)
{
    pid_t child;
    setenv("PYTHONSAFEPATH", "1", 1); /* import nothing from the current folder */
    if (posix_spawnp(&child, words[0], NULL, NULL, words, environ) != 0)
        return -1;
    int status = 0;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR)
        kill(child, SIGINT);
    return WIFEXITED(status) ? WEXITSTATUS(status) : CHILD_ERROR;
}

static regraft_status check_in_python(void *user, const char *original, const char *optimized,
                                      regraft_error *error)
{
    clear_progress(user);
    int status = run_child(child_words(user, original, optimized));
    if (status == CHILD_SAME)
        return REGRAFT_OK;
    if (pending_signal())
        *error = (regraft_error){REGRAFT_ERROR_CANCELLED, "cancelled"};
    else if (status == CHILD_DIFFERENT)
        *error = (regraft_error){REGRAFT_DIFFERENT, "the check failed, so nothing was written"};
    else if (status == CHILD_ERROR)
        *error = (regraft_error){REGRAFT_ERROR_ARGUMENT, "the check could not be made"};
    else
        *error =
            (regraft_error){REGRAFT_ERROR_ARGUMENT,
                            "the check needs Regraft's Python package: pip install '.[check]'"};
    return error->status;
}

regraft_saving chosen_saving(Call *call)
{
    bool wanted = option_given(call, "check");
    for (int index = 0; index < call->given_count; index++)
        wanted |= is_check_option(call->given[index].name);
    return (regraft_saving){chosen_weights(call), wanted ? check_in_python : NULL, call};
}

static int run(Call *call)
{
    regraft_status status =
        check_in_python(call, call->operands[0], call->operands[1], &call->error);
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
    .details = "Prints the worst error of each output of B. Needs the Python package.",
    .examples = "regraft check model.onnx smaller.onnx\n"
                "regraft check a.onnx b.onnx --check-input image:photo.npy --check-rtol 1e-3\n",
    .options = {check_options},
    .run = run,
};
