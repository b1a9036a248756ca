/* The model that the phases and the rules are timed on. */
#include <stdio.h>
#include <stdlib.h>

#include "bench/suites/suites.h"

static const char opening[] =
    "<ir_version: 10, opset_import: [\"\" : 18]>\n"
    "sample (float[batch, length, 4] x0) => (float[batch, length, 4] x%d)\n"
    "<int64 zero = {0}, int64 one = {1}, int64[1] first = {0}, int64[2] heads = {2, 2},\n"
    " float[4, 4] w = {1, 2, 3, 4, 5, 6, 7, 8, 9, 8, 7, 6, 5, 4, 3, 2}> {\n";

/* `#` stands for the layer's number, and `$` for the next one's. */
static const char layer[] = "gain# = Constant<value_float = $.5>()\n"
                            "turned# = Transpose(w)\n"
                            "projected# = MatMul(x#, turned#)\n"
                            "shape# = Shape(projected#)\n"
                            "batch# = Gather(shape#, zero)\n"
                            "length# = Gather(shape#, one)\n"
                            "batches# = Unsqueeze(batch#, first)\n"
                            "lengths# = Unsqueeze(length#, first)\n"
                            "target# = Concat<axis = 0>(batches#, lengths#, heads)\n"
                            "split# = Reshape(projected#, target#)\n"
                            "query# = Transpose<perm = [0, 2, 1, 3]>(split#)\n"
                            "key# = Transpose<perm = [0, 1, 3, 2]>(query#)\n"
                            "scores# = MatMul(query#, key#)\n"
                            "root# = Sqrt(gain#)\n"
                            "scaled# = Div(scores#, root#)\n"
                            "wide# = Cast<to = 1>(scaled#)\n"
                            "weights# = Softmax(wide#)\n"
                            "kept# = Dropout(weights#)\n"
                            "mixed# = MatMul(kept#, query#)\n"
                            "back# = Transpose<perm = [0, 2, 1, 3]>(mixed#)\n"
                            "whole# = Shape(x#)\n"
                            "joined# = Reshape(back#, whole#)\n"
                            "gate# = Sigmoid(joined#)\n"
                            "gated# = Mul(joined#, gate#)\n"
                            "x$ = Add(x#, gated#)\n";

static void write_layer(FILE *text, int number)
{
    for (const char *at = layer; *at; at++)
        if (*at == '#' || *at == '$')
            fprintf(text, "%d", number + (*at == '$'));
        else
            fputc(*at, text);
}

Encoded sample_encode(regraft_format format)
{
    char *source = NULL;
    size_t size = 0;
    FILE *text = open_memstream(&source, &size);
    if (!text)
        give_up("out of memory");
    fprintf(text, opening, SAMPLE_LAYERS);
    for (int number = 0; number < SAMPLE_LAYERS; number++)
        write_layer(text, number);
    fputc('}', text);
    fclose(text);

    regraft_model *model = decode((Encoded){source, size, REGRAFT_FORMAT_TEXT}, 0);
    Encoded encoded = {.format = format};
    MUST(regraft_model_serialize(&encoded.bytes, &encoded.size, model, format, NULL, &error));
    regraft_model_free(model);
    free(source);
    return encoded;
}

regraft_model *decode(Encoded encoded, uint32_t threads)
{
    regraft_model *model = NULL;
    MUST(regraft_model_parse(&model, encoded.bytes, encoded.size, encoded.format, NULL,
                             &(regraft_runtime){threads}, &error));
    return model;
}

void time_optimize(Timer *timer, const regraft_options *options, uint32_t threads)
{
    Encoded sample = sample_encode(REGRAFT_FORMAT_ONNX);
    while (bench_running(timer)) {
        bench_pause(timer);
        regraft_model *model = decode(sample, threads);
        bench_resume(timer);
        const regraft_report *report = NULL;
        MUST(regraft_optimize(&report, model, options, &(regraft_runtime){threads}, &error));
        for (size_t index = 0; index < report->phase_count; index++)
            bench_tally(timer, report->phases[index].name, 1000 * report->phases[index].seconds);
        regraft_model_free(model);
    }
    bench_rate(timer, "nodes", SAMPLE_NODES);
    regraft_free(sample.bytes);
}
