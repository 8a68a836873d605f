#include "learn/address.h"

#include <string.h>

enum {
    MAX_NAMES = 32,
    COMPARED_ROWS = 512,
};

typedef struct tally {
    const char *name;
    size_t hits;
} tally;

static bool holds(const rkre_place *place, uint64_t address)
{
    return place && address - place->address < place->size;
}

static const char *likeliest_buffer(const rkre_frame *frame, const rkre_track *track, uint32_t mask,
                                    rkre_rows rows)
{
    const rkre_samples *samples = frame->samples;
    tally tallies[MAX_NAMES] = {0}, *best = tallies;
    RKRE_EACH_ROW (row, rows) {
        const rkre_sampled_job *job = &samples->jobs[samples->tasks[frame->task_of[row]].job];
        for (size_t i = 0; i < job->place_count; i++) {
            const rkre_place *place = &samples->places[job->first_place + i];
            if (!holds(place, rkre_frame_value(frame, track, row) & mask))
                continue;
            tally *t = tallies;
            while (t < tallies + MAX_NAMES - 1 && t->name && strcmp(t->name, place->name) != 0)
                t++;
            *t = (tally){place->name, t->hits + 1};
            best = t->hits > best->hits ? t : best;
        }
    }
    /* The vendor's own addresses overshoot their buffer in some programs. */
    return 4 * best->hits > 3 * rkre_rows_count(rows) ? best->name : NULL;
}

rkre_address_target rkre_address_target_find(const rkre_frame *frame, const rkre_track *track,
                                             uint32_t mask, rkre_rows rows)
{
    rkre_address_target pointer = {.buffer = likeliest_buffer(frame, track, mask, rows)};
    if (!pointer.buffer)
        return pointer;
    pointer.written = strcmp(pointer.buffer, "c") == 0;
    uint64_t starts[COMPARED_ROWS], offsets[COMPARED_ROWS];
    size_t count = 0;
    RKRE_EACH_ROW (row, rows) {
        const rkre_place *place =
            rkre_samples_place(frame->samples, frame->task_of[row], pointer.buffer);
        if (!place)
            return (rkre_address_target){0};
        pointer.written |= place->written;
        if (count == COMPARED_ROWS)
            continue;
        starts[count] = place->address;
        offsets[count] = (rkre_frame_value(frame, track, row) & mask) - place->address;
        for (size_t i = 0; i < count; i++)
            pointer.moved |= offsets[i] == offsets[count] && starts[i] != starts[count];
        count++;
    }
    return pointer;
}
