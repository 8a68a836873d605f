/* Runs one submit of a capture on the device. */
#ifndef RKRE_REPLAY_JOB_H
#define RKRE_REPLAY_JOB_H

#include "replay/placement.h"
#include "replay/replay.h"

/* The memory that a submit's tasks read and write, at the capture's addresses. */
typedef struct rkre_footprint {
    rkre_spans reads, writes; /* merged */
    rkre_written *written;
    size_t written_count, written_capacity;
    /* The first operand whose address no buffer holds; its field is NULL when there is none. */
    rkre_written stray;
} rkre_footprint;

/* What the jobs of one run share. */
typedef struct rkre_replay_context {
    rkre_placement placement;
    rkre_cursor *cursor;
    rkre_cursor *unpatched_cursor; /* only for a prefill with patches */
    const rkre_header *header;
    const rkre_memory *memory;
    const rkre_replay_options *options;
    uint64_t jobs_run;
} rkre_replay_context;

/* A job that ran, until it has been observed. `replayed` points into the rest. */
typedef struct rkre_replay_job {
    rkre_replayed replayed;
    rkre_event edited;
    rkre_footprint footprint;
    const rkre_buffer **outputs;
    size_t output_capacity;
    struct rkre_replay_job *next;
} rkre_replay_job;

/* 1 when it ran, 0 when none of its tasks is selected, -1 on error. `job` starts zeroed but for
 * `replayed.has_outputs`, and is to be cleared in every case. */
int rkre_replay_job_run(rkre_replay_context *context, const rkre_submit *submit,
                        rkre_replay_job *job, rkre_error *err);
void rkre_replay_job_free(rkre_replay_job *job);

#endif
