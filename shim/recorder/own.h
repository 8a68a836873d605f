/* A file that the recorder writes. A system call that no hook sees can close its descriptor, and
 * the program can then get the same number for a file of its own. */
#ifndef RKRE_SHIM_RECORDER_OWN_H
#define RKRE_SHIM_RECORDER_OWN_H

#include <stdbool.h>
#include <stdint.h>

struct own_file {
    const char *path; /* NULL when closed */
    int fd;
    uint64_t device, inode;
    bool regular;
};

/* `path` must last. Returns 0 or an errno value. */
int own_open(struct own_file *file, const char *path, int flags);
/* The descriptor, checked and if need be opened again at the file's end; or -1. */
int own_fd(struct own_file *file);
/* Whether `fd` is still the file's. */
bool own_is(const struct own_file *file, int fd);
void own_close(struct own_file *file);

#endif
