/* What learning keeps of its captures: their labels, and the registers of every task that ran. */
#ifndef RKRE_LEARN_SAMPLES_H
#define RKRE_LEARN_SAMPLES_H

#include "core/map.h"
#include "core/reader.h"
#include "dict/dict.h"
#include "dict/signature.h"

enum {
    RKRE_MAX_SAMPLES = 1 << 19,
    RKRE_MAX_TRACKS = 1024,
    RKRE_MAX_PLACES = 16,
};

/* A capture, or one layer of a network. */
typedef struct rkre_sampled_capture {
    char *name;
    size_t network; /* of a layer: the first sampled layer of its file */
    bool held_back; /* at the user's wish */
    int64_t labels[RKRE_MAX_LABELS];
    uint32_t has; /* a bit for each label */
} rkre_sampled_capture;

/* Where a buffer lay. Buffers of different captures are the same one if they have the same name: a
 * role, or else "buffer ID". */
typedef struct rkre_place {
    char name[24];
    uint64_t address, size;
    uint32_t id;
    bool written; /* by the device, as far as the capture shows */
} rkre_place;

typedef struct rkre_sampled_job {
    size_t capture, submit; /* `submit` counts within the capture */
    size_t first_task, task_count;
    size_t first_place, place_count;
} rkre_sampled_job;

typedef struct rkre_sampled_task {
    uint32_t job, position, of; /* `of` tasks ran on its core */
} rkre_sampled_task;

/* The values of one register, task by task. Most never change, and take no memory. */
typedef struct rkre_track {
    uint16_t offset;
    bool in_body;   /* otherwise only trailers write it */
    uint32_t first; /* its value in every task while `values` is NULL */
    int64_t *values;
    size_t count, capacity;
    size_t written_at; /* one more than the last task that wrote it */
    uint32_t written;
} rkre_track;

#define RKRE_ABSENT INT64_C(-1) /* the value of a register that a task does not use */

typedef struct rkre_samples {
    char label_names[RKRE_MAX_LABELS][32];
    size_t label_count;
    rkre_sampled_capture *captures;
    size_t capture_count, capture_capacity;
    rkre_sampled_job *jobs;
    size_t job_count, job_capacity;
    rkre_sampled_task *tasks;
    size_t task_count, task_capacity;
    rkre_place *places;
    size_t place_count, place_capacity;
    rkre_track *tracks;
    size_t track_count, track_capacity;
    rkre_map track_of; /* by offset */

    size_t network_count;  /* above 0 when the samples are layers */
    size_t empty_captures; /* with no task, as when the runtime crashed or refused */
    uint16_t *order;       /* of the first task's body */
    size_t order_count;
    uint32_t enable_mask;
    char source[160]; /* what wrote the first capture's programs */
    bool from_vendor, from_several;
} rkre_samples;

/* A zeroed one is empty. */
void rkre_samples_free(rkre_samples *samples);
int rkre_samples_add(rkre_samples *samples, const rkre_dict *dict, rkre_reader *reader,
                     rkre_error *err);
/* Adds those layers of a network that are the operator's, with their labels from its graph. */
int rkre_samples_add_layers(rkre_samples *samples, const rkre_signature *signature,
                            const rkre_dict *dict, rkre_reader *reader, bool held_back,
                            rkre_error *err);

const rkre_track *rkre_samples_track(const rkre_samples *samples, uint16_t offset);
const rkre_place *rkre_samples_place(const rkre_samples *samples, size_t task, const char *name);

static inline int64_t rkre_track_value(const rkre_track *track, size_t task)
{
    return track->values ? track->values[task] : track->first;
}

#endif
