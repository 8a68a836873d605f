/* What a family of chips does differently from the shared blocks, which follow the RK3588. Each
 * family has one file here; a chip picks one by the "family" of its soc.json. */
#ifndef RKRE_NPU_MODEL_CHIPS_CHIP_H
#define RKRE_NPU_MODEL_CHIPS_CHIP_H

#include "npu/model/cna.h"

typedef struct rkre_chip {
    const char *family;
    /* Changes a task's settings and enable bitmap into those that do the same on the shared
     * blocks. 0, or -1 once the job has ended. May be NULL. */
    int (*restate)(rkre_exec *job);
    /* Takes the place of rkre_cna_fetch. May be NULL. */
    int (*fetch)(rkre_exec *job, rkre_conv *conv);
    /* More fields and registers that change no result, ended by NULL; a register's name may end in
     * `*`. May be NULL. */
    const char *const *inert;
} rkre_chip;

extern const rkre_chip rkre_chip_rk3568, rkre_chip_rk3576;

/* NULL for a family that is not modelled. */
const rkre_chip *rkre_chip_of(const rkre_soc *soc);

#endif
