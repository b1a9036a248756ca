/* Starts the check's Python program.
 *
 * The command carries that program, so any Python with onnx and onnxruntime will do, and the two
 * are always of one release. The program runs this command in turn, to convert and to optimize. */
#include "cli/python.h"

#include <assert.h>
#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CHILD_DONE = 0, CHILD_ERROR = 2, CHILD_DIFFERENT = 3, CHILD_TOO_OLD = 4 };
enum { FIXED_WORDS = 10 };

static const char *own_path(Call *call)
{
    const char *path =
        strchr(program_invocation_name, '/') ? program_invocation_name : "/proc/self/exe";
    char resolved[PATH_MAX];
    return realpath(path, resolved) ? formatted(call, "%s", resolved) : program_invocation_name;
}

/* pip installs the command beside the interpreter of its environment. */
static const char *interpreter(Call *call)
{
    const char *chosen = getenv("REGRAFT_PYTHON");
    if (chosen)
        return chosen;
    char command[PATH_MAX];
    snprintf(command, sizeof command, "%s", own_path(call));
    const char *beside = formatted(call, "%s/python3", dirname(command));
    return *beside == '/' && access(beside, X_OK) == 0 ? beside : "python3";
}

void add_word(PythonTask *task, const char *word)
{
    assert(task->count < task->capacity);
    task->words[task->count++] = word;
}

PythonTask python_task(Call *call, const char *name, size_t more)
{
    size_t capacity = FIXED_WORDS + (size_t)call->given_count + more;
    PythonTask task = {call, name, allocate(call, capacity + 1, sizeof *task.words), 0, capacity};
    add_word(&task, interpreter(call));
    add_word(&task, NULL); /* for the program */
    add_word(&task, formatted(call, "--program=%s", own_path(call)));
    if (call->quiet)
        add_word(&task, "--quiet");
    return task;
}

void add_given(PythonTask *task, const Option *options, const char *prefix)
{
    Call *call = task->call;
    for (const Given *given = call->given; given < call->given + call->given_count; given++)
        for (const Option *option = options; option->name; option++)
            if (strcmp(option->name, given->name) == 0)
                add_word(task, option->value
                                   ? formatted(call, "%s%s=%s", prefix, given->name, given->value)
                                   : formatted(call, "%s%s", prefix, given->name));
}

__attribute__((format(printf, 3, 4))) static regraft_status
failed(regraft_error *error, regraft_status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    return error->status = status;
}

/* Returns an errno, or 0 and the status of waitpid. */
static int run_child(PythonTask *task, int *status)
{
    int program = memfd_create("regraft", 0);
    if (program < 0)
        return errno;
    task->words[1] = formatted(task->call, "/proc/self/fd/%d", program);
    pid_t child;
    int failure = EIO;
    if (write(program, python_program, python_program_size) == (ssize_t)python_program_size)
        failure = posix_spawnp(&child, task->words[0], NULL, NULL, (char **)task->words, environ);
    close(program);
    while (!failure && waitpid(child, status, 0) < 0 && errno == EINTR)
        kill(child, SIGTERM); /* a background job ignores SIGINT */
    return failure;
}

regraft_status run_python(PythonTask *task, const char *first, const char *second,
                          regraft_error *error)
{
    static const char remedy[] = "set REGRAFT_PYTHON to a Python, 3.11 or newer, in which "
                                 "'pip install onnx onnxruntime' has been run";
    const char *python = task->words[0];
    add_word(task, "--");
    add_word(task, task->name);
    add_word(task, first);
    add_word(task, second);
    clear_progress(task->call);
    int status = 0, failure = run_child(task, &status);

    if (pending_signal())
        return failed(error, REGRAFT_ERROR_CANCELLED, "cancelled");
    if (failure)
        return failed(error, REGRAFT_ERROR_ARGUMENT, "cannot start Python as '%s': %s; %s", python,
                      strerror(failure), remedy);
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL)
        return failed(error, REGRAFT_ERROR_MEMORY,
                      "Python was killed, as the system does when memory runs out; free some "
                      "memory, or give the inputs smaller sizes");
    if (WIFSIGNALED(status))
        return failed(error, REGRAFT_ERROR_ARGUMENT, "Python crashed while it ran the models: %s",
                      strsignal(WTERMSIG(status)));
    switch (WEXITSTATUS(status)) {
    case CHILD_DONE:
        return REGRAFT_OK;
    case CHILD_DIFFERENT:
        return failed(error, REGRAFT_DIFFERENT, "the check failed, so nothing was written");
    case CHILD_ERROR:
        return failed(error, REGRAFT_ERROR_ARGUMENT, "the %s could not be made",
                      strcmp(task->name, "bench") == 0 ? "measurement" : "check");
    case CHILD_TOO_OLD:
        return failed(error, REGRAFT_ERROR_ARGUMENT, "'%s' is too old; %s", python, remedy);
    default:
        return failed(error, REGRAFT_ERROR_ARGUMENT,
                      "Python, started as '%s', ended with status %d", python, WEXITSTATUS(status));
    }
}
