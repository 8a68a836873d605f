/* The work of tasks, counted from their registers: multiply-adds, and the bytes that cross the bus.
 *
 *     rkre_traffic traffic = {0};
 *     while (rkre_cursor_read(cursor, reader, &step, err) > 0)
 *         rkre_traffic_add(&traffic, step);
 *
 * A task moves each operand once, in whole atoms, unless it reuses what the CBUF holds. So weights
 * that two tasks fetch count twice. The regcmds themselves are not counted. */
#ifndef RKRE_DECODE_TRAFFIC_H
#define RKRE_DECODE_TRAFFIC_H

#include "decode/cursor.h"

/* A zeroed one is empty. Sums stop at INT64_MAX. */
typedef struct rkre_traffic {
    uint64_t tasks;
    uint64_t uncounted; /* tasks whose operation is not known, which add nothing else */
    uint64_t macs;      /* of real channels, not of those that fill a group */
    uint64_t read, written;
    uint64_t bytes[RKRE_OPERAND_COUNT]; /* the same by operand */
} rkre_traffic;

void rkre_traffic_add(rkre_traffic *traffic, const rkre_step *step);
void rkre_traffic_sum(rkre_traffic *traffic, const rkre_traffic *more);

/* Appends "2.1 MiB read (1.5 MiB of input, 600.0 KiB of weights), 64.0 KiB written". */
void rkre_traffic_text(const rkre_traffic *traffic, rkre_text *text);
/* Adds "macs", "bytes_read", "bytes_written" and "bytes_by_operand" to an open JSON object. */
void rkre_traffic_put(const rkre_traffic *traffic, rkre_text *text);

#endif
