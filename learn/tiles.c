#include "learn/tiles.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_SIZE = 1 << 14 /* so that no dictionary can make products of sizes overflow */
};

const char *rkre_tile_read_from(const rkre_signature *signature, const char *field)
{
    for (const rkre_reading *reading = signature->readings; reading->field; reading++)
        if (strcmp(field, reading->field) == 0)
            return reading->gives;
    return NULL;
}

static bool read_field(const rkre_samples *samples, const rkre_field *field, size_t column,
                       int64_t (*readings)[RKRE_MAX_READINGS])
{
    const rkre_track *track = field ? rkre_samples_track(samples, field->offset) : NULL;
    if (!track || !track->in_body)
        return false;
    for (size_t task = 0; task < samples->task_count; task++) {
        int64_t value = rkre_field_quantity(field, (uint32_t)rkre_track_value(track, task));
        bool is_sound = field->kind == RKRE_FIELD_ADDRESS || (value >= 0 && value <= MAX_SIZE);
        readings[task][column] = is_sound ? value : 0;
    }
    return true;
}

static int observe_job(const rkre_signature *signature, const rkre_samples *samples,
                       const rkre_sampled_job *job, int64_t (*readings)[RKRE_MAX_READINGS],
                       int64_t (*values)[RKRE_MAX_OBSERVED])
{
    int64_t labels[RKRE_MAX_LABELS] = {0};
    for (size_t wanted = 0; signature->labels[wanted]; wanted++)
        for (size_t i = 0; i < samples->label_count; i++)
            if (strcmp(samples->label_names[i], signature->labels[wanted]) == 0)
                labels[wanted] = samples->captures[job->capture].labels[i];
    return signature->observe(labels, (const void *)readings[job->first_task], job->task_count,
                              values + job->first_task);
}

int rkre_tiles_find(const rkre_signature *signature, const rkre_samples *samples,
                    const rkre_dict *dict, int64_t (*values)[RKRE_MAX_OBSERVED], rkre_error *err)
{
    int64_t(*readings)[RKRE_MAX_READINGS] = calloc(samples->task_count, sizeof *readings);
    bool readable = readings != NULL;
    for (size_t i = 0; readable && signature->readings[i].field; i++)
        readable = read_field(samples, rkre_dict_field(dict, signature->readings[i].field, NULL), i,
                              readings);
    size_t whole_jobs = 0;
    int whole = readings ? 0 : -1;
    for (size_t i = 0; readable && whole >= 0 && i < samples->job_count; i++) {
        whole = observe_job(signature, samples, &samples->jobs[i], readings, values);
        whole_jobs += whole > 0;
    }
    free(readings);
    return whole < 0 ? rkre_fail_memory(err) : 2 * whole_jobs > samples->job_count;
}
