#include "replay/footprint.h"

#include <stdlib.h>

#include "core/util.h"

bool rkre_spans_add(rkre_spans *spans, rkre_span span)
{
    rkre_span *item = RKRE_PUSH(spans->items, spans->count, spans->capacity);
    if (item)
        *item = span;
    return item != NULL;
}

static int by_start(const void *a, const void *b)
{
    uint64_t left = ((const rkre_span *)a)->start, right = ((const rkre_span *)b)->start;
    return (left > right) - (left < right);
}

void rkre_spans_merge(rkre_spans *spans)
{
    if (!spans->count)
        return;
    qsort(spans->items, spans->count, sizeof *spans->items, by_start);
    rkre_span *last = spans->items;
    for (const rkre_span *span = last + 1; span < spans->items + spans->count; span++) {
        if (span->start < last->end)
            last->end = RKRE_MAX(last->end, span->end);
        else
            *++last = *span;
    }
    spans->count = last - spans->items + 1;
}

bool rkre_spans_overlap(const rkre_spans *spans, rkre_span span)
{
    size_t low = 0, high = spans->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (spans->items[middle].end <= span.start)
            low = middle + 1;
        else
            high = middle;
    }
    return low < spans->count && spans->items[low].start < span.end;
}

rkre_span rkre_operand_span(const rkre_operand *operand, const rkre_memory *memory, uint32_t domain)
{
    int64_t address = (int64_t)operand->address;
    if (operand->end > operand->first)
        return (rkre_span){RKRE_MAX(address + operand->first, 0),
                           RKRE_MAX(address + operand->end, 0)};
    const rkre_buffer *buffer = rkre_memory_find(memory, domain, operand->address);
    return (rkre_span){operand->address,
                       buffer ? buffer->address + buffer->size : operand->address};
}

bool rkre_operand_is_listable(const rkre_operand *operand)
{
    double bytes = (double)operand->kernels * operand->height * operand->width * operand->channels *
                   rkre_dtype_bits(operand->dtype) / 8;
    double extent = (double)(operand->end - operand->first);
    return operand->mapped && bytes > 0 && bytes <= extent && extent <= RKRE_MAX_BUFFER_BYTES;
}

bool rkre_operand_each_atom(const rkre_operand *operand, rkre_atom_visitor *visit, void *context)
{
    int64_t bits = rkre_dtype_bits(operand->dtype);
    uint32_t step = RKRE_MAX(operand->atom_elements, 1);
    for (uint32_t pixel = 0; pixel < operand->height * operand->width; pixel++) {
        uint32_t y = pixel / operand->width, x = pixel % operand->width;
        for (uint32_t channel = 0; channel < operand->channels; channel += step) {
            uint32_t count = RKRE_MIN(step, operand->channels - channel);
            uint64_t start =
                operand->address + rkre_operand_element(operand, 0, y, x, channel) * bits / 8;
            rkre_atom atom = {pixel, channel, count, {start, start + (count * bits + 7) / 8}};
            if (visit(context, &atom))
                return true;
        }
    }
    return false;
}

static bool add_task(rkre_footprint *footprint, const rkre_memory *memory, const rkre_step *step,
                     const rkre_operation *op)
{
    uint32_t domain = step->submit->domain;
    for (rkre_operand_role role = 0; role < RKRE_OPERAND_COUNT; role++) {
        const rkre_operand *operand = &op->operands[role];
        if (!operand->used)
            continue;
        rkre_written entry = {step->task->index, step->core, op->kind == RKRE_OP_GEMM, *operand};
        if (!footprint->stray.operand.field && !rkre_memory_find(memory, domain, operand->address))
            footprint->stray = entry;
        bool output = role == RKRE_OPERAND_OUTPUT;
        if (!rkre_spans_add(output ? &footprint->writes : &footprint->reads,
                            rkre_operand_span(operand, memory, domain)))
            return false;
        if (!output)
            continue;
        if (!RKRE_PUSH(footprint->written, footprint->written_count, footprint->written_capacity))
            return false;
        footprint->written[footprint->written_count - 1] = entry;
    }
    return true;
}

int rkre_footprint_of(rkre_walker *walker, const rkre_describer *describer,
                      const rkre_memory *memory, const rkre_submit *submit,
                      rkre_footprint *footprint, rkre_error *err)
{
    rkre_walker_start(walker, submit);
    for (const rkre_step *step; (step = rkre_walker_next(walker));) {
        rkre_operation op;
        rkre_describe(describer, step, &op);
        if (!add_task(footprint, memory, step, &op))
            return rkre_fail_memory(err);
    }
    rkre_spans_merge(&footprint->reads);
    rkre_spans_merge(&footprint->writes);
    return 0;
}

void rkre_footprint_free(rkre_footprint *footprint)
{
    free(footprint->reads.items);
    free(footprint->writes.items);
    free(footprint->written);
    *footprint = (rkre_footprint){0};
}
