/* Runs the suites. The options are Google Benchmark's, such as --benchmark_filter=folds. */
#include <stdio.h>
#include <stdlib.h>

#include "bench/suites/suites.h"

void give_up(const char *message)
{
    fprintf(stderr, "bench: %s\n", message);
    exit(2);
}

int main(int argc, char **argv)
{
    add_table_suite();
    add_phase_suite();
    add_rule_suite();
    add_fold_suite();
    return bench_run(argc, argv);
}
