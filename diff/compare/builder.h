/* What the two halves of making an outline share: tasks in outline.c, memory in usage.c. */
#ifndef RKRE_DIFF_COMPARE_BUILDER_H
#define RKRE_DIFF_COMPARE_BUILDER_H

#include "diff/compare/outline.h"

typedef struct rkre_buffer_use {
    uint32_t buffer, how;
    uint64_t start, end; /* equal when the extent is not known */
} rkre_buffer_use;

/* A zeroed one, with its first three members set, is ready. All return false when out of memory. */
typedef struct rkre_tracker {
    rkre_outline *outline;
    const rkre_memory *memory;
    bool contents;
    rkre_map by_id, snapshots;
    rkre_buffer_use *accesses, *writes; /* of this submit; and what every submit writes */
    size_t access_count, access_room, write_count, write_room;
} rkre_tracker;

/* Follows buffer, free, data and sync events. */
bool rkre_tracker_event(rkre_tracker *tracker, const rkre_event *event);
/* The outline's number for a buffer, or RKRE_NONE. */
uint32_t rkre_tracker_buffer(const rkre_tracker *tracker, uint32_t id);
/* The current submit touches these bytes, which may reach outside the buffer. */
bool rkre_tracker_access(rkre_tracker *tracker, uint32_t buffer, uint32_t how, int64_t start,
                         int64_t end, const char *purpose);
bool rkre_tracker_end_submit(rkre_tracker *tracker, rkre_outline_submit *submit);
bool rkre_tracker_outputs(rkre_tracker *tracker, const rkre_outline_submit *submit);
void rkre_tracker_free(rkre_tracker *tracker);

#endif
