#include "bench/suites/shim.h"

#include <benchmark/benchmark.h>

#include <string>

struct Timer {
    benchmark::State &state;
};

void bench_add(const char *suite, const char *name, Benchmark run, const void *subject)
{
    auto call = [=](benchmark::State &state) {
        Timer timer{state};
        run(&timer, subject, static_cast<uint32_t>(state.range(0)));
    };
    benchmark::RegisterBenchmark((std::string(suite) + "/" + name).c_str(), call)
        ->ArgName("threads")
        ->RangeMultiplier(2)
        ->Range(1, benchmark::CPUInfo::Get().num_cpus)
        ->UseRealTime()
        ->Unit(benchmark::kMillisecond);
}

int bench_run(int argc, char **argv)
{
    benchmark::Initialize(&argc, argv);
    if (benchmark::ReportUnrecognizedArguments(argc, argv))
        return 2;
    benchmark::RunSpecifiedBenchmarks();
    benchmark::Shutdown();
    return 0;
}

bool bench_running(Timer *timer)
{
    return timer->state.KeepRunning();
}

void bench_pause(Timer *timer)
{
    timer->state.PauseTiming();
}

void bench_resume(Timer *timer)
{
    timer->state.ResumeTiming();
}

void bench_rate(Timer *timer, const char *unit, double amount)
{
    timer->state.counters[unit] = {amount, benchmark::Counter::kIsIterationInvariantRate};
}

void bench_tally(Timer *timer, const char *name, double amount)
{
    benchmark::Counter &counter = timer->state.counters[name];
    counter = {counter.value + amount, benchmark::Counter::kAvgIterations};
}
