#include "tests/fuzz/target.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "regraft.h"

static const regraft_runtime runtime = {.threads = 1};

/* What fuzzed rules run on. */
static const char subject[] =
    "<ir_version: 10, opset_import: [\"\" : 18]>\n"
    "g (float[N, 2, 3] x, float[3] v, bool c) => (float[?, ?] y, float[N, 2, 3] z)\n"
    "  <float[3, 3] w = {1, 0, 2, 0, 1, 0, 3, 0, 1}, float one = {1}, int64[2] s = {0, -1}> {\n"
    "    a = Neg(x) b = Neg(a) r = Relu(b) l = LeakyRelu<alpha = 0.0>(r) m = MatMul(l, w)\n"
    "    p = Add(m, v) q = Mul(p, one) d = Sub(q, x) e = Softmax(d) f = Cast<to = 1>(e)\n"
    "    t = Transpose<perm = [0, 2, 1]>(f) u, k = Split<axis = 2, num_outputs = 2>(t)\n"
    "    j = Concat<axis = 1>(u, k, u) y = Reshape(j, s)\n"
    "    z = If(c) <then_branch = a () => (o) { o = Sigmoid(p) },\n"
    "               else_branch = b () => (o) { o = Div(x, one) }>\n"
    "}";

static void require(bool holds, const char *promise, const regraft_error *error)
{
    if (holds)
        return;
    (void)fprintf(stderr, "broken promise: %s (%s)\n", promise, error->message);
    abort();
}

/* Any input may be refused, but never for a fault of Regraft's own, nor for want of memory. */
static bool succeeded(regraft_status status, const regraft_error *error)
{
    require(status != REGRAFT_ERROR_INTERNAL && status != REGRAFT_ERROR_MEMORY,
            "a refusal blames the input", error);
    return status == REGRAFT_OK;
}

typedef struct Encoded {
    void *bytes;
    size_t size;
} Encoded;

static Encoded encoded(const regraft_model *model, regraft_format format)
{
    regraft_error error = {0};
    Encoded result;
    succeeded(regraft_model_serialize(&result.bytes, &result.size, model, format, &runtime, &error),
              &error);
    return result;
}

/* Writes the model in each format. Through the native one, it must give the same ONNX. */
static void write_all(const regraft_model *model)
{
    Encoded onnx = encoded(model, REGRAFT_FORMAT_ONNX);
    Encoded native = encoded(model, REGRAFT_FORMAT_MSGPACK);
    regraft_free(encoded(model, REGRAFT_FORMAT_TEXT).bytes);

    regraft_error error = {0};
    regraft_model *back;
    regraft_status status = regraft_model_parse(&back, native.bytes, native.size,
                                                REGRAFT_FORMAT_MSGPACK, NULL, &runtime, &error);
    require(status == REGRAFT_OK, "what is written can be read", &error);
    Encoded again = encoded(back, REGRAFT_FORMAT_ONNX);
    require(again.size == onnx.size && memcmp(again.bytes, onnx.bytes, onnx.size) == 0,
            "the native format loses nothing", &error);
    regraft_model_free(back);
    regraft_free(again.bytes);
    regraft_free(native.bytes);
    regraft_free(onnx.bytes);
}

static void optimize_and_write(regraft_model *model, regraft_options *options)
{
    regraft_error error = {0};
    options->verify = true;
    regraft_status status = regraft_optimize(NULL, model, options, &runtime, &error);

    /* In a model that cannot run, such as one that adds sequences, a right rule may meet this. */
    if (status == REGRAFT_ERROR_INTERNAL && strstr(error.message, "would change the type")) {
        options->verify = false;
        status = regraft_optimize(NULL, model, options, &runtime, &error);
    }
    if (!succeeded(status, &error))
        return;
    write_all(model);
    char digest[33];
    status = regraft_hash(digest, model, &runtime, &error);
    require(status == REGRAFT_OK || options->rules, "an optimized model is well formed", &error);
}

/* The stages that only an option asks for. `choice` picks among them. */
static void convert_and_write(regraft_model *model, size_t choice)
{
    static const uint32_t opsets[] = {0, 7, 11, 13, 21, 23, 28};
    static const char *const dtypes[] = {NULL, "float16", NULL, "bfloat16", "float32"};
    regraft_error error = {0};
    regraft_options options = REGRAFT_OPTIONS_INIT;
    options.opset = opsets[choice % 7];
    options.dtype = dtypes[choice % 5];
    options.convert_io = options.dtype && choice % 2;
    options.quantize = choice % 4 ? NULL : choice % 8 ? "int4" : "int8";
    regraft_rules *profile = NULL;
    if (choice % 3 == 0) {
        require(regraft_rules_create(&profile, &error) == REGRAFT_OK &&
                    regraft_rules_load_profile(profile, "onnxruntime", &error) == REGRAFT_OK,
                "the profile loads", &error);
        options.profile = profile;
    }
    optimize_and_write(model, &options);
    regraft_rules_free(profile);
}

static void fuzz_model(regraft_format format, const void *bytes, size_t size)
{
    regraft_error error = {0};
    regraft_model *model;
    if (!succeeded(regraft_model_parse(&model, bytes, size, format, NULL, &runtime, &error),
                   &error))
        return;
    write_all(model);
    char *json;
    if (succeeded(regraft_info_json(&json, model, &runtime, &error), &error))
        regraft_free(json);

    /* The size picks the options, so that any file is a valid input as it is. */
    regraft_options options = REGRAFT_OPTIONS_INIT;
    options.region_size = size % 2 ? 2 : 0;
    options.freeze_inputs = size % 3 == 0;
    options.inline_functions = size % 5 == 0;
    optimize_and_write(model, &options);
    regraft_model_free(model);

    if (succeeded(regraft_model_parse(&model, bytes, size, format, NULL, &runtime, &error), &error))
        convert_and_write(model, size / 2);
    regraft_model_free(model);
}

static void ignore_check(void *user, const regraft_rule_check *check)
{
    (void)user, (void)check;
}

static void use_rules(const regraft_rules *rules, bool check)
{
    regraft_error error = {0};
    regraft_model *model;
    regraft_status status = regraft_model_parse(&model, subject, sizeof subject - 1,
                                                REGRAFT_FORMAT_TEXT, NULL, &runtime, &error);
    require(status == REGRAFT_OK, "the subject parses", &error);
    regraft_options options = REGRAFT_OPTIONS_INIT;
    options.rules = rules;
    options.no_builtin = true;
    options.max_rewrites = 200;
    optimize_and_write(model, &options);
    regraft_partition_options partition = REGRAFT_PARTITION_OPTIONS_INIT;
    partition.rules = rules;
    if (succeeded(regraft_partition(NULL, model, &partition, &runtime, &error), &error))
        write_all(model);
    regraft_model_free(model);
    if (check)
        succeeded(regraft_rules_check(rules, ignore_check, NULL, &runtime, &error), &error);
}

static void fuzz_rules(const char *text, size_t size)
{
    regraft_error error = {0};
    regraft_rules *rules;
    if (!succeeded(regraft_rules_create(&rules, &error), &error))
        return;
    if (succeeded(regraft_rules_parse(rules, text, size, "fuzz.rules", &error), &error))
        use_rules(rules, size % 16 == 0); /* checking is slow */
    regraft_rules_free(rules);
}

void fuzz_one(const char *parser, const void *bytes, size_t size)
{
    char name[32];
    (void)snprintf(name, sizeof name, "input.%s", parser);
    regraft_format format;
    if (regraft_format_of_path(&format, name))
        fuzz_model(format, bytes, size);
    else
        fuzz_rules(bytes, size);
}
