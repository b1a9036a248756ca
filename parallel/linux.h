/* The system calls that only Linux has. Each is an aid, so a port may let any of them do nothing
 * and report failure. */
#ifndef REGRAFT_PARALLEL_LINUX_H
#define REGRAFT_PARALLEL_LINUX_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

/* Each takes a span of mapped memory that starts on a page. */
void linux_use_huge_pages(void *at, size_t size);
void linux_drop_pages(const void *at, size_t size); /* of a file; they come back if read */

/* A file to write that lies in the folder but has no name yet, or -1. */
int linux_open_nameless(const char *folder, mode_t mode);

/* Gives such a file a name, which must be free. False, with errno set, if it could not. */
bool linux_link_nameless(int descriptor, const char *path);

/* Allocates the blocks of a file of this size. False, with errno set, if it could not. */
bool linux_reserve(int descriptor, size_t size);

/* Has a file share whole blocks with another, where the file system can. */
bool linux_share_blocks(int from, size_t from_offset, int to, size_t to_offset, size_t size);

#endif
