#include "io/disk/output.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "io/disk/file.h"
#include "parallel/linux.h"

enum { MOST_LINKS = 40, NEW_FILE_MODE = 0666, DISK_BLOCK = 4096, WORTH_CLONING = 256 << 10 };

static _Noreturn void fail_writing(Worker *worker)
{
    fail_system(worker, "cannot be written");
}

const char *output_target(Worker *worker, const char *path)
{
    char link[PATH_MAX];
    for (int links = 0; links < MOST_LINKS; links++) {
        int size = (int)readlink(path, link, sizeof link);
        if (size <= 0)
            return path;
        int folder_size = link[0] == '/' ? 0 : (int)(path_name(path) - path);
        path = str_format(worker, "%.*s%.*s", folder_size, path, size, link).at;
    }
    errno = ELOOP;
    fail_writing(worker);
}

static void discard(void *resource)
{
    const Output *output = resource;
    if (output->descriptor >= 0)
        close(output->descriptor);
    if (output->temporary)
        unlink(output->temporary);
}

/* Gives the nameless file a hidden name, or creates the file under one. */
static void take_hidden_name(Worker *worker, Output *output)
{
    const char *folder = path_folder(worker, output->path);
    for (unsigned attempt = 0; !output->temporary; attempt++) {
        const char *name = str_format(worker, "%s/.regraft-%d-%u", folder, getpid(), attempt).at;
        bool taken;
        if (output->descriptor >= 0) {
            taken = linux_link_nameless(output->descriptor, name);
        } else {
            output->descriptor = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, NEW_FILE_MODE);
            taken = output->descriptor >= 0;
        }
        if (taken)
            output->temporary = name;
        else if (errno != EEXIST)
            fail_writing(worker);
    }
}

/* A rename would replace what an ordinary write could not. */
static void check_replaceable(Worker *worker, const char *path)
{
    struct stat status;
    if (lstat(path, &status) != 0 || S_ISLNK(status.st_mode))
        return;
    if (!S_ISREG(status.st_mode))
        fail(worker, REGRAFT_ERROR_IO, "cannot be written: '%s' is %s",
             str_shown(worker, str_of(path)),
             S_ISDIR(status.st_mode) ? "a folder (directory)" : "not a regular file");
    if (faccessat(AT_FDCWD, path, W_OK, AT_EACCESS) != 0)
        fail_writing(worker);
}

/* Only root may give a file away, and some file systems have no modes, so failure is no error. */
static void take_over_access(const Output *output, const char *like)
{
    struct stat status;
    if (stat(like, &status) != 0)
        return;
    if (fchown(output->descriptor, status.st_uid, status.st_gid) != 0 &&
        fchown(output->descriptor, (uid_t)-1, status.st_gid) != 0)
        status.st_mode &= ~(mode_t)S_IRWXG | status.st_mode << 3; /* another group gains nothing */
    fchmod(output->descriptor, status.st_mode & ACCESSPERMS);
}

Output *output_open(Worker *worker, const char *path, const char *like)
{
    check_replaceable(worker, path);
    Output *output = NEW(worker, Output, 1);
    *output = (Output){path, NULL, -1};
    job_defer(worker, discard, output);
    output->descriptor = linux_open_nameless(path_folder(worker, path), NEW_FILE_MODE);
    if (output->descriptor < 0)
        take_hidden_name(worker, output);
    take_over_access(output, like);
    return output;
}

/* This also spares the stall with which ext4 allocates a file's blocks when it replaces another. */
void output_reserve(Worker *worker, const Output *output, size_t size)
{
    if (!linux_reserve(output->descriptor, size) &&
        (errno == ENOSPC || errno == EDQUOT || errno == EFBIG))
        fail_writing(worker);
}

void output_write(Worker *worker, const Output *output, Str bytes, size_t offset)
{
    for (size_t done = 0; done < bytes.size;) {
        ssize_t written =
            pwrite(output->descriptor, bytes.at + done, bytes.size - done, (off_t)(offset + done));
        if (written >= 0)
            done += (size_t)written;
        else if (errno != EINTR)
            fail_writing(worker);
    }
}

size_t output_clone(const Output *output, const Tensor *tensor, size_t offset)
{
    size_t from = tensor_file_offset(tensor), size = tensor->size - tensor->size % DISK_BLOCK;
    if (size < WORTH_CLONING || (from | offset) % DISK_BLOCK != 0)
        return 0;
    return linux_share_blocks(tensor->file->descriptor, from, output->descriptor, offset, size)
               ? size
               : 0;
}

/* Some file systems cannot sync a folder, and nobody can sync one that they may not read. */
static bool sync_folder(const char *path)
{
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool synced = (folder >= 0 && fsync(folder) == 0) || errno == EINVAL || errno == EACCES;
    if (folder >= 0)
        close(folder);
    return synced;
}

bool output_commit(Worker *worker, Output *output)
{
    assert(output->descriptor >= 0);
    const char *folder = path_folder(worker, output->path);
    if (output->is_durable && fsync(output->descriptor) != 0 && errno != EINVAL)
        fail_writing(worker);
    if (output->temporary || !linux_link_nameless(output->descriptor, output->path)) {
        take_hidden_name(worker, output);

        /* A network file system may report a failed write as late as this. */
        int descriptor = output->descriptor;
        output->descriptor = -1;
        if (close(descriptor) != 0 || rename(output->temporary, output->path) != 0)
            fail_writing(worker);
        output->temporary = NULL;
    }
    return !output->is_durable || sync_folder(folder);
}
