/* The PC: fetches each task's words, writes the registers, starts the blocks, follows the link. */
#include "npu/model/chips/chip.h"
#include "npu/model/lut.h"

enum {
    WORK_PER_WORD = 256,
    POINTER_CORE_SHIFT = 28, /* where the driver puts the core's number in a pointer */
};

/* The pairs of interrupt bits, for group 0. */
enum {
    DONE_CNA = 0x15,
    DONE_CORE = 0x40,
    DONE_DPU = 0x100,
    DONE_PPU = 0x400,
};

typedef struct fetch {
    rkre_link link;
    bool marked, started;
    bool loads_lut;
    uint32_t pointers; /* enable bits of the blocks whose pointer this task wrote */
} fetch;

static uint32_t blocks(rkre_block first, rkre_block second)
{
    return rkre_block_enable(first) | rkre_block_enable(second);
}

static int write_pc(rkre_exec *job, fetch *next, uint16_t offset, uint32_t value)
{
    if (offset == RKRE_OFFSET_LINK) {
        next->link.address = value & ~(uint32_t)(RKRE_ATOM - 1);
        next->link.linked = true;
    } else if (offset == RKRE_OFFSET_AMOUNT) {
        next->link.amount = (uint16_t)value;
    } else if (value) {
        const rkre_register *reg = rkre_dict_at(job->model->dict, offset);
        return rkre_refuse(job, NULL, "%s (0x%04x): a write from a regcmd is not modelled",
                           reg ? reg->name : "PC", offset);
    }
    return 0;
}

static int write_pointer(rkre_exec *job, fetch *next, const rkre_register *reg, uint32_t value)
{
    rkre_block block = (rkre_block)(reg->offset >> 12);
    bool drivers = block <= RKRE_BLOCK_CORE && rkre_soc_has_hazard(job->model->soc, "core-pointer");
    if (drivers && (value >> POINTER_CORE_SHIFT & 3) != job->kick->core)
        return rkre_hang(job, NULL, "%s = 0x%x overwrites the number of core %u", reg->name, value,
                         job->kick->core);
    next->pointers |= rkre_block_enable(block);
    return 0;
}

static bool is_past_its_block(const rkre_dict *dict, uint16_t offset)
{
    size_t count;
    bool before = false;
    const rkre_register *regs = rkre_dict_registers(dict, &count);
    for (const rkre_register *reg = regs; reg < regs + count; reg++) {
        if (reg->offset >> 12 == offset >> 12 && reg->offset > offset)
            return false;
        before |= reg->offset >> 12 == offset >> 12;
    }
    return before;
}

static int write_register(rkre_exec *job, fetch *next, uint16_t offset, uint32_t value)
{
    const rkre_register *reg = rkre_dict_at(job->model->dict, offset);
    if (!reg && value && is_past_its_block(job->model->dict, offset))
        return rkre_assume(job, ASSUME_STRAY_WORD, NULL, "0x%04x is no register", offset);
    if (!reg && value)
        return rkre_refuse(job, NULL,
                           "register 0x%04x = 0x%x is not in the %s's dictionary; the program may "
                           "be for another SoC",
                           offset, value, job->model->soc->title);
    if (!reg)
        return 0;
    if (rkre_regfile_is_pointer(offset) && write_pointer(job, next, reg, value) < 0)
        return -1;
    rkre_regfile_write(&job->core->regs, offset, value);
    next->loads_lut |= rkre_lut_access(job, reg);
    return 0;
}

static int obey(rkre_exec *job, fetch *next, uint64_t word)
{
    uint16_t target = rkre_word_target(word), offset = rkre_word_offset(word);
    if (word == 0)
        return 0;
    if (target == RKRE_TARGET_MARKER) {
        next->marked = true;
        return 0;
    }
    if (target == RKRE_TARGET_START && offset == RKRE_OFFSET_START) {
        next->started = true;
        job->enable = rkre_word_value(word);
        return 0;
    }
    if (target == 0 || target != rkre_offset_target(offset))
        return rkre_assume(job, ASSUME_STRAY_WORD, NULL,
                           "target 0x%04x is not the block of register 0x%04x", target, offset);
    if (target == RKRE_TARGET_PC)
        return write_pc(job, next, offset, rkre_word_value(word));
    return write_register(job, next, offset, rkre_word_value(word));
}

/* Obeys the words that `task` points at, and leaves their trailer in `next`. */
static int fetch_task(rkre_exec *job, const rkre_link *task, fetch *next)
{
    uint32_t count = (task->amount + 1) * job->model->soc->amount_scale;
    rkre_dma port = {.job = job, .base = task->address};
    *next = (fetch){0};
    if (rkre_exec_charge(job, count, WORK_PER_WORD) < 0)
        return -1;
    for (uint32_t i = 0; i < count && !next->started; i++) {
        uint64_t word;
        rkre_dma_read(&port, i * sizeof word, &word, sizeof word);
        if (rkre_exec_status(job) < 0 || obey(job, next, word) < 0)
            return -1;
    }
    if (!next->started)
        return rkre_hang(job, NULL,
                         "the %u words fetched (PC_REGISTER_AMOUNTS = %u) end before the trailer's "
                         "start word, so the task never starts",
                         count, task->amount);
    return next->marked
               ? 0
               : rkre_assume(job, ASSUME_NO_MARKER, NULL, "the trailer lacks its 0x0041 word");
}

/* A block whose size was never written in the group that runs has nothing to count down. */
static int check_programmed(rkre_exec *job, const int64_t *size)
{
    if (rkre_exec_written(job, size))
        return rkre_settings_settle(job);
    return rkre_hang(job, size,
                     "never written in this register group; a task inherits from two tasks back");
}

int rkre_pc_start_blocks(rkre_exec *job)
{
    const rkre_settings *set = &job->set;
    uint32_t convolution =
        blocks(RKRE_BLOCK_CNA, RKRE_BLOCK_CORE) | rkre_block_enable(RKRE_BLOCK_DPU);
    uint32_t alone = blocks(RKRE_BLOCK_DPU, RKRE_BLOCK_DPU_RDMA);
    uint32_t pooling = blocks(RKRE_BLOCK_PPU, RKRE_BLOCK_PPU_RDMA);
    const rkre_chip *chip = job->model->chip;
    job->first_spoiled = SIZE_MAX;
    job->halves_groups = false;
    if (chip->restate && chip->restate(job) < 0)
        return -1;

    uint32_t first = job->enable & ~rkre_block_enable(RKRE_BLOCK_PPU);
    if (first == convolution || first == (convolution | alone) || first == alone) {
        int (*run)(rkre_exec *) = first == alone ? rkre_dpu_run_alone : rkre_core_run;
        if (check_programmed(job, first == alone ? &set->read_channels : &set->in_channels) < 0)
            return -1;
        return first == job->enable ? run(job) : rkre_link_run(job, run);
    }
    if (job->enable == pooling)
        return check_programmed(job, &set->pool_channels) < 0 ? -1 : rkre_ppu_run(job);
    if ((job->enable & convolution) == convolution || (job->enable & alone) == alone ||
        (job->enable & pooling) == pooling)
        return rkre_refuse(job, NULL, "enable bitmap 0x%x is not modelled", job->enable);
    return rkre_hang(job, NULL, "enable bitmap 0x%x starts no whole pipeline: nothing is written",
                     job->enable);
}

static uint32_t done_bits(const rkre_exec *job, rkre_block block, uint32_t bits)
{
    return rkre_exec_enables(job, block) ? bits << job->core->regs.group[block] : 0;
}

static int run_task(rkre_exec *job, const fetch *words, uint32_t last_enable)
{
    rkre_regfile *regs = &job->core->regs;
    uint32_t alone = blocks(RKRE_BLOCK_DPU, RKRE_BLOCK_DPU_RDMA);

    if (words->loads_lut && job->kick->pingpong && job->kick->task_count > 1 &&
        rkre_assume(job, ASSUME_LUT_UNDER_PINGPONG, NULL,
                    "a chain loads a LUT under the ping-pong flag") < 0)
        return -1;
    if (job->enable == alone && last_enable == alone && (words->pointers & alone) != alone)
        rkre_warn(job, NULL,
                  "a chained DPU-only task that does not write DPU_S_POINTER and "
                  "DPU_RDMA_RDMA_S_POINTER repeats the task before it");
    else if (rkre_settings_read(job) < 0)
        return -1;
    if (rkre_pc_start_blocks(job) < 0)
        return -1;

    job->result->raw_status =
        done_bits(job, RKRE_BLOCK_CNA, DONE_CNA) | done_bits(job, RKRE_BLOCK_CORE, DONE_CORE) |
        done_bits(job, RKRE_BLOCK_DPU, DONE_DPU) | done_bits(job, RKRE_BLOCK_PPU, DONE_PPU);
    rkre_regfile_finish_task(regs, job->enable);
    return 0;
}

int rkre_pc_start(rkre_exec *job)
{
    const rkre_kick *kick = job->kick;
    job->link =
        (rkre_link){kick->address & ~(uint32_t)(RKRE_ATOM - 1), (uint16_t)kick->amount, true};
    if (kick->task_count == 0)
        return rkre_hang(job, NULL, "PC_TASK_CON.TASK_NUMBER = 0: no task runs");
    return 0;
}

int rkre_pc_step(rkre_exec *job)
{
    fetch next;
    uint32_t last_enable = job->enable;
    job->result->raw_status = 0;
    if (!job->link.linked)
        return rkre_hang(job, NULL, "task %u of %u has no link (PC_BASE_ADDRESS) to the next",
                         job->result->task_counter - 1, job->kick->task_count);
    if (fetch_task(job, &job->link, &next) < 0 || run_task(job, &next, last_enable) < 0)
        return -1;
    job->result->task_counter++;
    job->link = next.link;
    return 0;
}
