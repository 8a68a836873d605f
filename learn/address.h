/* Which buffer a register points into, across captures whose buffers lie at different addresses. */
#ifndef RKRE_LEARN_ADDRESS_H
#define RKRE_LEARN_ADDRESS_H

#include "learn/frame.h"

typedef struct rkre_address_target {
    const char *buffer; /* NULL when no buffer holds the value in most of the tasks */
    bool moved;         /* the value was seen to move exactly as the buffer did */
    bool written;
} rkre_address_target;

/* `mask` selects the register's bits. */
rkre_address_target rkre_address_target_find(const rkre_frame *frame, const rkre_track *track,
                                             uint32_t mask, rkre_rows rows);

#endif
