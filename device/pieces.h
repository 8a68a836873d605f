/* A chain of tasks, rewritten for rocket. That driver starts each task itself, has no base address,
 * and resets a job after 500 ms. So the links go, the base is added in, and a long chain is cut
 * into pieces, which are a job each. A later piece may find itself on another core, so it writes
 * again whatever its tasks would have inherited. */
#ifndef RKRE_DEVICE_PIECES_H
#define RKRE_DEVICE_PIECES_H

#include "core/event.h"
#include "dict/dict.h"

typedef struct rkre_piece {
    size_t first, count;
    bool pools; /* its tasks end in the PPU, and were set apart for that */
} rkre_piece;

/* Zeroed, it is empty. */
typedef struct rkre_pieces {
    uint64_t *words;
    size_t word_count, word_capacity;
    struct rkre_rocket_task *tasks; /* one for each given, with its offset into `words` in bytes */
    size_t task_capacity;
    rkre_piece *items;
    size_t count, capacity;
} rkre_pieces;

/* Replaces what `pieces` held. With `pools_apart`, the chain is also cut around tasks that end in
 * the PPU; the result is 1, with the reason in `err`, if it cannot be. */
int rkre_pieces_make(rkre_pieces *pieces, const rkre_dict *dict, const rkre_task *tasks,
                     size_t count, uint32_t base, bool pools_apart, rkre_error *err);
void rkre_pieces_free(rkre_pieces *pieces);

bool rkre_task_ends_in_ppu(const rkre_task *task);

#endif
