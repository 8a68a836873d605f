/* What each descriptor stands for. A file is what dup shares: it owns the handles. */
#ifndef RKRE_SHIM_RECORDER_FILES_H
#define RKRE_SHIM_RECORDER_FILES_H

#include <sys/stat.h>

#include "shim/recorder/identity.h"
#include "shim/recorder/table.h"

struct buffer;

struct file {
    struct identity identity;
    uint32_t asked_type; /* of the request that it was identified by; 0 before that */
    uint32_t number;     /* in the capture, from 1; 0 for a file that is none of ours */
    int fd;              /* one of its descriptors, or -1 */
    unsigned descriptors;
    unsigned users; /* descriptors, mappings, and calls or jobs under way */
    uint64_t device, inode;
    bool stand_in; /* no character device, so its buffers are ordinary shared memory */

    /* Of a device. */
    uint32_t domain; /* on rocket, each file has its own */
    bool domains_asked, ignores_domains;
    bool adopted; /* the search for buffers from before an exec has been made */
    struct table handles;
    uint32_t *new_handles; /* whose mmap offsets may be unknown */
    size_t new_count, new_capacity;

    /* Of a dma-buf. */
    struct buffer *exported; /* which it keeps alive */
    struct buffer *buffers;  /* all that it is the memory of, linked by `next_of_dmabuf` */
    bool synced;             /* to the device */
};

static inline bool file_is_ours(const struct file *file)
{
    return file && file->identity.kind != FILE_OTHER;
}

struct file *files_get(int fd);
/* The same, but first forgets a file that was closed behind our back, as by fclose. */
struct file *files_get_checked(int fd, const struct stat64 *status);
/* The file of `fd`, made if need be. NULL when `fd` is not open, or out of memory. */
struct file *files_obtain(int fd);
void files_identify(struct file *file, const struct identity *identity);
/* The file of a descriptor that is known to be a dma-buf. `fresh` if a call has just made it. */
struct file *files_dmabuf(int fd, bool fresh);

void files_duplicate(int from, int to);
void files_close(int fd);
void files_close_range(unsigned first, unsigned last);
/* Gives up one of `users`. */
void files_release(struct file *file);
/* Writes an `open` event for every descriptor of ours, at the start of a capture. */
void files_announce(void);

#endif
