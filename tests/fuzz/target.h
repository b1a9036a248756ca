/* What the fuzzers do with one input. A broken promise aborts. */
#ifndef REGRAFT_TESTS_FUZZ_TARGET_H
#define REGRAFT_TESTS_FUZZ_TARGET_H

#include <stddef.h>

/* `parser` is "msgpack", "onnx", "onnxtxt" or "rules". */
void fuzz_one(const char *parser, const void *bytes, size_t size);

#endif
