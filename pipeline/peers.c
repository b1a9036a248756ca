/* The passes of onnxsim and onnxslim, by the rules that do the same. */
#include "regraft/peers.h"

#include <string.h>

#include "parallel/job.h"

static const struct {
    const char *pass, *skips;
} passes[] = {
    {"constant_folding", "fold"},
};

const char *regraft_skips_for_pass(const char *pass)
{
    for (size_t index = 0; index < COUNT_OF(passes); index++)
        if (strcmp(passes[index].pass, pass) == 0)
            return passes[index].skips;
    return NULL;
}
