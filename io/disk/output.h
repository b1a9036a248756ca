/* A file that appears whole or not at all.
 *
 * It is written without a name where the file system allows, so that even a killed process leaves
 * nothing behind, and otherwise under a hidden one. Unless it is committed, it goes with the job.
 */
#ifndef REGRAFT_IO_DISK_OUTPUT_H
#define REGRAFT_IO_DISK_OUTPUT_H

#include "optimizer/model/tensor.h"

typedef struct Output {
    const char *path;      /* the name that it takes when committed */
    const char *temporary; /* a name to remove when the job ends, or NULL */
    int descriptor;
    bool is_durable; /* committing waits for the disk: first for the bytes, then for the name */
} Output;

/* What writing to `path` should replace: the file at the end of any symbolic links. */
const char *output_target(Worker *worker, const char *path);

/* Starts the file that will replace `path`, with the owner and mode of the file at `like`, if any.
 * A link at `path` is itself replaced. */
Output *output_open(Worker *worker, const char *path, const char *like);

/* Sets room aside, so that a full disk shows at once. */
void output_reserve(Worker *worker, const Output *output, size_t size);

/* May run on any thread. */
void output_write(Worker *worker, const Output *output, Str bytes, size_t offset);

/* Where the file system lets files share blocks, gives the output those of a tensor that lies in a
 * file. Returns how many of the tensor's first bytes are then in place. */
size_t output_clone(const Output *output, const Tensor *tensor, size_t offset);

/* Gives the file its name, in one step. Returns false, with errno set, if it is durable and has its
 * name, but the disk may not know. */
bool output_commit(Worker *worker, Output *output);

#endif
