#include "core/soc.h"

#include <strings.h>

#include "core/util.h"
#include "core/word.h"

static const rkre_soc SOCS[RKRE_SOC_COUNT] = {
    {RKRE_RK3588, "rk3588", "RK3588", .hw_version = 0x46495245, .cores = 3, .amount_scale = 2,
     .max_tasks_per_kick = 4095, .atom_bytes = 16, .cbuf_banks = 12, .cbuf_bank_bytes = 32768},
    {RKRE_RK3576, "rk3576", "RK3576", .hw_version = 0x46495247, .cores = 2, .amount_scale = 2,
     .max_tasks_per_kick = 65535, .atom_bytes = 16, .cbuf_banks = 16, .cbuf_bank_bytes = 65536},
    {RKRE_RK3568, "rk3568", "RK3566/8", .hw_version = 0, .cores = 1, .amount_scale = 1,
     .max_tasks_per_kick = 4095, .atom_bytes = 8, .cbuf_banks = 8, .cbuf_bank_bytes = 32768},
};

static const struct {
    const char *name;
    rkre_soc_id id;
} ALIASES[] = {
    {"rk3588s", RKRE_RK3588},
    {"rk3583", RKRE_RK3588},
    {"rk3566", RKRE_RK3568},
    {"rk356x", RKRE_RK3568},
};

const rkre_soc *rkre_soc_get(rkre_soc_id id)
{
    return &SOCS[id];
}

const rkre_soc *rkre_soc_by_name(const char *name, rkre_error *err)
{
    for (size_t i = 0; i < RKRE_COUNT(SOCS); i++)
        if (strcasecmp(name, SOCS[i].name) == 0)
            return &SOCS[i];
    for (size_t i = 0; i < RKRE_COUNT(ALIASES); i++)
        if (strcasecmp(name, ALIASES[i].name) == 0)
            return &SOCS[ALIASES[i].id];
    rkre_error_set(err, "unknown SoC '%.40s': choose rk3588, rk3576 or rk3568", name);
    return NULL;
}

const rkre_soc *rkre_soc_by_hw_version(uint32_t hw_version)
{
    for (size_t i = 0; i < RKRE_COUNT(SOCS); i++)
        if (SOCS[i].hw_version == hw_version)
            return &SOCS[i];
    return NULL;
}

uint32_t rkre_soc_amount(const rkre_soc *soc, uint32_t words)
{
    return (uint32_t)rkre_ceil_div((uint64_t)words + RKRE_TRAILER_WORDS, soc->amount_scale) - 1;
}
