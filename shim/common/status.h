/* The kernel's own word on a descriptor. libc's fstat would tie a preload to glibc 2.33, and
 * another preload may have replaced it. */
#ifndef RKRE_SHIM_COMMON_STATUS_H
#define RKRE_SHIM_COMMON_STATUS_H

#include <sys/stat.h>

/* As fstat64. */
int rkre_fd_status(int fd, struct stat64 *status);

#endif
