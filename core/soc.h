/* The chips, as data. */
#ifndef RKRE_CORE_SOC_H
#define RKRE_CORE_SOC_H

#include <stddef.h>
#include <stdint.h>

#include "core/error.h"

enum {
    RKRE_MAX_CORES = 3
};

typedef enum rkre_soc_id {
    RKRE_RK3588,
    RKRE_RK3576,
    RKRE_RK3568,
    RKRE_SOC_COUNT,
} rkre_soc_id;

typedef struct rkre_soc {
    rkre_soc_id id;
    const char *name;  /* "rk3568" */
    const char *title; /* "RK3566/8" */
    uint32_t hw_version;
    uint32_t cores;
    uint32_t amount_scale;       /* words that the PC fetches per unit of an amount */
    uint32_t max_tasks_per_kick; /* the driver cuts longer ranges into chunks */
    uint32_t atom_bytes;
    uint32_t cbuf_banks, cbuf_bank_bytes;
} rkre_soc;

const rkre_soc *rkre_soc_get(rkre_soc_id id);
/* Any case; "rk3566" and "rk356x" are the rk3568, "rk3588s" and "rk3583" the rk3588. */
const rkre_soc *rkre_soc_by_name(const char *name, rkre_error *err);
const rkre_soc *rkre_soc_by_hw_version(uint32_t hw_version);

/* What PC 0x14 holds for a body of `words` words. */
uint32_t rkre_soc_amount(const rkre_soc *soc, uint32_t words);

#endif
