#include "parallel/linux.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

void linux_use_huge_pages(void *at, size_t size)
{
    madvise(at, size, MADV_HUGEPAGE);
}

void linux_drop_pages(const void *at, size_t size)
{
    madvise((void *)at, size, MADV_DONTNEED);
}

/* Without /proc, the file could never get a name. */
int linux_open_nameless(const char *folder, mode_t mode)
{
    return access("/proc/self/fd", F_OK) == 0 ? open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, mode)
                                              : -1;
}

bool linux_link_nameless(int descriptor, const char *path)
{
    char own[32];
    (void)snprintf(own, sizeof own, "/proc/self/fd/%d", descriptor);
    return linkat(AT_FDCWD, own, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0;
}

bool linux_reserve(int descriptor, size_t size)
{
    return fallocate(descriptor, 0, 0, (off_t)size) == 0;
}

bool linux_share_blocks(int from, size_t from_offset, int to, size_t to_offset, size_t size)
{
    return ioctl(to, FICLONERANGE,
                 &(struct file_clone_range){from, from_offset, size, to_offset}) == 0;
}
