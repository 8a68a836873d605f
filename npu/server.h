/* Serves a virtual driver to other processes of the same user, from a thread of its own. */
#ifndef RKRE_NPU_SERVER_H
#define RKRE_NPU_SERVER_H

#include <sched.h>

#include "npu/driver.h"

typedef struct rkre_vserver rkre_vserver;

/* `driver` must outlive the server. */
rkre_vserver *rkre_vserver_start(rkre_vdriver *driver, rkre_error *err);
/* Closes every file that programs still have open, and removes the folder. */
void rkre_vserver_stop(rkre_vserver *server);
/* The first step of using the NPU that no program has taken so far: "open", "ioctl", or "mmap" once
 * it knows where to map. NULL when none is missing. */
const char *rkre_vserver_missing_call(const rkre_vserver *server);
/* The private folder that holds the device, for rkre_launch. */
const char *rkre_vserver_root(const rkre_vserver *server);
/* Keeps the serving thread on these processors, if the system lets it. */
void rkre_vserver_confine(rkre_vserver *server, const cpu_set_t *processors);

#endif
