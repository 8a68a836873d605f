/* The memory that a submit's tasks read and write, at the capture's addresses. */
#ifndef RKRE_REPLAY_FOOTPRINT_H
#define RKRE_REPLAY_FOOTPRINT_H

#include "replay/replay.h"

typedef struct rkre_spans {
    rkre_span *items;
    size_t count, capacity;
} rkre_spans;

bool rkre_spans_add(rkre_spans *spans, rkre_span span);
/* Sorts the spans, and makes one of those that overlap. */
void rkre_spans_merge(rkre_spans *spans);
/* Of merged spans. */
bool rkre_spans_overlap(const rkre_spans *spans, rkre_span span);

/* What an operand touches; where that is not known, the rest of its buffer. */
rkre_span rkre_operand_span(const rkre_operand *operand, const rkre_memory *memory,
                            uint32_t domain);
/* Whether its elements can be visited: their places are known, and they are not absurdly many. */
bool rkre_operand_is_listable(const rkre_operand *operand);

/* Channels of one pixel that lie side by side. */
typedef struct rkre_atom {
    uint32_t pixel, channel, count;
    rkre_span bytes;
} rkre_atom;

/* Calls `visit` for each atom of a listable cube, until it returns true. */
typedef bool rkre_atom_visitor(void *context, const rkre_atom *atom);
bool rkre_operand_each_atom(const rkre_operand *operand, rkre_atom_visitor *visit, void *context);

typedef struct rkre_footprint {
    rkre_spans reads, writes; /* merged */
    rkre_written *written;
    size_t written_count, written_capacity;
    /* The first operand whose address no buffer holds; its field is NULL when there is none. */
    rkre_written stray;
} rkre_footprint;

/* `footprint` starts zeroed, and is to be freed on failure too. */
int rkre_footprint_of(rkre_walker *walker, const rkre_describer *describer,
                      const rkre_memory *memory, const rkre_submit *submit,
                      rkre_footprint *footprint, rkre_error *err);
void rkre_footprint_free(rkre_footprint *footprint);

#endif
