#include "replay/relocate.h"

#include <stdlib.h>
#include <string.h>

#include "core/util.h"
#include "replay/edit.h"

enum {
    TASK_ALIGNMENT = 64,
    MAX_TASK_WORDS = 1 << 17, /* what a 16-bit amount can fetch */
};

typedef struct relocator {
    rkre_placement *placement;
    const rkre_memory *memory;
    const rkre_submit *submit;
    const rkre_device_info *device;
    rkre_relocation *out;
    rkre_map tasks_by_address; /* made when a link first leads elsewhere than to the next task */
} relocator;

const rkre_field *rkre_word_address(const rkre_dict *dict, const rkre_submit *submit, uint64_t word,
                                    uint64_t *address)
{
    const rkre_register *reg = rkre_dict_at(dict, rkre_word_offset(word));
    if (!reg || !reg->address || reg->offset >> 12 == RKRE_BLOCK_PC)
        return NULL;
    *address = (uint32_t)(rkre_field_quantity(reg->address, rkre_word_value(word)) + submit->base);
    return reg->address;
}

/* Where an address goes that no buffer holds. On a board that is the spare page before our regcmds.
 * On the model it is the far end from where the driver allocates, so that using it hangs. */
static uint32_t nowhere(const relocator *r)
{
    if (r->device->kernel)
        return r->out->regcmds->address;
    return r->device->driver == RKRE_DRIVER_ROCKET ? 0xfff00000 : RKRE_PAGE;
}

static int move_address(relocator *r, uint64_t *word, rkre_error *err)
{
    uint64_t address;
    const rkre_field *field = rkre_word_address(r->device->dict, r->submit, *word, &address);
    if (!field)
        return 0;
    const rkre_buffer *buffer = rkre_memory_find(r->memory, r->submit->domain, address);
    uint32_t value = rkre_word_value(*word);
    if (buffer) {
        const rkre_region *region = rkre_placement_add(r->placement, buffer, err);
        if (!region)
            return -1;
        address = region->bo->address + rkre_region_offset(region, address);
    } else {
        address = rkre_field_get(field, value) ? nowhere(r) : 0;
    }
    *word = rkre_word_with_value(*word, rkre_field_set(field, value, address / field->scale));
    return 0;
}

static uint32_t place_of(const relocator *r, size_t task)
{
    return r->out->regcmds->address + (uint32_t)r->out->tasks[task].offset;
}

static int move_link(relocator *r, size_t task, uint64_t *word, rkre_error *err)
{
    const rkre_submit *submit = r->submit;
    uint32_t target = rkre_word_value(*word);
    if (task + 1 < submit->task_count && target == (uint32_t)submit->tasks[task + 1].address) {
        *word = rkre_word_with_value(*word, place_of(r, task + 1));
        return 0;
    }
    for (size_t i = r->tasks_by_address.count ? 0 : submit->task_count; i-- > 0;)
        if (!rkre_map_put(&r->tasks_by_address, (uint32_t)submit->tasks[i].address, i))
            return rkre_fail_memory(err);
    const uint64_t *other = rkre_map_get(&r->tasks_by_address, target);
    if (target)
        *word = rkre_word_with_value(*word, other ? place_of(r, *other) : nowhere(r));
    return 0;
}

static int copy_words(relocator *r, size_t position, rkre_error *err)
{
    const rkre_task *task = &r->submit->tasks[position];
    uint64_t *words = (uint64_t *)(r->out->regcmds->bytes + r->out->tasks[position].offset);
    for (uint32_t i = 0; i < task->word_count; i++) {
        uint64_t word = task->words[i];
        if ((rkre_word_is_link(word) ? move_link(r, position, &word, err)
                                     : move_address(r, &word, err)) < 0)
            return -1;
        words[i] = word;
    }
    return 0;
}

static int lay_out(relocator *r, rkre_error *err)
{
    uint64_t size = RKRE_PAGE;
    for (size_t i = 0; i < r->submit->task_count; i++) {
        const rkre_task *task = &r->submit->tasks[i];
        if (task->amount > MAX_TASK_WORDS)
            return rkre_fail(err, "task %u: no NPU fetches %u words", task->index, task->amount);
        r->out->tasks[i] = (rkre_job_task){
            NULL, size, task->amount, rkre_task_enable(task), task->int_mask, task->op_idx};
        /* One more, as the PC fetches words in pairs. */
        uint64_t words = RKRE_MAX(task->word_count, task->amount + RKRE_TRAILER_WORDS) + 1;
        size += rkre_align(words * sizeof(uint64_t), TASK_ALIGNMENT);
    }
    rkre_bo *bo = r->out->regcmds =
        rkre_placement_take(r->placement, size, r->out->job.domain, err);
    if (!bo)
        return -1;
    memset(bo->bytes, 0, bo->size);
    for (size_t i = 0; i < r->submit->task_count; i++)
        r->out->tasks[i].bo = bo;
    return 0;
}

static void assign_cores(const relocator *r)
{
    rkre_job *job = &r->out->job;
    rkre_range ranges[RKRE_MAX_CORES];
    size_t count = rkre_submit_ranges(r->submit, r->device->soc, ranges);
    job->any_core = r->submit->core_mask == 0;
    for (const rkre_range *range = ranges; range < ranges + count; range++) {
        uint32_t core = job->any_core ? 0 : range->core;
        job->cores[core].tasks =
            r->out->tasks + (range->count ? range->tasks - r->submit->tasks : 0);
        job->cores[core].count = range->count;
    }
}

int rkre_relocate(rkre_placement *placement, const rkre_memory *memory, const rkre_submit *submit,
                  rkre_relocation *out, rkre_error *err)
{
    *out = (rkre_relocation){
        .job.pingpong = submit->flags & RKRE_JOB_PINGPONG,
        .job.domain = rkre_placement_domain(placement, submit->domain),
        .job.timeout_ms = submit->timeout,
    };
    if (!(out->tasks = calloc(submit->task_count, sizeof *out->tasks)))
        return rkre_fail_memory(err);
    relocator r = {placement, memory, submit, rkre_device_about(placement->device), out, {0}};
    int result = lay_out(&r, err);
    for (size_t i = 0; result == 0 && i < submit->task_count; i++)
        result = copy_words(&r, i, err);
    rkre_map_free(&r.tasks_by_address);
    if (result < 0)
        return -1;
    assign_cores(&r);
    return rkre_bo_to_device(out->regcmds, 0, out->regcmds->size, err);
}

void rkre_relocation_free(rkre_placement *placement, rkre_relocation *relocation)
{
    rkre_placement_give_back(placement, relocation->regcmds);
    free(relocation->tasks);
}
