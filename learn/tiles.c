#include "learn/tiles.h"

#include <stdlib.h>
#include <string.h>

#include "core/util.h"

enum {
    WIDTH,
    HEIGHT,
    CHANNELS,
    FEATURES,
    WEIGHTS,
    SOURCES,
};

/* Sizes are those of the output. Of the addresses, only the order counts: a tile starts where those
 * at lower addresses end. */
static const struct {
    const char *field;
    rkre_tile_value gives;
} SOURCE[SOURCES] = {
    {"DPU_DATA_CUBE_WIDTH.WIDTH", RKRE_TILE_M},
    {"DPU_DATA_CUBE_HEIGHT.HEIGHT", RKRE_TILE_M},
    {"DPU_DATA_CUBE_CHANNEL.CHANNEL", RKRE_TILE_N},
    {"CNA_FEATURE_DATA_ADDR.FEATURE_BASE_ADDR", RKRE_TILE_M0},
    {"CNA_DCOMP_ADDR0.DECOMPRESS_ADDR0", RKRE_TILE_N0},
};

const char *rkre_tile_name(rkre_tile_value value)
{
    static const char *const names[] = {"tile_m", "tile_n", "m0", "n0", "full_m"};
    return names[value];
}

const char *rkre_tile_read_from(const char *field)
{
    for (size_t i = 0; i < SOURCES; i++)
        if (strcmp(field, SOURCE[i].field) == 0)
            return rkre_tile_name(SOURCE[i].gives);
    return NULL;
}

typedef struct tile {
    int64_t read[SOURCES];
    size_t task;
} tile;

static int compare_tiles(const void *left, const void *right)
{
    const tile *a = left, *b = right;
    for (size_t i = FEATURES; i <= WEIGHTS; i++)
        if (a->read[i] != b->read[i])
            return a->read[i] < b->read[i] ? -1 : 1;
    return (a->task > b->task) - (a->task < b->task);
}

/* Returns the outputs that the job's tiles cover. */
static int64_t place_tiles(tile *tiles, size_t count, int64_t *const *values)
{
    qsort(tiles, count, sizeof *tiles, compare_tiles);
    int64_t m0 = 0, n0 = 0, rows = 0, columns = 0, full_m = 0, area = 0;
    for (size_t i = 0; i < count; i++) {
        const tile *t = &tiles[i];
        bool new_row = i == 0 || t->read[FEATURES] != t[-1].read[FEATURES];
        bool is_new = new_row || t->read[WEIGHTS] != t[-1].read[WEIGHTS];
        m0 += new_row ? rows : 0;
        n0 = new_row ? 0 : n0 + (is_new ? columns : 0);
        rows = values[RKRE_TILE_M][t->task] = t->read[WIDTH] * t->read[HEIGHT];
        columns = values[RKRE_TILE_N][t->task] = t->read[CHANNELS];
        values[RKRE_TILE_M0][t->task] = m0;
        values[RKRE_TILE_N0][t->task] = n0;
        full_m = RKRE_MAX(full_m, rows);
        area += is_new ? rows * columns : 0;
    }
    for (size_t i = 0; i < count; i++)
        values[RKRE_TILE_FULL_M][tiles[i].task] = full_m;
    return area;
}

static int64_t label_of(const rkre_samples *samples, size_t capture, const char *name)
{
    for (size_t i = 0; i < samples->label_count; i++)
        if (strcmp(samples->label_names[i], name) == 0)
            return samples->captures[capture].labels[i];
    return 0;
}

static void read_tile(const rkre_field *const *fields, const rkre_track *const *tracks, size_t task,
                      tile *out)
{
    out->task = task;
    for (size_t i = 0; i < SOURCES; i++) {
        out->read[i] = rkre_field_quantity(fields[i], (uint32_t)rkre_track_value(tracks[i], task));
        /* So that no dictionary can make their products overflow. */
        if (i < FEATURES && (out->read[i] < 0 || out->read[i] > 1 << 14))
            out->read[i] = 0;
    }
}

int rkre_tiles_find(const rkre_samples *samples, const rkre_dict *dict,
                    int64_t *const values[RKRE_TILE_VALUES], rkre_error *err)
{
    const rkre_field *fields[SOURCES];
    const rkre_track *tracks[SOURCES];
    for (size_t i = 0; i < SOURCES; i++) {
        fields[i] = rkre_dict_field(dict, SOURCE[i].field, NULL);
        tracks[i] = fields[i] ? rkre_samples_track(samples, fields[i]->offset) : NULL;
        if (!tracks[i] || !tracks[i]->in_body)
            return 0;
    }
    tile *tiles = calloc(samples->task_count, sizeof *tiles);
    if (!tiles)
        return rkre_fail_memory(err);
    size_t whole_jobs = 0;
    for (const rkre_sampled_job *job = samples->jobs; job < samples->jobs + samples->job_count;
         job++) {
        for (size_t i = 0; i < job->task_count; i++)
            read_tile(fields, tracks, job->first_task + i, &tiles[i]);
        int64_t area = place_tiles(tiles, job->task_count, values);
        int64_t m = label_of(samples, job->capture, "m"), n = label_of(samples, job->capture, "n");
        whole_jobs += m > 0 && area / m == n && area % m == 0;
    }
    free(tiles);
    return 2 * whole_jobs > samples->job_count;
}
