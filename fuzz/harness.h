/* A device set up for experiments, and a copy of what one job left in its buffers. */
#ifndef RKRE_FUZZ_HARNESS_H
#define RKRE_FUZZ_HARNESS_H

#include "replay/replay.h"

enum {
    RKRE_HARNESS_GUARD_PAGES = 1
};

/* A zeroed one is closed. */
typedef struct rkre_harness {
    rkre_device_options options;
    rkre_device *device;
    rkre_replayer *replayer;
    rkre_assumed assumed; /* outlasts the device */
} rkre_harness;

/* Opens the device that `options` names, after closing the one that was open. */
int rkre_harness_open(rkre_harness *harness, rkre_error *err);
void rkre_harness_free(rkre_harness *harness);
/* Whether the device is the software NPU in this process, where no job can do harm. */
bool rkre_harness_is_virtual(const rkre_harness *harness);
/* A replay with guard pages. */
int rkre_harness_run(rkre_harness *harness, rkre_reader *reader, rkre_replay_options options,
                     rkre_error *err);

typedef struct rkre_buffer_copy {
    rkre_buffer buffer;
    uint8_t *bytes;
    size_t capacity;
} rkre_buffer_copy;

/* A zeroed one is empty. Taking it again reuses its memory. */
typedef struct rkre_run_copy {
    bool taken, wrote_guard;
    uint32_t submit;
    rkre_job_result result;
    rkre_buffer_copy *images;
    size_t image_count, images_made, image_capacity;
    rkre_written *written;
    size_t written_count, written_capacity;
} rkre_run_copy;

typedef enum rkre_run_copy_of {
    RKRE_SNAPSHOT_OUTPUTS,  /* on the device */
    RKRE_SNAPSHOT_ALL,      /* every buffer on the device */
    RKRE_SNAPSHOT_RECORDED, /* the outputs as the capture has them; where it does not, as on the
                             * device
                             */
} rkre_run_copy_of;

/* Called from a replay's `observe`. */
int rkre_run_copy_take(rkre_run_copy *snapshot, rkre_replayer *replayer,
                       const rkre_replayed *replayed, rkre_run_copy_of what, rkre_error *err);
void rkre_run_copy_free(rkre_run_copy *snapshot);
/* The image of the buffer with that id, or NULL. */
const rkre_buffer_copy *rkre_run_copy_buffer(const rkre_run_copy *snapshot, uint32_t id);
/* The bytes at those addresses of the capture, or NULL unless one image holds them all. */
uint8_t *rkre_run_copy_bytes(const rkre_run_copy *snapshot, rkre_span span);
/* Whether both jobs ended alike and left the same bytes in the buffers that both have. */
bool rkre_run_copy_equal(const rkre_run_copy *a, const rkre_run_copy *b);

#endif
