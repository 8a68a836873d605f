/* A device below the virtual rknpu, which then owns no pages and no software NPU. device/bridge.c
 * is one. */
#ifndef RKRE_NPU_LOWER_H
#define RKRE_NPU_LOWER_H

#include "core/event.h"
#include "npu/model.h"

typedef struct rkre_lower_buffer {
    int fd; /* a dma-buf */
    uint8_t *bytes;
    uint64_t size;
    uint32_t address;
} rkre_lower_buffer;

/* A buffer that a word of the tasks points into. */
typedef struct rkre_lower_use {
    rkre_lower_buffer *buffer;
    bool written;
    bool coherent; /* its owner never syncs it */
} rkre_lower_use;

/* What one core is to run. */
typedef struct rkre_lower_job {
    uint32_t domain, base, timeout_ms;
    const rkre_task *tasks;
    size_t task_count;
    const rkre_lower_use *uses;
    size_t use_count;
} rkre_lower_job;

typedef struct rkre_lower rkre_lower;
struct rkre_lower {
    const char *name;
    rkre_lower_buffer *(*create)(rkre_lower *lower, uint64_t size, uint32_t domain,
                                 rkre_error *err);
    void (*destroy)(rkre_lower_buffer *buffer);
    int (*sync)(rkre_lower_buffer *buffer, uint32_t direction, bool whole, rkre_error *err);
    /* Waits for the job. It alone is called without the driver's lock, so by several threads. */
    void (*run)(rkre_lower *lower, const rkre_lower_job *job, rkre_kick_result *result);
};

#endif
