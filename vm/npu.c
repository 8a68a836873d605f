/* The NPU's side of its registers. They are plain memory, so a write shows only in what it leaves:
 * each register that starts something is set to a value that no driver writes, and then watched.
 * The machine is paused while the model runs, so a kick takes none of its time. */
#include <errno.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "core/util.h"
#include "vm/machine.h"

enum {
    PC_VERSION = 0x00,
    PC_ENABLE = 0x08,
    PC_ADDRESS = 0x10,
    PC_AMOUNT = 0x14,
    PC_MASK = 0x20,
    PC_CLEAR = 0x24,
    PC_STATUS = 0x28,
    PC_RAW_STATUS = 0x2c,
    PC_TASK_CON = 0x30,
    PC_BASE = 0x34,
    PC_COUNTER = 0x3c,
    PC_LATER_COUNTER = 0x48, /* where the RK3576 and RK3562 have it */

    MMU_DIRECTORY = RKRE_VM_MMU_OFFSET,
    MMU_STATUS = RKRE_VM_MMU_OFFSET + 0x04,
    MMU_FAULT_ADDRESS = RKRE_VM_MMU_OFFSET + 0x0c,
    MMU_RAW_STATUS = RKRE_VM_MMU_OFFSET + 0x14,
    MMU_CLEAR = RKRE_VM_MMU_OFFSET + 0x18,
    MMU_INT_STATUS = RKRE_VM_MMU_OFFSET + 0x20,
};

enum {
    UNWRITTEN = 0xe, /* in PC_ENABLE and PC_BASE, where these bits are reserved */
    /* Paging, and stalled. Linux gives a command a millisecond, too short to answer in. With this
     * status it gives up only on those whose failure it ignores. */
    MMU_READY = 0x5,
    MMU_FAULT_IS_WRITE = 0x20,
    MMU_PAGE_FAULT = 0x1,
};

enum {
    MS = 1000000,
    BUSY_POLL_NS = MS / 10,
    IDLE_POLL_NS = MS,
    BUSY_FOR_NS = 50 * MS,
    BASE_WAIT_NS = 20 * MS,     /* for a driver that does not write PC_BASE */
    PARTNER_WAIT_NS = 200 * MS, /* for the other cores of a multi-core program */
};

typedef enum core_state {
    IDLE,
    RUNNING,
    HUNG,
} core_state;

typedef struct core {
    uint32_t address; /* of its registers */
    core_state state;
    rkre_vm_kick job;
    rkre_vm_space space;
    uint32_t partners; /* cores that the tasks are for, this one included */
    uint64_t seen_ns, due_ns;
} core;

struct rkre_vm_npu {
    rkre_qemu *qemu;
    const rkre_soc *soc;
    const rkre_vm_options *options;
    rkre_model *model;
    rkre_vm_observer *observer; /* NULL when nobody watches */
    core cores[RKRE_MAX_CORES];
    uint32_t submits;
    uint64_t active_ns;
};

static _Atomic uint32_t *word_at(const rkre_vm_npu *npu, uint32_t address)
{
    return (_Atomic uint32_t *)(npu->qemu->memory + (address - RKRE_VM_RAM));
}

#define REGISTER(npu, core, offset) (*word_at(npu, (core)->address + (offset)))

rkre_vm_npu *rkre_vm_npu_create(rkre_qemu *qemu, const rkre_dict *dict,
                                const rkre_vm_options *options, rkre_error *err)
{
    rkre_vm_npu *npu = calloc(1, sizeof *npu);
    if (!npu) {
        rkre_error_set(err, "out of memory");
        return NULL;
    }
    *npu = (rkre_vm_npu){.qemu = qemu, .soc = rkre_dict_soc(dict), .options = options};
    rkre_model_options model = options->npu.model;
    model.room = rkre_vm_room;
    if (!(npu->model = rkre_model_create(dict, &model, err)) ||
        ((options->capture || options->npu.observe) &&
         !(npu->observer = rkre_vm_observer_create(npu->soc, options, err)))) {
        rkre_vm_npu_finish(npu, NULL);
        return NULL;
    }
    for (uint32_t i = 0; i < npu->soc->cores; i++) {
        core *it = &npu->cores[i];
        it->address = rkre_vm_core_address(npu->soc, i);
        it->job.kick.core = i;
        REGISTER(npu, it, PC_VERSION) = npu->soc->hw_version;
        REGISTER(npu, it, PC_ENABLE) = UNWRITTEN;
        REGISTER(npu, it, PC_BASE) = UNWRITTEN;
        REGISTER(npu, it, MMU_STATUS) = MMU_READY;
    }
    return npu;
}

int rkre_vm_npu_finish(rkre_vm_npu *npu, rkre_error *err)
{
    if (!npu)
        return 0;
    int result = rkre_vm_observer_finish(npu->observer, err);
    for (size_t i = 0; i < RKRE_MAX_CORES; i++)
        rkre_chain_free(&npu->cores[i].job.chain);
    rkre_model_free(npu->model);
    free(npu);
    return result;
}

RKRE_PRINTF(3, 4)
static void blame_driver(rkre_vm_npu *npu, const core *it, const char *format, ...)
{
    const rkre_vdriver_options *told = &npu->options->npu;
    char reason[256], line[300];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    snprintf(line, sizeof line, "the driver %s", reason);
    if (told->log)
        told->log(told->context,
                  &(rkre_fault){RKRE_FAULT_DRIVER, -1, it->job.kick.core, -1, NULL, reason, line});
}

static void set_status(rkre_vm_npu *npu, const core *it, uint32_t raw)
{
    REGISTER(npu, it, PC_RAW_STATUS) = raw;
    REGISTER(npu, it, PC_STATUS) = raw & REGISTER(npu, it, PC_MASK);
}

static void acknowledge(rkre_vm_npu *npu, const core *it)
{
    uint32_t cleared = atomic_exchange(&REGISTER(npu, it, PC_CLEAR), 0);
    if (cleared)
        set_status(npu, it, REGISTER(npu, it, PC_RAW_STATUS) & ~cleared);
    if (atomic_exchange(&REGISTER(npu, it, MMU_CLEAR), 0)) {
        REGISTER(npu, it, MMU_RAW_STATUS) = 0;
        REGISTER(npu, it, MMU_INT_STATUS) = 0;
    }
}

static void end_jobs(rkre_vm_npu *npu, core *const *group, size_t count, rkre_done done)
{
    const rkre_vm_kick *jobs[RKRE_MAX_CORES];
    for (size_t i = 0; i < count; i++) {
        jobs[i] = &group[i]->job;
        group[i]->state = done.error ? HUNG : IDLE;
        done.core_mask |= 1U << jobs[i]->kick.core;
    }
    done.submit = jobs[0]->kick.submit;
    if (npu->observer)
        rkre_vm_observe_kicks(npu->observer, &group[0]->space, jobs, count, done);
}

static void abandon(rkre_vm_npu *npu, core *it)
{
    if (it->state != RUNNING)
        return;
    it->job.kick.submit = npu->submits++;
    end_jobs(npu, &it, 1, (rkre_done){.error = ECANCELED});
}

/* The lines read as asserted, so the end of a reset leaves a bit set. */
static void watch_reset(rkre_vm_npu *npu, core *it)
{
    uint32_t index = it->job.kick.core;
    if (!atomic_exchange(word_at(npu, RKRE_VM_RESETS + 4 * index), 0))
        return;
    abandon(npu, it);
    it->state = IDLE;
    rkre_model_reset_core(npu->model, index);
    set_status(npu, it, 0);
}

/* Drivers write the task count, the base and then PC_ENABLE, which rknpu sets back to 0 at once and
 * rocket when it is done. So a 0 there means a start only after the base. */
static bool is_kicked(rkre_vm_npu *npu, core *it, uint64_t now)
{
    if (!REGISTER(npu, it, PC_TASK_CON))
        return false;
    it->seen_ns = it->seen_ns ? it->seen_ns : now;
    uint32_t enable = REGISTER(npu, it, PC_ENABLE);
    return enable != UNWRITTEN &&
           (enable || REGISTER(npu, it, PC_BASE) != UNWRITTEN || now - it->seen_ns > BASE_WAIT_NS);
}

static void take_kick(rkre_vm_npu *npu, core *it, uint64_t now)
{
    rkre_kick *kick = &it->job.kick;
    watch_reset(npu, it);
    if (it->state != IDLE)
        blame_driver(npu, it, "started core %u %s", kick->core,
                     it->state == HUNG ? "after a hang, without a reset" : "while it was running");
    if (it->state == HUNG)
        rkre_model_reset_core(npu->model, kick->core);
    abandon(npu, it);
    uint32_t control = atomic_exchange(&REGISTER(npu, it, PC_TASK_CON), 0);
    uint32_t base = atomic_exchange(&REGISTER(npu, it, PC_BASE), UNWRITTEN);
    REGISTER(npu, it, PC_ENABLE) = UNWRITTEN;
    kick->address = REGISTER(npu, it, PC_ADDRESS);
    kick->amount = REGISTER(npu, it, PC_AMOUNT);
    kick->task_count = control & npu->soc->max_tasks_per_kick;
    kick->pingpong = control & (npu->soc->max_tasks_per_kick + 1);
    kick->base = base == UNWRITTEN ? kick->base : base;
    it->job.int_mask = REGISTER(npu, it, PC_MASK);
    it->space = (rkre_vm_space){npu->qemu, .directory = REGISTER(npu, it, MMU_DIRECTORY)};
    rkre_vm_space unwatched = it->space;
    rkre_bus bus = rkre_vm_bus(&unwatched);
    rkre_chain_fetch(&it->job.chain, npu->soc, &bus, kick);
    it->partners = rkre_tasks_cores(it->job.chain.tasks, it->job.chain.count);
    it->state = RUNNING;
    it->seen_ns = 0;
    it->due_ns = now + (uint64_t)npu->options->kick_ms * npu->options->slowness * MS;
    set_status(npu, it, 0);
}

static void raise_page_fault(rkre_vm_npu *npu, const core *it, const rkre_vm_space *space)
{
    REGISTER(npu, it, MMU_FAULT_ADDRESS) = space->fault_address;
    REGISTER(npu, it, MMU_STATUS) = MMU_READY | (space->fault_writes ? MMU_FAULT_IS_WRITE : 0);
    REGISTER(npu, it, MMU_RAW_STATUS) = MMU_PAGE_FAULT;
    REGISTER(npu, it, MMU_INT_STATUS) = MMU_PAGE_FAULT;
    rkre_qemu_interrupt(npu->qemu, RKRE_VM_MMU_IRQ + it->job.kick.core);
}

/* Shows how one core ended. False when it raises no interrupt. */
static bool finish(rkre_vm_npu *npu, const core *it, rkre_kick_result *result)
{
    const rkre_kick *kick = &it->job.kick;
    bool ended = result->end == RKRE_KICK_DONE && result->task_counter == kick->task_count;
    REGISTER(npu, it, PC_COUNTER) = result->task_counter;
    REGISTER(npu, it, PC_LATER_COUNTER) = result->task_counter;
    REGISTER(npu, it, PC_CLEAR) = 0;
    set_status(npu, it, ended ? result->raw_status : 0);
    if (*result->reason)
        rkre_vreport(&npu->options->npu, kick->submit, kick->core,
                     ended ? result->reason_task : result->task_counter, result);
    if (ended && !rkre_vjudge_interrupt(it->job.int_mask, result))
        rkre_vreport(&npu->options->npu, kick->submit, kick->core, kick->task_count - 1, result);
    if (REGISTER(npu, it, PC_STATUS))
        rkre_qemu_interrupt(npu->qemu, RKRE_VM_CORE_IRQ + kick->core);
    return ended && result->end == RKRE_KICK_DONE;
}

static void run(rkre_vm_npu *npu, core *const *group, size_t count)
{
    rkre_kick kicks[RKRE_MAX_CORES];
    rkre_kick_result results[RKRE_MAX_CORES] = {{0}};
    // NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): a running core is in its own group
    rkre_vm_space *space = &group[0]->space;
    const rkre_number_set *hangs = &npu->options->hangs;
    uint32_t submit = npu->submits++;
    for (size_t i = 0; i < count; i++) {
        group[i]->job.kick.submit = submit;
        kicks[i] = group[i]->job.kick;
    }
    if (count < group[0]->partners)
        blame_driver(npu, group[0], "started %zu of the %u cores that wait for each other", count,
                     group[0]->partners);
    rkre_qemu_pause(npu->qemu);
    space->observer = npu->observer;
    rkre_bus bus = rkre_vm_bus(space);
    size_t last = 0;
    if (hangs->count && rkre_number_set_has(hangs, submit))
        results[0].end = RKRE_KICK_HANG;
    else
        last = rkre_model_kick_together(npu->model, &bus, kicks, count, results);
    if (space->faulted && space->directory)
        raise_page_fault(npu, group[last], space);
    rkre_done done = {0};
    for (size_t i = 0; i < count; i++) {
        if (!finish(npu, group[i], &results[i]))
            done.error = ETIMEDOUT;
        done.task_counter += results[i].task_counter;
        done.int_status = REGISTER(npu, group[i], PC_STATUS);
    }
    end_jobs(npu, group, count, done);
    rkre_qemu_resume(npu->qemu);
}

/* Cores that wait for each other run as one job, once they have all been started. */
static void run_if_due(rkre_vm_npu *npu, core *it, uint64_t now)
{
    core *group[RKRE_MAX_CORES];
    size_t count = 0;
    for (core *other = npu->cores; other < npu->cores + npu->soc->cores; other++)
        if (other->state == RUNNING && now >= other->due_ns &&
            (other == it || (it->partners > 1 && other->partners == it->partners)))
            group[count++] = other;
    if (it->state == RUNNING && now >= it->due_ns &&
        (count >= it->partners || now >= it->due_ns + PARTNER_WAIT_NS))
        run(npu, group, count);
}

long rkre_vm_npu_poll(rkre_vm_npu *npu)
{
    uint64_t now = rkre_now_ns();
    core *end = npu->cores + npu->soc->cores;
    for (core *it = npu->cores; it < end; it++) {
        acknowledge(npu, it);
        watch_reset(npu, it);
        if (is_kicked(npu, it, now))
            take_kick(npu, it, now);
    }
    for (core *it = npu->cores; it < end; it++) {
        bool was_running = it->state == RUNNING;
        run_if_due(npu, it, now);
        if (was_running && it->state != RUNNING)
            npu->active_ns = rkre_now_ns();
    }
    return now < npu->active_ns + BUSY_FOR_NS ? BUSY_POLL_NS : IDLE_POLL_NS;
}
