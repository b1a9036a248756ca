/* What a call holds, and the ways in which it ends. */
#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "cli/command.h"

struct Held {
    Held *earlier;
    void *resource;
    void (*release)(void *resource);
};

void *hold(Call *call, void *resource, void (*release)(void *resource))
{
    Held *held = resource ? malloc(sizeof *held) : NULL;
    if (!held)
        stop(call, "out of memory");
    *held = (Held){call->held, resource, release};
    call->held = held;
    return resource;
}

void *allocate(Call *call, size_t count, size_t size)
{
    return hold(call, calloc(count ? count : 1, size), free);
}

const char *formatted(Call *call, const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int size = vasprintf(&text, format, arguments);
    va_end(arguments);
    return hold(call, size < 0 ? NULL : text, free);
}

const char *shown(Call *call, const char *text)
{
    return hold(call, regraft_printable(text, strlen(text)), regraft_free);
}

/* Exit reclaims memory faster than freeing would, so only a leak check has it freed. */
static void release_held(Call *call)
{
#ifdef REGRAFT_ASAN
    for (Held *held; (held = call->held); free(held)) {
        call->held = held->earlier;
        held->release(held->resource);
    }
#else
    (void)call;
#endif
}

void finish(Call *call, int status)
{
    clear_progress(call);
    if (pending_signal())
        raise(pending_signal()); /* so that a shell loop around us ends too */
    errno = 0;
    if (fflush(stdout) != 0 || ferror(stdout)) {
        char message[128];
        snprintf(message, sizeof message, "cannot write to standard output%s%s", errno ? ": " : "",
                 errno ? strerror(errno) : "");
        print_message(call, RED, "error", message);
        status = EXIT_ERROR;
    }
    release_held(call);
    exit(status);
}

void stop(Call *call, const char *format, ...)
{
    char message[2 * sizeof call->error.message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    print_message(call, RED, "error", message);
    finish(call, EXIT_ERROR);
}

void require(Call *call, regraft_status status)
{
    clear_progress(call);
    if (status != REGRAFT_OK && ferror(stdout))
        finish(call, EXIT_ERROR); /* which names that cause */
    if (status != REGRAFT_OK)
        stop(call, "%s", call->error.message);
}

bool write_stdout(void *call, const char *text, size_t size)
{
    clear_progress(call);
    ((Call *)call)->bar.wanted = false; /* it would be drawn amid the text */
    return fwrite(text, 1, size, stdout) == size;
}
