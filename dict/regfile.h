/* The registers of one core: two groups per block, switched by each block's S_POINTER. */
#ifndef RKRE_DICT_REGFILE_H
#define RKRE_DICT_REGFILE_H

#include "core/word.h"
#include "dict/dict.h"

enum {
    RKRE_REGFILE_SPAN = 0x400 /* bytes of each block's offsets that hold registers */
};

typedef struct rkre_regfile {
    uint32_t value[RKRE_BLOCK_COUNT][2][RKRE_REGFILE_SPAN / 4];
    uint32_t stamp[RKRE_BLOCK_COUNT][2][RKRE_REGFILE_SPAN / 4]; /* `now` at the last write */
    uint8_t group[RKRE_BLOCK_COUNT];                            /* being written, and next to run */
    bool toggles[RKRE_BLOCK_COUNT];
    uint32_t now;       /* counts tasks, from 1 */
    uint32_t job_start; /* `now` at the first task of this job */
} rkre_regfile;

/* Reset values everywhere. */
void rkre_regfile_reset(rkre_regfile *regs, const rkre_dict *dict);
/* What the driver does before a job: on multi-core SoCs, CNA and CORE toggle groups. */
void rkre_regfile_start_job(rkre_regfile *regs, const rkre_soc *soc);
/* One register write. Offsets outside the blocks are dropped. */
void rkre_regfile_write(rkre_regfile *regs, uint16_t offset, uint32_t value);
/* After a task has run: the enabled blocks move on to their other group, if they toggle. */
void rkre_regfile_finish_task(rkre_regfile *regs, uint32_t enable);

static inline bool rkre_regfile_holds(uint16_t offset)
{
    return offset >> 12 < RKRE_BLOCK_COUNT && (offset & 0xfff) < RKRE_REGFILE_SPAN;
}

/* S_POINTER is part of how every block is addressed, like the word format, and is the same on all
 * SoCs. */
static inline bool rkre_regfile_is_pointer(uint16_t offset)
{
    return offset >> 12 != RKRE_BLOCK_PC && (offset & 0xfff) == 0x004;
}

/* The value that the task being set up will run with. */
static inline uint32_t rkre_regfile_read(const rkre_regfile *regs, uint16_t offset)
{
    if (!rkre_regfile_holds(offset))
        return 0;
    return regs->value[offset >> 12][regs->group[offset >> 12]][(offset & 0xfff) / 4];
}

/* When that value was written: `now` for this task, below `job_start` for an earlier job, 0 for
 * never. */
static inline uint32_t rkre_regfile_stamp(const rkre_regfile *regs, uint16_t offset)
{
    if (!rkre_regfile_holds(offset))
        return 0;
    return regs->stamp[offset >> 12][regs->group[offset >> 12]][(offset & 0xfff) / 4];
}

int64_t rkre_derived_value(const struct rkre_derived *derived, const rkre_regfile *regs);

/* `field` is never NULL: what an absent one means is for the caller to say. */
static inline uint32_t rkre_regfile_bits(const rkre_regfile *regs, const rkre_field *field)
{
    return field->derived ? (uint32_t)rkre_derived_value(field->derived, regs)
                          : rkre_field_get(field, rkre_regfile_read(regs, field->offset));
}

static inline int64_t rkre_regfile_quantity(const rkre_regfile *regs, const rkre_field *field)
{
    return field->derived ? rkre_derived_value(field->derived, regs)
                          : rkre_field_quantity(field, rkre_regfile_read(regs, field->offset));
}

#endif
