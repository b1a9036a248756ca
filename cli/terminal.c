/* Everything that depends on a person watching: colour, the progress bar, Ctrl-C, round figures. */
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "cli/command.h"

enum { BAR_WIDTH = 24 };
static const double FIRST_DRAW_DELAY = 0.25, DRAW_INTERVAL = 0.08;

/* A signal handler has no other way to speak. */
static atomic_int caught_signal;

static void catch_signal(int number)
{
    caught_signal = number;
}

int pending_signal(void)
{
    return caught_signal;
}

/* A second signal finds the default action, and ends the process at once. */
static void catch_unless_ignored(int number)
{
    struct sigaction catching = {.sa_handler = catch_signal, .sa_flags = SA_RESETHAND}, before;
    sigaction(number, NULL, &before);
    if (before.sa_handler != SIG_IGN)
        sigaction(number, &catching, NULL);
}

static bool is_capable_terminal(FILE *stream)
{
    const char *kind = getenv("TERM");
    return isatty(fileno(stream)) && !(kind && strcmp(kind, "dumb") == 0);
}

const char *style(FILE *stream, Style which)
{
    static const char *const codes[] = {[PLAIN] = "\033[0m",
                                        [BOLD] = "\033[1m",
                                        [RED] = "\033[1;31m",
                                        [GREEN] = "\033[32m",
                                        [YELLOW] = "\033[33m"};
    const char *no_colour = getenv("NO_COLOR");
    return (no_colour && *no_colour) || !is_capable_terminal(stream) ? "" : codes[which];
}

static double clock_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void draw_bar(const char *phase, uint64_t done, uint64_t total)
{
    if (total == 0) {
        fprintf(stderr, "\r%s...\033[K", phase);
        return;
    }
    double share = done < total ? (double)done / (double)total : 1;
    char bar[BAR_WIDTH + 1] = {0};
    memset(bar, '#', (size_t)(share * BAR_WIDTH));
    fprintf(stderr, "\r%-10s [%-*s] %3.0f%%\033[K", phase, BAR_WIDTH, bar, share * 100);
}

static bool on_progress(void *user, const char *phase, uint64_t done, uint64_t total)
{
    ProgressBar *bar = user;
    if (bar->wanted && clock_seconds() >= bar->next_draw) {
        draw_bar(phase, done, total);
        bar->drawn = true;
        bar->next_draw = clock_seconds() + DRAW_INTERVAL;
    }
    return !caught_signal;
}

void watch_progress(Call *call)
{
    call->bar.wanted = !call->quiet && is_capable_terminal(stderr);
    call->bar.next_draw = clock_seconds() + FIRST_DRAW_DELAY;
    call->runtime.progress = on_progress;
    call->runtime.user = &call->bar;
    catch_unless_ignored(SIGINT);
    catch_unless_ignored(SIGTERM);
    catch_unless_ignored(SIGHUP);
    signal(SIGXFSZ, SIG_IGN); /* a file size limit is then a write error, which cleans up */
    signal(SIGPIPE, SIG_DFL); /* a wheel starts us through Python, which ignores it */
}

void clear_progress(Call *call)
{
    if (call->bar.drawn)
        fputs("\r\033[K", stderr);
    call->bar.drawn = false;
}

void print_message(Call *call, Style colour, const char *label, const char *message)
{
    clear_progress(call);
    fprintf(stderr, "regraft: %s%s:%s ", style(stderr, colour), label, style(stderr, PLAIN));
    do { /* by lines, since an error in a text file quotes the line and points into it */
        size_t size = strcspn(message, "\n");
        char *line = regraft_printable(message, size);
        fprintf(stderr, "%s\n", line ? line : "out of memory");
        regraft_free(line);
        message += size;
    } while (*message && *++message);
}

ShortText bytes_text(uint64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    double amount = (double)bytes;
    size_t unit = 0;
    while (amount >= 1024) {
        amount /= 1024;
        unit++;
    }
    ShortText result;
    snprintf(result.text, sizeof result.text, "%.*f %s", unit > 0, amount, units[unit]);
    return result;
}

ShortText seconds_text(double seconds)
{
    ShortText result;
    if (seconds < 1)
        snprintf(result.text, sizeof result.text, "%.*f ms", seconds < 0.01, seconds * 1000);
    else
        snprintf(result.text, sizeof result.text, "%.2f s", seconds);
    return result;
}

/* In characters of UTF-8, each taken to be one column. */
int text_width(const char *text)
{
    int width = 0;
    for (; *text; text++)
        width += (*text & 0xC0) != 0x80;
    return width;
}

void print_padded(const char *text, int width)
{
    int spaces = width - text_width(text);
    printf("%s%*s", text, spaces > 0 ? spaces : 0, "");
}
