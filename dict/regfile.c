#include "dict/regfile.h"

#include <string.h>

/* S_POINTER and the status register below it exist once, not per group. */
enum {
    FIRST_GROUPED_OFFSET = 0x008,
    POINTER_GROUP = 1 << 0,
    POINTER_TOGGLES = 1 << 1,
    POINTER_CLEAR = 1 << 4,
};

void rkre_regfile_reset(rkre_regfile *regs, const rkre_dict *dict)
{
    memset(regs, 0, sizeof *regs);
    regs->now = regs->job_start = 1;
    size_t count;
    const rkre_register *registers = rkre_dict_registers(dict, &count);
    for (const rkre_register *reg = registers; reg < registers + count; reg++)
        for (int group = 0; group < 2 && rkre_regfile_holds(reg->offset); group++)
            regs->value[reg->offset >> 12][group][(reg->offset & 0xfff) / 4] = reg->reset;
}

void rkre_regfile_start_job(rkre_regfile *regs, const rkre_soc *soc)
{
    regs->job_start = regs->now;
    if (soc->cores > 1)
        regs->toggles[RKRE_BLOCK_CNA] = regs->toggles[RKRE_BLOCK_CORE] = true;
}

/* While a block toggles, the hardware owns its pointer, and rewriting 0xe leaves it where it is. */
static void write_pointer(rkre_regfile *regs, unsigned block, uint32_t value)
{
    regs->toggles[block] = value & POINTER_TOGGLES;
    if (value & POINTER_CLEAR)
        regs->group[block] = 0;
    else if (!regs->toggles[block])
        regs->group[block] = value & POINTER_GROUP;
}

void rkre_regfile_write(rkre_regfile *regs, uint16_t offset, uint32_t value)
{
    if (!rkre_regfile_holds(offset))
        return;
    unsigned block = offset >> 12, within = offset & 0xfffU, slot = within / 4;
    if (rkre_regfile_is_pointer(offset))
        write_pointer(regs, block, value);
    unsigned group = regs->group[block];
    regs->value[block][group][slot] = value;
    regs->stamp[block][group][slot] = regs->now;
    if (within < FIRST_GROUPED_OFFSET) {
        regs->value[block][!group][slot] = value;
        regs->stamp[block][!group][slot] = regs->now;
    }
}

void rkre_regfile_finish_task(rkre_regfile *regs, uint32_t enable)
{
    for (rkre_block block = RKRE_BLOCK_CNA; block < RKRE_BLOCK_COUNT; block++)
        if (enable & rkre_block_enable(block) && regs->toggles[block])
            regs->group[block] ^= 1;
    regs->now++;
}
