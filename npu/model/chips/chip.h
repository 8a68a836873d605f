/* What a family of chips does differently from the shared blocks, which follow the RK3588. Each
 * family has one file here; a chip picks one by the "family" of its soc.json. */
#ifndef RKRE_NPU_MODEL_CHIPS_CHIP_H
#define RKRE_NPU_MODEL_CHIPS_CHIP_H

#include "npu/model/exec.h"

typedef struct rkre_chip {
    const char *family;
    /* Changes a task's settings and enable bitmap into those that do the same on the shared
     * blocks. 0, or -1 once the job has ended. May be NULL. */
    int (*restate)(rkre_exec *job);
} rkre_chip;

extern const rkre_chip rkre_chip_rk3568;

/* NULL for a family that is not modelled. */
const rkre_chip *rkre_chip_of(const rkre_soc *soc);

#endif
