/* Which SoC a program was written for, judged by how well each dictionary explains its words. */
#ifndef RKRE_DECODE_DETECT_H
#define RKRE_DECODE_DETECT_H

#include "core/event.h"
#include "dict/regfile.h"

/* The registers and bits that some tasks write. A zeroed one is empty. */
typedef struct rkre_usage {
    uint32_t bits[RKRE_BLOCK_COUNT][RKRE_REGFILE_SPAN / 4];
    bool written[RKRE_BLOCK_COUNT][RKRE_REGFILE_SPAN / 4];
} rkre_usage;

void rkre_usage_add(rkre_usage *usage, const rkre_task *task);

typedef struct rkre_detection {
    const rkre_soc *soc;
    unsigned misfits; /* registers that even that SoC does not explain, if so many that the words
                         are for another; otherwise 0 */
    char reason[256]; /* why not the assumed SoC, as a clause; "" when it is that one */
} rkre_detection;

/* Gives the SoC of `assumed`, unless another's built-in dictionary fits clearly better. Those are
 * loaded only when `assumed` leaves several registers unexplained. */
void rkre_detect_soc(const rkre_usage *usage, const rkre_dict *assumed, rkre_detection *detection);

#endif
