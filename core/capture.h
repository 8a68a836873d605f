/* A whole capture in memory: what importers and synth build, and what minimize edits. */
#ifndef RKRE_CORE_CAPTURE_H
#define RKRE_CORE_CAPTURE_H

#include "core/event.h"

typedef struct rkre_capture {
    rkre_header header;
    rkre_event *events;
    size_t event_count, event_capacity;
    void **blocks; /* the bytes of extents added by rkre_capture_add_data */
    size_t block_count, block_capacity;
    /* Of an imported .rknn: the file, which replay needs whole, and the cores that were asked for.
     */
    void *model;
    size_t model_size;
    unsigned model_cores;
} rkre_capture;

/* A zeroed capture is empty. */
void rkre_capture_free(rkre_capture *capture);

/* Appends a zeroed event. The pointer lasts until the next one is added. */
rkre_event *rkre_capture_add(rkre_capture *capture, rkre_event_kind kind, rkre_error *err);
/* Appends a copy of `event`, whose extents still point at the same bytes. */
int rkre_capture_add_copy(rkre_capture *capture, const rkre_event *event, rkre_error *err);
/* Appends a data event with a copy of `bytes`; NULL stands for zeros. */
int rkre_capture_add_data(rkre_capture *capture, uint32_t buffer, uint64_t offset,
                          const void *bytes, uint64_t size, bool by_device, rkre_error *err);

#endif
