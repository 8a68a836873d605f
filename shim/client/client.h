/* librkre-virtual.so: shows a program the virtual NPU in place of the machine's own devices, and
 * forwards its calls there (core/wire.h).
 *
 * It is a guest. It uses libc alone, starts no thread, takes no lock, and keeps no table of
 * descriptors: it asks the kernel what one is. Calls about anything else pass through unchanged. */
#ifndef RKRE_SHIM_CLIENT_CLIENT_H
#define RKRE_SHIM_CLIENT_CLIENT_H

#include <limits.h>

#include "core/wire.h"
#include "shim/common/next.h"
#include "shim/common/status.h"

/* paths.c */
typedef struct rkre_path {
    const char *real;           /* what to give the kernel: the caller's own, unless `is_virtual` */
    const rkre_wire_node *node; /* when it names a device node */
    bool is_virtual;
    char buffer[PATH_MAX];
} rkre_path;

const char *rkre_client_root(void);
/* Returns `path->real`. Keeps errno. */
const char *rkre_client_resolve(rkre_path *path, int folder, const char *name);
/* The node that `fd` is open on, or NULL. `file` may be NULL. Keeps errno. */
const rkre_wire_node *rkre_client_node_of(int fd, uint64_t *file);

/* call.c. These return minus errno on failure. */
typedef struct rkre_client_call {
    rkre_wire_request request;
    void *payload;
    int fd_in;
    rkre_wire_reply reply;
    int fd_out; /* closes on exec; -1 when none came */
} rkre_client_call;

int rkre_client_open(const rkre_wire_node *node, int flags);
int rkre_client_send(rkre_client_call *call);

/* open.c: as openat. */
int rkre_client_openat(int folder, const char *name, int flags, mode_t mode);

/* rocket.c: sends a SUBMIT with all that it points to. */
int rkre_client_send_jobs(rkre_client_call *call);
int rkre_client_send_ranges(rkre_client_call *call);

/* As libc reports a result that may be minus errno. */
int rkre_client_result(int result);

#endif
