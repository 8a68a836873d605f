/* The CNA's weight decompression. */
#ifndef RKRE_NPU_MODEL_DCOMP_H
#define RKRE_NPU_MODEL_DCOMP_H

#include "npu/model/exec.h"

/* Fetches compressed int8 weights, and gives their `size` bytes in scratch. NULL ends the job. */
const uint8_t *rkre_dcomp_expand(rkre_exec *job, size_t size);

#endif
