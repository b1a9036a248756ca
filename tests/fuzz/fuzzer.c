/* libFuzzer's entry point. The program's name, such as fuzz-onnx, selects the parser. */
#include <errno.h>
#include <stdint.h>
#include <string.h>

#include "tests/fuzz/target.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    fuzz_one(strrchr(program_invocation_short_name, '-') + 1, bytes, size);
    return 0;
}
