/* Finds where runs start. A record's start is known only from the one before it, which would make
 * this scan serial. So threads guess: each takes a window of the bytes, looks for a place where
 * several well-formed records follow one another, and counts on from there. A guess is used only if
 * the true records lead exactly to it; any other window is scanned again. */
#include "io/read/runs.h"

#include "parallel/regions.h"

enum {
    WINDOW = 256 << 10,
    MOST_WINDOWS = 256, /* of one wave */
    DENSE = 64,         /* records to a window; with fewer, the serial scan is quick anyway */
    GUESS_SPAN = 16 << 10,
    GUESS_CHAIN = 6, /* records in a row that make a guess */
    GUESS_TRIES = 32,
    PREFETCH_AHEAD = 2048
};

typedef struct Window {
    const char *begin, *end; /* of the records that start in it */
    size_t count;
} Window;

typedef struct Wave {
    const Sequence *sequence;
    Window windows[MOST_WINDOWS];
} Wave;

static const char *advanced(const char *at, size_t size, const char *end)
{
    return size < (size_t)(end - at) ? at + size : end;
}

/* Counts the records from `at` that start before `stop`. */
static Window scan(const Sequence *sequence, const char *at, const char *stop)
{
    Window window = {at, at, 0};
    while (window.end < stop && window.count < sequence->limit - sequence->count) {
        const char *next = sequence->skip(window.end, sequence->end, sequence->kind);
        if (!next)
            break;
        const char *ahead = advanced(next, PREFETCH_AHEAD, sequence->end);
        __builtin_prefetch(ahead);
        __builtin_prefetch(advanced(ahead, 64, sequence->end));
        __builtin_prefetch(advanced(ahead, 128, sequence->end));
        window.end = next;
        window.count++;
    }
    return window;
}

/* A likely start of a record soon after `at`, or NULL. Records tend to start alike, and a chain
 * that starts inside one tends to fall into step with them, so the guess is where the chain ends.
 */
static const char *guess_start(const Sequence *sequence, const char *at)
{
    const char *end = advanced(at, GUESS_SPAN, sequence->end);
    for (int tries = 0; at < end && tries < GUESS_TRIES; at++) {
        const char *next = at;
        int links = 0;
        for (; next && next < end && (unsigned char)(*next ^ *sequence->at) < 8; links++) {
            if (links == GUESS_CHAIN)
                return next;
            next = sequence->skip(next, end, sequence->kind);
        }
        tries += links > 0;
    }
    return NULL;
}

static void guess_window(Worker *worker, void *context, Region region)
{
    (void)worker;
    Wave *wave = context;
    const Sequence *sequence = wave->sequence;
    const char *at =
        region.index ? guess_start(sequence, sequence->at + region.begin) : sequence->at;
    if (at)
        wave->windows[region.index] = scan(sequence, at, sequence->at + region.end);
}

/* The next records up to `stop`: those before the guess and the guess, if it was right. */
static Window confirmed(const Sequence *sequence, Window guess, const char *stop)
{
    if (guess.begin) {
        Window lead = scan(sequence, sequence->at, guess.begin);
        size_t count = lead.count + guess.count;
        if (lead.end == guess.begin && count <= sequence->limit - sequence->count)
            return (Window){lead.begin, guess.end, count};
    }
    return scan(sequence, sequence->at, stop);
}

/* Takes the records that start in the next `windows` windows. False if the sequence ended. */
static bool take_wave(Worker *worker, Sequence *sequence, Runs *runs, size_t windows)
{
    ScratchMark mark = scratch_mark(worker);
    const char *begin = sequence->at;
    size_t size = (size_t)(advanced(begin, windows * WINDOW, sequence->end) - begin);
    Wave *wave = SCRATCH(worker, Wave, 1);
    wave->sequence = sequence;
    for_each_region(worker, size, WINDOW, guess_window, wave);

    bool more = size > 0;
    for (size_t index = 0; more && index < region_count(size, WINDOW); index++) {
        const char *stop = advanced(begin, (index + 1) * WINDOW, sequence->end);
        Window window = confirmed(sequence, wave->windows[index], stop);
        if (window.count > 0)
            LIST_PUSH(worker, *runs, (Run){window.begin, sequence->count});
        sequence->at = window.end;
        sequence->count += window.count;
        more = window.end >= stop;
    }
    scratch_reset(worker, mark);
    return more;
}

/* Waves double in size, so guesses beyond the sequence's end cost less than the sequence did. */
void runs_find(Worker *worker, Sequence *sequence, Runs *runs)
{
    bool alone = worker->job->threads == 1 || worker->job->in_parallel;
    size_t windows = 1;
    for (size_t before = sequence->count; take_wave(worker, sequence, runs, windows);) {
        if (alone || sequence->count - before < windows * DENSE)
            windows = 1;
        else if (windows < MOST_WINDOWS)
            windows *= 2;
        before = sequence->count;
    }
}
