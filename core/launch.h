/* Starts a program with our preloads, through qemu-user when this machine cannot run it. */
#ifndef RKRE_CORE_LAUNCH_H
#define RKRE_CORE_LAUNCH_H

#include <sys/types.h>

#include "core/program.h"

/* Lists end with NULL, and may be NULL. */
typedef struct rkre_launch {
    const char *const *argv;
    /* File names in lib/rkre/ARCH ("librkre-trace.so"). They come before the virtual device's. */
    const char *const *preloads;
    const char *const *environment; /* "NAME=value", on top of ours */
    /* rkre_vserver_root of the virtual device, or NULL for whatever device this process sees. With
     * one, the program has RKRE_VIRTUAL=1 in its environment. */
    const char *virtual_root;
    /* Descriptors for the program's 0, 1, 2 and 3. Zero leaves that one as it is. */
    int fds[4];
    bool own_group; /* a process group of its own, which the terminal's signals do not reach */
} rkre_launch;

/* The process, or -1. */
pid_t rkre_launch_start(const rkre_launch *launch, rkre_error *err);
/* Waits. The status is as a shell gives it: 128 plus the signal for a program that was killed. */
int rkre_launch_wait(pid_t process);

/* The path of one of our preloads or probes. They lie in lib/rkre/ARCH, beside the running
 * program or one folder up, or in $RKRE_LIBDIR/ARCH. */
int rkre_launch_guest_file(rkre_arch arch, const char *name, char path[PATH_MAX], rkre_error *err);

#endif
