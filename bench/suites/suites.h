/* The benchmark suites, and the model that several of them work on. */
#ifndef REGRAFT_BENCH_SUITES_H
#define REGRAFT_BENCH_SUITES_H

#include "bench/suites/shim.h"
#include "regraft.h"

void add_table_suite(void);
void add_phase_suite(void);
void add_rule_suite(void);
void add_fold_suite(void);

/* Makes a call of the library, whose last argument is `&error`, and exits if it fails. */
#define MUST(call)                                                                                 \
    do {                                                                                           \
        regraft_error error;                                                                       \
        if ((call) != REGRAFT_OK)                                                                  \
            give_up(error.message);                                                                \
    } while (0)

_Noreturn void give_up(const char *message);

typedef struct Encoded {
    void *bytes;
    size_t size;
    regraft_format format;
} Encoded;

enum { SAMPLE_LAYERS = 4000, SAMPLE_NODES = 25 * SAMPLE_LAYERS };

/* Attention layers as an exporter writes them, with their shape arithmetic. */
Encoded sample_encode(regraft_format format);

regraft_model *decode(Encoded encoded, uint32_t threads);

/* Times the optimization of the sample, and tallies the milliseconds of each phase. */
void time_optimize(Timer *timer, const regraft_options *options, uint32_t threads);

#endif
