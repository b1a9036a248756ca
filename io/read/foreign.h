/* Names what a file is when it is not what its name promised. */
#ifndef REGRAFT_IO_READ_FOREIGN_H
#define REGRAFT_IO_READ_FOREIGN_H

#include "optimizer/model/str.h"

/* A phrase such as "a Git LFS pointer ...", or NULL if the bytes are of no known kind. */
const char *foreign_kind(Str bytes);

#endif
