/* Google Benchmark for C. Times are wall-clock times, since the work runs on several threads. */
#ifndef REGRAFT_BENCH_SHIM_H
#define REGRAFT_BENCH_SHIM_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct Timer Timer;
typedef void (*Benchmark)(Timer *timer, const void *subject, uint32_t threads);

/* Adds "SUITE/NAME", to be run on 1, 2, 4 and so on threads, up to one for each core. */
void bench_add(const char *suite, const char *name, Benchmark benchmark, const void *subject);

/* Runs what was added and the command line selects. Returns the exit status. */
int bench_run(int argc, char **argv);

/* The condition of the timed loop. */
bool bench_running(Timer *timer);
void bench_pause(Timer *timer);
void bench_resume(Timer *timer);

/* Reports `amount` for each iteration, as a rate per second. */
void bench_rate(Timer *timer, const char *unit, double amount);

/* Adds to a figure that is reported as its mean over the iterations. */
void bench_tally(Timer *timer, const char *name, double amount);

#ifdef __cplusplus
}
#endif

#endif
