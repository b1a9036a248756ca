/* The way of a model from bytes to bytes, a phase at a time. */
#include "bench/suites/suites.h"
#include "parallel/job.h"

typedef struct Format {
    const char *name;
    regraft_format code;
} Format;

static const Format formats[] = {
    {"onnx", REGRAFT_FORMAT_ONNX},
    {"msgpack", REGRAFT_FORMAT_MSGPACK},
    {"text", REGRAFT_FORMAT_TEXT},
};

static void finish(Timer *timer, Encoded sample)
{
    bench_rate(timer, "nodes", SAMPLE_NODES);
    bench_rate(timer, "bytes", (double)sample.size);
    regraft_free(sample.bytes);
}

static void time_read(Timer *timer, const void *subject, uint32_t threads)
{
    const Format *format = subject;
    Encoded sample = sample_encode(format->code);
    while (bench_running(timer))
        regraft_model_free(decode(sample, threads));
    finish(timer, sample);
}

static void time_write(Timer *timer, const void *subject, uint32_t threads)
{
    const Format *format = subject;
    Encoded sample = sample_encode(format->code);
    regraft_model *model = decode(sample, threads);
    while (bench_running(timer)) {
        Encoded written;
        MUST(regraft_model_serialize(&written.bytes, &written.size, model, format->code,
                                     &(regraft_runtime){threads}, &error));
        regraft_free(written.bytes);
    }
    regraft_model_free(model);
    finish(timer, sample);
}

static void time_options(Timer *timer, const void *options, uint32_t threads)
{
    time_optimize(timer, options, threads);
}

void add_phase_suite(void)
{
    static const regraft_options usual = REGRAFT_OPTIONS_INIT;
    static const regraft_options no_rules = {REGRAFT_OPTIONS_VERSION, .no_builtin = true};
    static const regraft_options verified = {REGRAFT_OPTIONS_VERSION, .verify = true};
    for (size_t index = 0; index < COUNT_OF(formats); index++) {
        bench_add("read", formats[index].name, time_read, &formats[index]);
        bench_add("write", formats[index].name, time_write, &formats[index]);
    }
    bench_add("optimize", "default", time_options, &usual);
    bench_add("optimize", "no_builtin", time_options, &no_rules);
    bench_add("optimize", "verify", time_options, &verified);
}
