#include "tests/pipeline/layers.h"

#include <stdio.h>
#include <string.h>

Bytes layers_text(unsigned layers)
{
    char *text;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    fprintf(stream,
            "<ir_version: 10, opset_import: [\"\" : 18]>\n"
            "layers (float[n, 4] x0) => (float[n, 4] x%u) {\n",
            layers);
    for (unsigned at = 0; at < layers; at++) {
        fprintf(stream, "a%u = Transpose<perm = [1, 0]>(x%u)\n", at, at);
        fprintf(stream, "b%u = Transpose<perm = [1, 0]>(a%u)\n", at, at);
        fprintf(stream, "c%u = Relu(b%u)\n", at, at);
        fprintf(stream, "d%u = Relu(x%u)\n", at, at);
        fprintf(stream, "e%u = Shape(d%u)\n", at, at);
        fprintf(stream, "f%u = Reshape(c%u, e%u)\n", at, at, at);
        fprintf(stream, "g%u = Identity(f%u)\n", at, at);
        fprintf(stream, "x%u = Add(g%u, x%u)\n", at + 1, at, at);
    }
    fputs("}\n", stream);
    fclose(stream);
    return (Bytes){text, size};
}

/* `options` NULL converts and nothing else. */
static Bytes to_onnx(Bytes from, regraft_format format, const regraft_options *options,
                     const regraft_runtime *runtime, regraft_error *error)
{
    regraft_model *model;
    Bytes to = {0};
    if (!regraft_model_parse(&model, from.at, from.size, format, NULL, runtime, error) &&
        !(options && regraft_optimize(NULL, model, options, runtime, error)))
        regraft_model_serialize(&to.at, &to.size, model, REGRAFT_FORMAT_ONNX, runtime, error);
    regraft_model_free(model);
    return to;
}

Bytes optimized_bytes(Bytes text, const regraft_options *options, const regraft_runtime *runtime,
                      regraft_error *error)
{
    Bytes onnx = to_onnx(text, REGRAFT_FORMAT_TEXT, NULL, runtime, error);
    Bytes result = onnx.at ? to_onnx(onnx, REGRAFT_FORMAT_ONNX, options, runtime, error) : onnx;
    regraft_free(onnx.at);
    return result;
}

bool bytes_equal(Bytes a, Bytes b)
{
    return a.at && b.at && a.size == b.size && memcmp(a.at, b.at, a.size) == 0;
}
