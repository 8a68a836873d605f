/* Rules on where a task reads and writes. */
#include <string.h>

#include "lint/check.h"

enum {
    REGCMD_ALIGNMENT = 16
};

static rkre_span program_span(const rkre_task *task)
{
    uint64_t address = (uint32_t)task->address;
    return (rkre_span){address,
                       address + ((uint64_t)task->amount + RKRE_TRAILER_WORDS) * sizeof(uint64_t)};
}

void rkre_lint_find_programs(rkre_linter *l)
{
    l->programs.count = 0;
    if (!lint_knows(l, RKRE_UNKNOWN_RECORDS | RKRE_UNKNOWN_ADDRESSES))
        return;
    for (size_t i = 0; i < l->submit->task_count; i++)
        l->out_of_memory |= !rkre_spans_add(&l->programs, program_span(&l->submit->tasks[i]));
    rkre_spans_merge(&l->programs);
}

/* Buffers are mapped in whole pages, whatever size was asked for. */
static const rkre_buffer *buffer_at(const rkre_linter *l, uint64_t address)
{
    const rkre_buffer *buffer = rkre_memory_find(l->memory, l->submit->domain, address);
    return buffer ? buffer
                  : rkre_memory_find(l->memory, l->submit->domain, address - address % RKRE_PAGE);
}

/* Whether another task record of this submit points at the same words. Looks only near by. */
static bool is_shared(const rkre_linter *l)
{
    const rkre_submit *submit = l->submit;
    size_t at = (size_t)(l->step->task - submit->tasks);
    for (size_t i = at - RKRE_MIN(at, 64); i < RKRE_MIN(submit->task_count, at + 64); i++)
        if (i != at && submit->tasks[i].address == l->step->task->address)
            return lint_knows(l, RKRE_UNKNOWN_RECORDS);
    return false;
}

/* The end of the output's last surface that holds a real channel. */
static int64_t real_output_end(const rkre_linter *l)
{
    const rkre_operand *output = &l->op.operands[RKRE_OPERAND_OUTPUT];
    if (!output->mapped || !l->op.real_n || l->op.real_n >= output->channels)
        return output->end;
    uint32_t channel = (l->op.real_n - 1) | (output->atom_elements - 1);
    return (rkre_operand_element(output, 0, output->height - 1, output->width - 1, channel) + 1) *
           rkre_dtype_bits(output->dtype) / 8;
}

/* Checks `first` to `end` against the buffer that holds `address`. */
static void check_access(rkre_linter *l, const rkre_field *field, const char *what,
                         uint64_t address, int64_t first, int64_t end, bool written)
{
    const rkre_buffer *buffer = buffer_at(l, address);
    if (!buffer) {
        rkre_lint_report(
            l, RULE_UNMAPPED_ADDRESS, field, "the %s address 0x%08llx lies outside every buffer%s",
            what, (unsigned long long)address,
            is_shared(l)
                ? "; another task record shares this regcmd, so it may have been rebased twice"
                : "");
        return;
    }
    long long offset = (long long)(address - buffer->address);
    long long size = (long long)rkre_align(buffer->size, RKRE_PAGE);
    /* Whether a board writes surfaces that only fill a group up has not been measured. */
    bool only_surplus = written && offset + first >= 0 && offset + real_output_end(l) <= size;
    if (offset + first < 0 || offset + end > size)
        (only_surplus ? rkre_lint_doubt : rkre_lint_report)(
            l, RULE_BUFFER_OVERRUN, field,
            "the %s is %s from byte %lld to %lld of buffer %u%s%s%s, which has %lld", what,
            written ? "written" : "read", offset + first, offset + end, buffer->id,
            buffer->role[0] ? " (" : "", buffer->role, buffer->role[0] ? ")" : "", size);
    else if (written && buffer->id == l->submit->task_buffer)
        rkre_lint_doubt(l, RULE_PROGRAM_OVERWRITTEN, field, "the output lies in the task buffer");
    rkre_span span = {(uint64_t)RKRE_MAX(offset + first, 0), (uint64_t)(offset + RKRE_MAX(end, 1))};
    bool constant = field && (field == l->f->weight_address || field == l->f->bs_address ||
                              field == l->f->bn_address);
    /* An old model keeps other constants beside its weights too, and the pixel that is pooled only
     * to end a job of several cores. */
    const rkre_operand *input = &l->op.operands[RKRE_OPERAND_INPUT];
    constant |= field && l->compiled && field == l->f->ew_address;
    constant |= field && l->op.kind == RKRE_OP_POOLING && input->width == 1 && input->height == 1;
    rkre_lint_caches_access(l, buffer, span, what, written, constant);
}

static void check_alignment(rkre_linter *l, rkre_operand_role role)
{
    const rkre_operand *operand = &l->op.operands[role];
    if (!operand->used)
        return;
    /* Where the field lacks the low bits, they show only in its register. */
    uint32_t address =
        rkre_regfile_read(l->step->regs, operand->field->offset) + (uint32_t)l->submit->base;
    if (address % l->soc->atom_bytes)
        rkre_lint_report(l, RULE_MISALIGNED_ADDRESS, operand->field,
                         "0x%08x is not a multiple of %u", address, l->soc->atom_bytes);
}

/* Whether a task that has yet to run loses its start word to a write of `span`. */
static bool wipes_later_task(const rkre_linter *l, rkre_span span)
{
    for (size_t i = 1; l->step->position + i < l->step->range->count; i++) {
        const rkre_task *task = l->step->task + i;
        long start = rkre_lint_start_word(task);
        uint64_t address = (uint32_t)task->address + (uint64_t)start * sizeof(uint64_t);
        if (start >= 0 && address >= span.start && address < span.end)
            return true;
    }
    return false;
}

static void check_output(rkre_linter *l, const rkre_operand *output)
{
    int64_t address = (int64_t)output->address;
    /* The vendor aims the dummy output of a LUT load at the regcmd itself. */
    if (!output->used || l->op.kind == RKRE_OP_LUT_LOAD)
        return;
    rkre_span span = {RKRE_MAX(address + output->first, 0), address + RKRE_MAX(output->end, 1)};
    const rkre_span *program = rkre_spans_overlap(&l->programs, span);
    if (program)
        (wipes_later_task(l, span) ? rkre_lint_report : rkre_lint_doubt)(
            l, RULE_PROGRAM_OVERWRITTEN, output->field,
            "the output at 0x%08x overlaps the regcmd at 0x%08x", (uint32_t)address,
            (uint32_t)program->start);
    long long bytes = (long long)output->width * output->height * output->channels *
                      rkre_dtype_bits(output->dtype) / 8;
    if (output->mapped && bytes > output->end - output->first)
        rkre_lint_report(l, RULE_OUTPUT_OVERLAP, output->field,
                         "%lld bytes of output go to a space of %lld", bytes,
                         (long long)(output->end - output->first));
}

/* A tile that goes on exactly where the one before stopped, but in another buffer, has run off the
 * end of its own. Two outputs may lie side by side, though, so that alone is only suspect. */
static void check_continuation(rkre_linter *l, const rkre_operand *output)
{
    const rkre_operand *before = &l->last_output;
    if (!l->step->position || !before->mapped || !output->used ||
        output->address !=
            before->address + before->channels / before->group * (uint64_t)before->group_stride)
        return;
    const rkre_buffer *own = buffer_at(l, before->address), *other = buffer_at(l, output->address);
    const rkre_operand *input = &l->op.operands[RKRE_OPERAND_INPUT],
                       *weights = &l->op.operands[RKRE_OPERAND_WEIGHTS];
    if (!own || !other || own == other || !weights->used || buffer_at(l, input->address) == own)
        return;
    bool foreign = buffer_at(l, input->address) == other ||
                   buffer_at(l, weights->address) == other || strcmp(own->role, other->role) != 0;
    (foreign ? rkre_lint_report
             : rkre_lint_doubt)(l, RULE_BUFFER_OVERRUN, output->field,
                                "the output goes on from that of the task before, past the end of "
                                "buffer %u and into buffer %u",
                                own->id, other->id);
}

static void check_program(rkre_linter *l)
{
    rkre_span span = program_span(l->step->task);
    if (span.start % REGCMD_ALIGNMENT)
        rkre_lint_report(l, RULE_MISALIGNED_ADDRESS, NULL,
                         "the regcmd address 0x%08x is not a multiple of %d", (uint32_t)span.start,
                         REGCMD_ALIGNMENT);
    if (lint_knows(l, RKRE_UNKNOWN_BUFFERS))
        check_access(l, NULL, "regcmd", span.start, 0, (int64_t)(span.end - span.start), false);
}

void rkre_lint_memory(rkre_linter *l)
{
    static const char *const names[RKRE_OPERAND_COUNT] = {
        "input", "weight", "BS operand", "BN operand", "EW operand", "output",
    };
    check_output(l, &l->op.operands[RKRE_OPERAND_OUTPUT]);
    if (!lint_knows(l, RKRE_UNKNOWN_ADDRESSES))
        return;
    if (lint_knows(l, RKRE_UNKNOWN_RECORDS))
        check_program(l);
    check_alignment(l, RKRE_OPERAND_WEIGHTS);
    check_alignment(l, RKRE_OPERAND_OUTPUT);

    if (!lint_knows(l, RKRE_UNKNOWN_BUFFERS))
        return;
    check_continuation(l, &l->op.operands[RKRE_OPERAND_OUTPUT]);
    l->last_output = l->op.operands[RKRE_OPERAND_OUTPUT];
    for (size_t i = 0; i < l->step->access_count; i++) {
        const rkre_access *access = &l->step->accesses[i];
        const rkre_operand *operand = access->operand;
        check_access(l, operand->field, names[access->role], operand->address, operand->first,
                     operand->end, access->written);
    }
}
