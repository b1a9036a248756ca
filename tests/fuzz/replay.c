/* Runs a fuzz target on one file, in any build. The file's extension selects the parser. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/fuzz/target.h"

int main(int count, char **arguments)
{
    static char bytes[1 << 20];
    FILE *file = count == 2 ? fopen(arguments[1], "rb") : NULL;
    if (!file)
        return 2;
    size_t size = fread(bytes, 1, sizeof bytes, file);
    (void)fclose(file);

    /* In memory of its own size, a read past the input's end shows. */
    char *input = memcpy(malloc(size), bytes, size);
    fuzz_one(strrchr(arguments[1], '.') + 1, input, size);
    free(input);
    return 0;
}
