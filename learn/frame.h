/* The samples as the solver's table: a row for each task, and a variable for each label and tile
 * variable. Rows take turns by capture, so that any first few are varied. */
#ifndef RKRE_LEARN_FRAME_H
#define RKRE_LEARN_FRAME_H

#include "dict/formulas.h"
#include "learn/samples.h"
#include "learn/solve/table.h"

typedef struct rkre_frame {
    const rkre_samples *samples;
    const rkre_signature *signature; /* of the operator that they may be of, or NULL */
    rkre_table table;
    int64_t *own_values[RKRE_MAX_VARIABLES];
    size_t *task_of;     /* by row */
    uint64_t *groups;    /* by row: a hash of the capture's labels */
    size_t *twin_of;     /* by row: the first row whose variables are all the same */
    size_t own_count;    /* the variables made here; fields that get formulas follow them */
    uint64_t useful;     /* of those, the ones that vary and add something, a bit each */
    uint32_t unusable;   /* labels that some capture lacks, or whose name no formula could hold */
    bool tiled;          /* the tile variables are among them */
    rkre_rows training;  /* what the search sees */
    rkre_rows held_back; /* every task of each fifth capture, or network */
    uint64_t named;      /* the variables that are the dictionary's named values */
} rkre_frame;

/* `dict` says where the fields are that give the tile variables. `formulas` has the named values,
 * and may be NULL. `ignored` lists labels to leave out, and ends with NULL. A zeroed frame can be
 * cleared. */
int rkre_frame_build(rkre_frame *frame, const rkre_samples *samples,
                     const rkre_signature *signature, const rkre_dict *dict,
                     const rkre_formulas *formulas, const char *const *ignored, rkre_error *err);
void rkre_frame_free(rkre_frame *frame);

/* The index of a variable, or -1. */
int rkre_frame_variable(const rkre_frame *frame, const char *name);
/* Fills `rows` with those whose task uses the register. */
void rkre_frame_rows_of(const rkre_frame *frame, const rkre_track *track, rkre_rows rows);

static inline const rkre_sampled_capture *rkre_frame_capture(const rkre_frame *frame, size_t row)
{
    const rkre_samples *samples = frame->samples;
    return &samples->captures[samples->jobs[samples->tasks[frame->task_of[row]].job].capture];
}

static inline uint32_t rkre_frame_value(const rkre_frame *frame, const rkre_track *track,
                                        size_t row)
{
    return (uint32_t)rkre_track_value(track, frame->task_of[row]);
}

#endif
