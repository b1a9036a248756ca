#include "io/disk/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* Below this, a copy costs less than a mapping, of which a process may only have so many. */
enum { WORTH_MAPPING = 64 << 10 };

void fail_system(Worker *worker, const char *what)
{
    char text[128];
    fail(worker, errno == ENOMEM ? REGRAFT_ERROR_MEMORY : REGRAFT_ERROR_IO, "%s: %s", what,
         strerror_r(errno, text, sizeof text));
}

static _Noreturn void fail_reading(Worker *worker, const char *what)
{
    int cause = errno;
    what = str_format(worker, "%scannot be read", what).at;
    errno = cause;
    fail_system(worker, what);
}

static void close_descriptor(MappedFile *mapped)
{
    if (mapped->descriptor >= 0)
        close(mapped->descriptor);
    mapped->descriptor = -1;
}

static void release_mapping(void *resource)
{
    MappedFile *mapped = resource;
    if (mapped->at)
        munmap((void *)mapped->at, mapped->size);
    close_descriptor(mapped);
}

static Str read_whole(Worker *worker, int descriptor, size_t size, const char *what)
{
    char *bytes = NEW(worker, char, size);
    size_t done = 0;
    while (done < size) {
        ssize_t got = read(descriptor, bytes + done, size - done);
        if (got == 0)
            break;
        if (got > 0)
            done += (size_t)got;
        else if (errno != EINTR)
            fail_reading(worker, what);
    }
    return (Str){bytes, done};
}

File *file_open(Worker *worker, const char *path, const char *what, bool keep_open)
{
    File *file = NEW(worker, File, 1);
    MappedFile *mapped = NEW(worker, MappedFile, 1);
    mapped->descriptor = -1;
    job_defer(worker, release_mapping, mapped);

    /* Without O_NONBLOCK, opening a pipe would wait for its writer. */
    mapped->descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    struct stat status;
    if (mapped->descriptor < 0 || fstat(mapped->descriptor, &status) != 0)
        fail_reading(worker, what);
    if (!S_ISREG(status.st_mode))
        fail(worker, REGRAFT_ERROR_IO, "%sis %s", what,
             S_ISDIR(status.st_mode) ? "a folder (directory), not a file" : "not a regular file");
    file->identity = (SourceFile){status.st_dev, status.st_ino, (uint64_t)status.st_size};

    size_t size = (size_t)status.st_size;
    if (size < WORTH_MAPPING) {
        file->bytes = read_whole(worker, mapped->descriptor, size, what);
    } else {
        const char *at = mmap(NULL, size, PROT_READ, MAP_PRIVATE, mapped->descriptor, 0);
        if (at == MAP_FAILED)
            fail_reading(worker, what);
        *mapped = (MappedFile){at, size, mapped->descriptor};
        file->bytes = (Str){at, size};
        file->mapped = mapped;
    }
    if (!file->mapped || !keep_open)
        close_descriptor(mapped);
    return file;
}

bool file_is_among(const struct stat *status, const SourceFile *files)
{
    for (; files; files = files->next)
        if (files->device == status->st_dev && files->inode == status->st_ino)
            return true;
    return false;
}

const char *path_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const char *path_folder(Worker *worker, const char *path)
{
    int size = (int)(path_name(path) - path);
    return size == 0 ? "." : str_format(worker, "%.*s", size > 1 ? size - 1 : 1, path).at;
}

const char *path_joined(Worker *worker, const char *folder, const char *name)
{
    size_t size = strlen(folder);
    return str_format(worker, "%s%s%s", folder, size && folder[size - 1] == '/' ? "" : "/", name)
        .at;
}

bool path_is_taken(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0;
}

bool path_is_same(const char *a, const char *b)
{
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

const char *path_resolved(Worker *worker, const char *path)
{
    char resolved[PATH_MAX];
    return realpath(path, resolved) ? str_format(worker, "%s", resolved).at : NULL;
}

void make_parent_folders(Worker *worker, const char *path)
{
    const char *folder = path_folder(worker, path);
    int result = mkdir(folder, ACCESSPERMS);
    if (result != 0 && errno == ENOENT && strcmp(folder, path) != 0) {
        make_parent_folders(worker, folder);
        result = mkdir(folder, ACCESSPERMS);
    }
    if (result != 0 && errno != EEXIST)
        fail_system(worker, folder);
}
