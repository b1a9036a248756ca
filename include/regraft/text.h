/* Text for people, as the library's own messages word it. */
#ifndef REGRAFT_TEXT_H
#define REGRAFT_TEXT_H

#include "base.h"

/* The bytes as valid UTF-8 on one line, with control characters and stray bytes spelled \xNN.
 * Free it with regraft_free. NULL if memory ran out. */
REGRAFT_API char *regraft_printable(const char *bytes, size_t size);

/* The candidate that `typed` is most likely a slip for, or NULL if none comes close. */
REGRAFT_API const char *regraft_nearest(const char *typed, const char *const *candidates,
                                        size_t count);

/* Reads a size such as "4096", "64KB" or "1.5GiB". Units are powers of 1024, in any letter case. */
REGRAFT_API bool regraft_parse_size(uint64_t *bytes, const char *text);

#endif
