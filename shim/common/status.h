/* The kernel's own word on a descriptor, and on memory. */
#ifndef RKRE_SHIM_COMMON_STATUS_H
#define RKRE_SHIM_COMMON_STATUS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

/* As fstat64. libc's would tie a preload to glibc 2.33, and another preload may have replaced it.
 */
int rkre_fd_status(int fd, struct stat64 *status);
/* False when reading would fault: a bad pointer must give the driver's EFAULT, not our crash.
 * Changes errno. */
bool rkre_readable(const void *bytes, uint64_t size);

#endif
