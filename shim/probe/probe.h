/* rkre-probe: loads the user's librknnrt, and calls it as core/probe_wire.h asks. The declarations
 * of its interface are our own, and hold for 1.4.0 to 1.6.0. */
#ifndef RKRE_SHIM_PROBE_PROBE_H
#define RKRE_SHIM_PROBE_PROBE_H

#include <stdbool.h>
#include <stddef.h>

#include "core/probe_wire.h"

typedef uintptr_t rknn_context;

typedef struct probe {
    void *runtime;
    rkre_probe_request request;
    rkre_probe_report report;
} probe;

/* Both end the program when rkre has gone. */
void probe_read(void *bytes, size_t size);
void probe_write(const void *bytes, size_t size);
void probe_send_report(const probe *self);

/* Keeps the first failure for the last report, and gives false. */
bool probe_fail(probe *self, rkre_probe_failure failure, int code, const char *text);
/* True when a call of the runtime gave 0. */
bool probe_called(probe *self, int code, const char *call);
/* Stores the address of one of the runtime's functions at `pointer`. */
bool probe_find(probe *self, void *pointer, const char *name);
/* Names the buffers that the runtime makes from now on. */
void probe_role(const char *role);

/* Each serves the request, up to its last report. */
void probe_matmul(probe *self);
void probe_model(probe *self);

#endif
