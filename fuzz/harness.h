/* A device set up for experiments, and a copy of what one job left in its buffers. */
#ifndef RKRE_FUZZ_HARNESS_H
#define RKRE_FUZZ_HARNESS_H

#include "replay/footprint.h"

enum {
    RKRE_RIG_GUARD_PAGES = 1
};

/* A zeroed one is closed. */
typedef struct rkre_rig {
    rkre_device_options options;
    rkre_device *device;
    rkre_replayer *replayer;
} rkre_rig;

/* Opens the device that `options` names, after closing the one that was open. */
int rkre_rig_open(rkre_rig *rig, rkre_error *err);
void rkre_rig_close(rkre_rig *rig);
/* Whether the device is the software NPU in this process, where no job can do harm. */
bool rkre_rig_is_virtual(const rkre_rig *rig);
/* A replay with guard pages. */
int rkre_rig_run(rkre_rig *rig, rkre_reader *reader, rkre_replay_options options, rkre_error *err);

typedef struct rkre_image {
    rkre_buffer buffer;
    uint8_t *bytes;
    size_t capacity;
} rkre_image;

/* A zeroed one is empty. Taking it again reuses its memory. */
typedef struct rkre_shot {
    bool taken, wrote_guard;
    uint32_t submit;
    rkre_job_result result;
    rkre_image *images;
    size_t image_count, images_made, image_capacity;
    rkre_written *written;
    size_t written_count, written_capacity;
} rkre_shot;

typedef enum rkre_shot_of {
    RKRE_SHOT_OUTPUTS,  /* on the device */
    RKRE_SHOT_ALL,      /* every buffer on the device */
    RKRE_SHOT_RECORDED, /* the outputs as the capture has them; where it does not, as on the device
                         */
} rkre_shot_of;

/* Called from a replay's `observe`. */
int rkre_shot_take(rkre_shot *shot, rkre_replayer *replayer, const rkre_replayed *replayed,
                   rkre_shot_of what, rkre_error *err);
void rkre_shot_clear(rkre_shot *shot);
/* The image of the buffer with that id, or NULL. */
const rkre_image *rkre_shot_image(const rkre_shot *shot, uint32_t id);
/* The bytes at those addresses of the capture, or NULL unless one image holds them all. */
uint8_t *rkre_shot_bytes(const rkre_shot *shot, rkre_span span);
/* Whether both jobs ended alike and left the same bytes in the buffers that both have. */
bool rkre_shot_equal(const rkre_shot *a, const rkre_shot *b);

#endif
