#include "npu/model/exec.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    VECTOR_ALIGNMENT = 64
};

static const rkre_field *field_of(const rkre_exec *job, const int64_t *setting)
{
    return setting ? job->model->fields->all[setting - job->set.all] : NULL;
}

RKRE_PRINTF(5, 0)
static const char *describe(const rkre_exec *job, const int64_t *setting, char *out, size_t size,
                            const char *format, va_list arguments)
{
    const rkre_field *field = field_of(job, setting);
    size_t used = 0;
    if (field) {
        snprintf(out, size,
                 field->kind == RKRE_FIELD_ADDRESS ? "%s = 0x%x: " : "%s = %u: ", field->full_name,
                 rkre_regfile_bits(&job->core->regs, field));
        used = strlen(out);
    }
    vsnprintf(out + used, size - used, format, arguments);
    return field ? field->full_name : NULL;
}

void rkre_exec_end(rkre_exec *job, rkre_kick_end end, const int64_t *setting, const char *format,
                   ...)
{
    rkre_kick_result *result = job->result;
    if (result->end != RKRE_KICK_DONE || (end == RKRE_KICK_DONE && result->reason[0]))
        return;
    result->end = end;
    result->reason_task = result->task_counter;
    va_list arguments;
    va_start(arguments, format);
    result->field =
        describe(job, setting, result->reason, sizeof result->reason, format, arguments);
    va_end(arguments);
}

int rkre_assume(rkre_exec *job, rkre_assumption_id id, const int64_t *setting, const char *format,
                ...)
{
    rkre_assumed *assumed = job->model->options.assumed;
    uint32_t task = job->result->task_counter;
    if (!assumed || job->assumed_in[id] == task + 1)
        return 0;
    rkre_assumption_use *use = &assumed->uses[id];
    if (!use->tasks) {
        va_list arguments;
        va_start(arguments, format);
        use->field = describe(job, setting, use->detail, sizeof use->detail, format, arguments);
        va_end(arguments);
        use->submit = job->kick->submit;
        use->core = job->kick->core;
        use->task = job->kick->first_task + task;
    }
    if (use->forbidden) {
        size_t count;
        assumed->refusals++;
        return rkre_refuse(job, NULL, "%s; that takes the assumption %s", use->detail,
                           rkre_assumptions(&count)[id].name);
    }
    use->tasks++;
    job->assumed_in[id] = task + 1;
    return 0;
}

bool rkre_exec_has(const rkre_exec *job, const int64_t *setting)
{
    return field_of(job, setting) != NULL;
}

bool rkre_exec_written(const rkre_exec *job, const int64_t *setting)
{
    const rkre_field *field = field_of(job, setting);
    return field && (!field->reg || rkre_regfile_stamp(&job->core->regs, field->offset));
}

/* Whether the field holds `expected`, as far as its bits can; if not, `bits` would. */
static bool holds(rkre_exec *job, const int64_t *setting, int64_t expected, uint32_t *bits)
{
    const rkre_field *field = field_of(job, setting);
    if (!field || *setting == expected)
        return true;
    uint32_t all_ones = field->mask >> field->low, change = (uint32_t)(expected - *setting);
    *bits = (rkre_regfile_bits(&job->core->regs, field) + change) & all_ones;
    if (change & all_ones)
        return false;
    rkre_warn(job, setting, "%" PRId64 " overflows its %u bits", expected, field->width);
    return true;
}

int rkre_exec_expect(rkre_exec *job, const int64_t *setting, int64_t expected)
{
    uint32_t bits;
    if (holds(job, setting, expected, &bits))
        return 0;
    return rkre_refuse(job, setting, "not modelled; the task's other fields call for %u", bits);
}

int rkre_assume_equal(rkre_exec *job, rkre_assumption_id id, const int64_t *setting,
                      int64_t expected)
{
    uint32_t bits;
    if (holds(job, setting, expected, &bits))
        return 0;
    job->set.all[setting - job->set.all] = expected;
    return rkre_assume(job, id, setting, "%staken as %u",
                       rkre_exec_written(job, setting) ? "" : "never written, and ", bits);
}

int rkre_exec_charge(rkre_exec *job, uint64_t items, uint64_t cost)
{
    if (job->only_checks)
        return -1;
    if (cost && items > job->work_left / cost)
        return rkre_refuse(job, NULL, "the job is past the limit of %" PRIu64 " multiply-adds",
                           job->model->options.max_work);
    job->work_left -= items * cost;
    return 0;
}

void *rkre_exec_scratch(rkre_exec *job, rkre_scratch_id id, size_t size)
{
    rkre_model *model = job->model;
    if (model->scratch[id] && size <= model->scratch_size[id])
        return model->scratch[id];
    free(model->scratch[id]);
    model->scratch_size[id] = rkre_align(size + 1, VECTOR_ALIGNMENT);
    model->scratch[id] = aligned_alloc(VECTOR_ALIGNMENT, model->scratch_size[id]);
    if (!model->scratch[id])
        rkre_exec_end(job, RKRE_KICK_UNSUPPORTED, NULL, "out of memory");
    return model->scratch[id];
}

void rkre_spoil(uint8_t *bytes, size_t size, uint64_t seed)
{
    /* With bit 6 clear in every byte, no exponent is all ones. */
    for (size_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)((rkre_random(&seed) & 0x9f) | 0x20);
}

rkre_dma rkre_dma_open(rkre_exec *job, const int64_t *setting, uint32_t alignment)
{
    uint32_t address = (uint32_t)*setting & ~(alignment - 1);
    return (rkre_dma){.job = job, .setting = setting, .base = address + job->kick->base};
}

static bool move_to(rkre_dma *port, uint32_t address, bool write)
{
    const rkre_bus *bus = port->job->bus;
    uint64_t available = 0;
    port->start = address;
    port->bytes = NULL;
    if (rkre_exec_status(port->job) == 0)
        port->bytes = bus->map(bus->context, address, write, &available);
    port->size = port->bytes ? RKRE_MIN(available, (UINT64_C(1) << 32) - address) : 0;
    if (port->size == 0)
        rkre_exec_end(port->job, RKRE_KICK_HANG, port->setting,
                      "a %s at 0x%08x is outside every buffer, which stalls the IOMMU",
                      write ? "write" : "read", address);
    return port->size != 0;
}

void rkre_dma_copy(rkre_dma *port, int64_t offset, void *bytes, size_t size, bool write)
{
    uint8_t *ours = bytes;
    uint32_t address = (uint32_t)(port->base + (uint64_t)offset);
    while (size && move_to(port, address, write)) {
        size_t part = (size_t)RKRE_MIN(size, port->size);
        memcpy(write ? port->bytes : ours, write ? ours : port->bytes, part);
        ours += part;
        address += (uint32_t)part;
        size -= part;
    }
    if (!write)
        memset(ours, 0, size);
}

void rkre_dma_atoms(rkre_dma *port, int64_t offset, int64_t step, uint8_t *atoms, size_t pitch,
                    size_t size, size_t count, bool write)
{
    for (; count; count--, offset += step, atoms += pitch) {
        uint8_t *place =
            step < 0 ? NULL : rkre_dma_cached(port, offset, (count - 1) * (size_t)step + size);
        if (place) {
            if (write)
                rkre_copy_atoms(place, (size_t)step, atoms, pitch, size, count);
            else
                rkre_copy_atoms(atoms, pitch, place, (size_t)step, size, count);
            return;
        }
        rkre_dma_copy(port, offset, atoms, size, write);
    }
}

const uint8_t *rkre_dma_view(rkre_dma *port, size_t size, rkre_scratch_id id)
{
    if (!move_to(port, port->base, false))
        return NULL;
    if (size <= port->size)
        return port->bytes;
    /* Nothing is allocated for bytes that are not there. */
    for (uint64_t seen = port->size; seen < size; seen += port->size)
        if (!move_to(port, (uint32_t)(port->base + seen), false))
            return NULL;
    uint8_t *copy = rkre_exec_scratch(port->job, id, size);
    if (copy)
        rkre_dma_copy(port, 0, copy, size, false);
    return copy;
}
