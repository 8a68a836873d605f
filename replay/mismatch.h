/* Compares what a replayed job wrote with the capture, and finds where they part. All of it is for
 * use inside an observer. */
#ifndef RKRE_REPLAY_MISMATCH_H
#define RKRE_REPLAY_MISMATCH_H

#include "replay/replay.h"

enum {
    RKRE_MAP_ROWS = 16,
    RKRE_MAP_COLUMNS = 64,
};

typedef struct rkre_byte_tally {
    uint64_t compared, differing; /* bytes */
    uint64_t first;               /* the address of the first that differs */
    bool only_zeros;              /* some output was recorded as zeros and nothing else */
} rkre_byte_tally;

typedef struct rkre_mismatch {
    uint32_t submit;
    uint32_t buffer; /* and offset, of a byte that differs */
    uint64_t offset;
    /* The rest is known when that byte is an element of a task's output. */
    bool in_task;
    size_t position; /* in `written` */
    uint32_t task, core;
    const rkre_layer *layer;
    rkre_dtype dtype;
    uint32_t row, column; /* pixel and channel, within the task */
    uint32_t recorded_bits, replayed_bits;
    uint32_t rows, columns;
    uint64_t wrong, unwritten; /* elements */
    bool recorded_zeros;       /* the capture holds only zeros for the task */
    /* Each cell stands for a block of elements: '.' same, 'x' some differ, '-' some never written.
     */
    uint32_t rows_per_cell, columns_per_cell;
    char map[RKRE_MAP_ROWS][RKRE_MAP_COLUMNS + 1];
} rkre_mismatch;

void rkre_compare_outputs(rkre_replayer *replayer, const rkre_replayed *replayed,
                          rkre_byte_tally *comparison);
/* `first` is that of a comparison which found a difference. */
void rkre_find_mismatch(rkre_replayer *replayer, const rkre_replayed *replayed, uint64_t first,
                        rkre_mismatch *mismatch);
/* After a run with a prefill: how many elements of one output still hold the fill. They are marked
 * in the map of `mismatch`, unless that is NULL. */
uint64_t rkre_count_unwritten(rkre_replayer *replayer, const rkre_replayed *replayed,
                              size_t position, uint8_t fill, rkre_mismatch *mismatch);

#endif
