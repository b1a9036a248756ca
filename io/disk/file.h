/* Files to read from, and the parts of a path. */
#ifndef REGRAFT_IO_DISK_FILE_H
#define REGRAFT_IO_DISK_FILE_H

#include <sys/stat.h>

#include "optimizer/model/model.h"

/* The bytes of a regular file, which last as long as the job. */
typedef struct File {
    Str bytes;
    MappedFile *mapped; /* NULL if the file was small enough to copy */
    SourceFile identity;
} File;

/* Failures start with `what`, such as "weights file 'w.bin': ". A mapped file stays open for
 * `tensor_read` if `keep_open` is set. */
File *file_open(Worker *worker, const char *path, const char *what, bool keep_open);

/* Whether `status` describes one of the listed files. */
bool file_is_among(const struct stat *status, const SourceFile *files);

/* Fails with "WHAT: " and the text of errno. */
_Noreturn void fail_system(Worker *worker, const char *what);

/* The last part of a path, and what comes before it ("." if nothing does). */
const char *path_name(const char *path);
const char *path_folder(Worker *worker, const char *path);

const char *path_joined(Worker *worker, const char *folder, const char *name);

/* Whether anything has that name, be it a link that leads nowhere. */
bool path_is_taken(const char *path);

/* Whether both lead to one file. */
bool path_is_same(const char *a, const char *b);

/* The absolute path without links, or NULL with errno set. */
const char *path_resolved(Worker *worker, const char *path);

/* Creates the folders that lead to `path`. */
void make_parent_folders(Worker *worker, const char *path);

#endif
