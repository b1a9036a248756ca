/* Loads, optimizes and saves a model while one of the library's calls to the system goes wrong.
 *
 *     faults FAULT NUMBER IN OUT [named]
 *
 * FAULT strikes at call NUMBER, counted from 0: `fail` fails that call, `full` fails every write
 * from then on, `kill` kills the process, and `cancel` cancels at that report of progress. `trace`
 * prints the calls. `named` mimics a file system without nameless files. The linker's --wrap routes
 * the calls here. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "regraft.h"

enum { SAVED, FAILED, SAVED_BEFORE_THE_FAULT, LEAKED };

static const char *fault;
static long strike_at = LONG_MAX;
static bool only_named_files;
static atomic_long calls;
static atomic_long held; /* allocations, mappings and descriptors */

static bool fault_is(const char *name)
{
    return strcmp(fault, name) == 0;
}

static void trace(const char *call)
{
    if (fault_is("trace"))
        puts(call);
}

/* Counts a call, and says whether it must fail, with `cause`. */
static bool strikes(int cause)
{
    if (fault_is("cancel") || (fault_is("full") && cause != ENOSPC))
        return false;
    long call = calls++;
    if (call < strike_at || (call > strike_at && !fault_is("full")))
        return false;
    if (fault_is("kill"))
        (void)raise(SIGKILL);
    errno = cause;
    return true;
}

static bool progress(void *user, const char *phase, uint64_t done, uint64_t total)
{
    (void)user, (void)phase, (void)done, (void)total;
    return !fault_is("cancel") || calls++ < strike_at;
}

/* Defines the wrapper of a call that returns `failure` if it fails, and else changes what is held
 * by `change`. */
#define WRAP(type, name, parameters, arguments, cause, failure, change)                            \
    type __real_##name parameters;                                                                 \
    type __wrap_##name parameters;                                                                 \
    type __wrap_##name parameters                                                                  \
    {                                                                                              \
        trace(#name);                                                                              \
        type result = strikes(cause) ? (failure) : __real_##name arguments;                        \
        held += result != (failure) ? (change) : 0;                                                \
        return result;                                                                             \
    }

/* clang-format off */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
WRAP(void *, malloc, (size_t size), (size), ENOMEM, NULL, 1)
WRAP(void *, calloc, (size_t count, size_t size), (count, size), ENOMEM, NULL, 1)
WRAP(void *, aligned_alloc, (size_t unit, size_t size), (unit, size), ENOMEM, NULL, 1)
WRAP(void *, mmap64, (void *at, size_t size, int access, int flags, int file, off_t offset),
     (at, size, access, flags, file, offset), ENOMEM, MAP_FAILED, 1)
WRAP(ssize_t, read, (int file, void *into, size_t size), (file, into, size), EIO, -1, 0)
WRAP(int, fallocate64, (int file, int mode, off_t offset, off_t size),
     (file, mode, offset, size), ENOSPC, -1, 0)
WRAP(ssize_t, pwrite64, (int file, const void *bytes, size_t size, off_t offset),
     (file, bytes, size > 100000 ? 100000 : size, offset), ENOSPC, -1, 0)
WRAP(ssize_t, pread64, (int file, void *into, size_t size, off_t offset),
     (file, into, size, offset), EIO, -1, 0)
WRAP(int, linkat, (int folder, const char *from, int to_folder, const char *to, int flags),
     (folder, from, to_folder, to, flags), ENOSPC, -1, 0)
WRAP(int, rename, (const char *from, const char *to), (from, to), ENOSPC, -1, 0)
WRAP(int, fsync, (int file), (file), EIO, -1, 0)
/* NOLINTEND(bugprone-macro-parentheses) */
/* clang-format on */

int __real_open64(const char *path, int flags, ...);
int __wrap_open64(const char *path, int flags, ...);
int __wrap_open64(const char *path, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    int mode = flags & O_WRONLY ? va_arg(arguments, int) : 0;
    va_end(arguments);
    if (strikes(EMFILE) || (only_named_files && (flags & O_TMPFILE) == O_TMPFILE))
        return -1;
    int file = __real_open64(path, flags, mode);
    held += file >= 0;
    return file;
}

/* A close that fails has still closed the file. */
int __real_close(int file);
int __wrap_close(int file);
int __wrap_close(int file)
{
    held--;
    int result = __real_close(file);
    return strikes(EIO) ? -1 : result;
}

int __real_unlink(const char *path);
int __wrap_unlink(const char *path);
int __wrap_unlink(const char *path)
{
    trace("unlink");
    return __real_unlink(path);
}

void __real_free(void *memory);
void __wrap_free(void *memory);
void __wrap_free(void *memory)
{
    held -= memory != NULL;
    __real_free(memory);
}

int __real_munmap(void *at, size_t size);
int __wrap_munmap(void *at, size_t size);
int __wrap_munmap(void *at, size_t size)
{
    held--;
    return __real_munmap(at, size);
}

/* The library keeps the built-in rules from their first use on, which is no leak. */
static void use_builtin_rules(const char *path)
{
    regraft_model *model;
    if (regraft_model_load(&model, path, NULL, NULL) == REGRAFT_OK)
        regraft_optimize(NULL, model, NULL, &(regraft_runtime){.threads = 1}, NULL);
    regraft_model_free(model);
    held = calls = 0;
}

int main(int count, char **arguments)
{
    fault = arguments[1];
    use_builtin_rules(arguments[3]);
    strike_at = strtol(arguments[2], NULL, 10);
    only_named_files = count > 5;

    regraft_runtime runtime = {.threads = 1, .progress = progress};
    regraft_error error;
    regraft_model *model;
    regraft_status status = regraft_model_load(&model, arguments[3], &runtime, &error);
    if (status == REGRAFT_OK)
        status = regraft_optimize(NULL, model, NULL, &runtime, &error);
    if (status == REGRAFT_OK)
        status = regraft_model_save(model, arguments[4], REGRAFT_WEIGHTS_AUTO, &runtime, &error);
    regraft_model_free(model);

    if (held != 0)
        return LEAKED;
    if (status == REGRAFT_OK)
        return calls > strike_at ? SAVED : SAVED_BEFORE_THE_FAULT;
    puts(error.message);
    return FAILED;
}
