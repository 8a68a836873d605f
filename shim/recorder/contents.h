/* Finds the blocks of a buffer that changed, and writes them as `data` events. */
#ifndef RKRE_SHIM_RECORDER_CONTENTS_H
#define RKRE_SHIM_RECORDER_CONTENTS_H

#include "shim/recorder/buffers.h"

/* Whether contents are being kept at this point of the capture. */
bool contents_wanted(void);
/* Writes a `sync` event, which takes the call, after what the CPU wrote in that range. */
void contents_sync(struct buffer *buffer, uint32_t direction, uint64_t offset, uint64_t size,
                   struct call *call);
/* Before a job that may use the buffer. `budget` starts at 0 for each job. */
void contents_before_job(struct buffer *buffer, uint64_t *budget);
/* What the NPU wrote in this range. False when the buffer cannot be read. */
bool contents_after_job(struct buffer *buffer, uint64_t from, uint64_t to);

void contents_forget(struct buffer *buffer);
/* For a new capture. */
void contents_restart(void);

#endif
