/* The chips, as data: each is a dictionary's folder with a soc.json (docs/dictionary.md). Code asks
 * for a limit or a trait, never which chip it has:
 *
 *     if (rkre_soc_has(soc, RKRE_TRAIT_SURFACE_SKIP))
 *         stride += width * soc->atom_bytes;
 */
#ifndef RKRE_CORE_SOC_H
#define RKRE_CORE_SOC_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "core/error.h"

enum {
    RKRE_MAX_CORES = 3,
    RKRE_MAX_SOCS = 32,
};

typedef enum rkre_trait {
#define TRAIT(constant, name) RKRE_TRAIT_##constant,
#include "core/traits.inc"
#undef TRAIT
    RKRE_TRAIT_COUNT,
} rkre_trait;

typedef struct rkre_soc {
    size_t id;          /* its place in rkre_soc_at(); equal for chips that share a dictionary */
    const char *name;   /* "rk3568" */
    const char *title;  /* "RK3566/8" */
    const char *part;   /* in the device tree: `name`, or an alias that has fewer cores */
    const char *family; /* the vendor compiler's name for the NPU: "v2", "lite" */
    uint32_t hw_version;
    uint32_t cores;
    uint32_t rocket_cores; /* those that boards bind to the rocket driver */
    uint32_t core_addresses[RKRE_MAX_CORES];
    uint32_t amount_scale;       /* words that the PC fetches per unit of an amount */
    uint32_t max_tasks_per_kick; /* the driver cuts longer ranges into chunks */
    uint32_t atom_bytes;
    uint32_t cbuf_banks, cbuf_bank_bytes;
    uint32_t feature_entries; /* the most CBUF entries for features; 0 if only the banks limit it */
    uint32_t core_banks;      /* that one core uses: fewer than all, where the cores share a CBUF */
    uint32_t least_data_banks;
    uint32_t task_kernels, task_weight_bytes; /* the most that one task may have, or 0 */
    uint64_t traits;
    struct json_t *json;
} rkre_soc;

/* Makes the chips of a --dict folder known to the whole process. One with the name of a known chip
 * takes its place. A folder with no soc.json changes nothing. Chips are never released. */
int rkre_soc_add_folder(const char *folder, rkre_error *err);

/* NULL past the last. */
const rkre_soc *rkre_soc_at(size_t id);
const rkre_soc *rkre_soc_default(void);
/* By name or alias, in any case. */
const rkre_soc *rkre_soc_by_name(const char *name, rkre_error *err);
/* Both give the first chip that fits, or NULL. */
const rkre_soc *rkre_soc_by_hw_version(uint32_t hw_version);
const rkre_soc *rkre_soc_by_family(const char *family);

/* Whether programs for one are programs for the other. */
static inline bool rkre_soc_same(const rkre_soc *a, const rkre_soc *b)
{
    return a && b && a->id == b->id;
}

static inline bool rkre_soc_has(const rkre_soc *soc, rkre_trait trait)
{
    return soc->traits >> trait & 1;
}

/* If so, a task names its core's banks, and must run on that core. */
static inline bool rkre_soc_shares_cbuf(const rkre_soc *soc)
{
    return soc->core_banks < soc->cbuf_banks;
}

/* Whether the chip lists this lint rule among its hazards. */
bool rkre_soc_has_hazard(const rkre_soc *soc, const char *rule);

/* What PC 0x14 holds for a body of `words` words. */
uint32_t rkre_soc_amount(const rkre_soc *soc, uint32_t words);

#endif
