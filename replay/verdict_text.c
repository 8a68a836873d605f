/* The verdicts of a replay, for people and as JSON. */
#include <inttypes.h>
#include <string.h>

#include "core/output.h"
#include "core/util.h"
#include "decode/layers.h"
#include "npu/assumed.h"
#include "replay/verdict.h"

enum {
    MOST_SUBMITS_LISTED = 10
};

static bool passes(const rkre_verdict *verdict)
{
    return verdict->kind == RKRE_VERDICT_SAME || verdict->kind == RKRE_VERDICT_RAN;
}

bool rkre_verdicts_pass(const rkre_verdicts *verdicts)
{
    for (size_t i = 0; i < verdicts->count; i++)
        if (!passes(&verdicts->items[i]))
            return false;
    return true;
}

static double value_of(const rkre_mismatch *mismatch, uint32_t bits)
{
    return rkre_dtype_load(mismatch->dtype, &bits, 0);
}

static void draw_map(const rkre_mismatch *mismatch, rkre_text *text)
{
    rkre_text_printf(
        text, "  map of %u x %u, a character for %u x %u: . same, x different, - never written\n",
        mismatch->rows, mismatch->columns, mismatch->rows_per_cell, mismatch->columns_per_cell);
    for (uint32_t row = 0; row < RKRE_MAP_ROWS && *mismatch->map[row]; row++)
        rkre_text_printf(text, "  %6u %s\n", row * mismatch->rows_per_cell, mismatch->map[row]);
}

static void describe_mismatch(const rkre_mismatch *mismatch, rkre_text *text)
{
    if (!mismatch->in_task) {
        rkre_text_printf(text,
                         "  first at buf%u+0x%" PRIx64 ", which is no known element of an output\n",
                         mismatch->buffer, mismatch->offset);
        return;
    }
    rkre_text_printf(text, "  first in task %u on core %u", mismatch->task, mismatch->core);
    rkre_layer_aside(mismatch->layer, text);
    rkre_text_printf(text,
                     ", row %u, column %u (buf%u+0x%" PRIx64 "): "
                     "recorded %.9g (0x%x), replayed %.9g (0x%x)\n",
                     mismatch->row, mismatch->column, mismatch->buffer, mismatch->offset,
                     value_of(mismatch, mismatch->recorded_bits), mismatch->recorded_bits,
                     value_of(mismatch, mismatch->replayed_bits), mismatch->replayed_bits);
    rkre_text_printf(text, "  %" PRIu64 " of that task's %" PRIu64 " %s elements differ",
                     mismatch->wrong, (uint64_t)mismatch->rows * mismatch->columns,
                     rkre_dtype_name(mismatch->dtype));
    if (mismatch->unwritten)
        rkre_text_printf(text, ", and the replay never wrote %" PRIu64, mismatch->unwritten);
    rkre_text_puts(text, "\n");
    if (mismatch->recorded_zeros)
        rkre_text_puts(
            text,
            "  the capture has only zeros there: the recorded job may never have written them\n");
    draw_map(mismatch, text);
}

static void describe_failure(const rkre_verdict *verdict, rkre_text *text)
{
    rkre_text_printf(text, "submit %u: %s", verdict->submit, rkre_verdict_name(verdict->kind));
    if (verdict->kind == RKRE_VERDICT_DIFFERENT) {
        rkre_text_printf(
            text, ": %" PRIu64 " of %" PRIu64 " bytes%s", verdict->differing, verdict->compared,
            verdict->inputs_missing ? "; it reads memory that the capture may not hold" : "");
    } else if (verdict->kind == RKRE_VERDICT_UNWRITTEN) {
        rkre_text_printf(text, ": the output of task %" PRId64 " was never written", verdict->task);
        rkre_layer_aside(verdict->layer, text);
    } else {
        if (verdict->task >= 0)
            rkre_text_printf(text, " at task %" PRId64, verdict->task);
        rkre_text_puts(text, verdict->hung_in_capture ? ", and failed in the capture too: " : ": ");
        rkre_text_safe(text, verdict->reason);
    }
    rkre_text_puts(text, "\n");
}

static void conclude(const rkre_verdicts *verdicts, const rkre_header *header,
                     const rkre_device_info *device, rkre_text *text)
{
    uint64_t tasks = 0, bytes = 0, unchecked = 0, failed = 0;
    const rkre_verdict *first_failed = NULL;
    for (const rkre_verdict *v = verdicts->items; v < verdicts->items + verdicts->count; v++) {
        tasks += v->tasks;
        bytes += v->compared;
        unchecked += v->kind == RKRE_VERDICT_RAN;
        if (!passes(v) && !failed++)
            first_failed = v;
    }
    size_t count = verdicts->count;
    if (first_failed)
        rkre_text_printf(text, "%s: %" PRIu64 " of %zu submit%s failed",
                         rkre_verdict_name(first_failed->kind), failed, count, rkre_plural(count));
    else
        rkre_text_printf(text, "%s: %zu submit%s, %" PRIu64 " task%s", bytes ? "same" : "ran",
                         count, rkre_plural(count), tasks, rkre_plural(tasks));
    if (!failed && bytes)
        rkre_text_printf(text, ", %" PRIu64 " bytes bit for bit", bytes);
    if (unchecked && strcmp(header->source, "rknn") != 0)
        rkre_text_printf(text, "; the capture has no outputs to compare for %" PRIu64 " submit%s",
                         unchecked, rkre_plural(unchecked));
    rkre_text_printf(text, "\noracle: %s, on %s", rkre_oracle_name(device->oracle), device->name);
    if (bytes && strcmp(header->device, "silicon") == 0)
        rkre_text_puts(text, ", against outputs that the capture has from silicon");
    rkre_assumed_names(device->assumed, text);
    rkre_text_puts(text, "\n");
}

void rkre_verdicts_text(const rkre_verdicts *verdicts, const rkre_header *header,
                        const rkre_device_info *device, rkre_text *text)
{
    size_t listed = 0;
    bool mapped = false;
    for (const rkre_verdict *v = verdicts->items; v < verdicts->items + verdicts->count; v++) {
        /* The job that stopped the replay is always shown. */
        if (passes(v) || (listed++ >= MOST_SUBMITS_LISTED && !v->reason))
            continue;
        describe_failure(v, text);
        if (v->kind == RKRE_VERDICT_DIFFERENT && !mapped) {
            describe_mismatch(&verdicts->mismatch, text);
            mapped = true;
        }
    }
    if (verdicts->overflowed)
        rkre_text_printf(text,
                         "warning: fp16 cannot hold %" PRIu64
                         " of the inputs' values, which became infinite\n",
                         verdicts->overflowed);
    rkre_assumed_lines(device->assumed, text);
    conclude(verdicts, header, device, text);
}

static void put_mismatch(const rkre_mismatch *m, rkre_text *text)
{
    rkre_begin_object(text, "first");
    rkre_put(text, "buffer", m->buffer, "offset", m->offset);
    if (m->in_task) {
        rkre_put(text, "task", m->task, "core", m->core, "row", m->row, "column", m->column,
                 "dtype", rkre_dtype_name(m->dtype));
        rkre_layer_put(m->layer, text);
        rkre_put(text, "recorded", value_of(m, m->recorded_bits), "recorded_bits",
                 rkre_hex(m->recorded_bits, 1), "replayed", value_of(m, m->replayed_bits),
                 "replayed_bits", rkre_hex(m->replayed_bits, 1));
        rkre_put(text, "rows", m->rows, "columns", m->columns, "wrong", m->wrong, "unwritten",
                 m->unwritten, "cell", RKRE_NUMBERS(m->rows_per_cell, m->columns_per_cell));
        rkre_begin_array(text, "map");
        for (size_t row = 0; row < RKRE_MAP_ROWS && *m->map[row]; row++)
            rkre_put_item(text, m->map[row]);
        rkre_end_array(text);
    }
    rkre_end_object(text);
}

void rkre_verdicts_json(const rkre_verdicts *verdicts, const rkre_device_info *device,
                        rkre_text *text)
{
    bool mapped = false;
    for (const rkre_verdict *v = verdicts->items; v < verdicts->items + verdicts->count; v++) {
        rkre_begin_object(text, NULL);
        rkre_put(text, "submit", v->submit, "verdict", rkre_verdict_name(v->kind), "oracle",
                 rkre_oracle_name(device->oracle), "tasks", v->tasks, "compared", v->compared,
                 "differing", v->differing);
        rkre_put(text, "task", RKRE_IF(v->task >= 0, v->task), "inputs_missing",
                 RKRE_IF(v->inputs_missing, v->inputs_missing), "reason",
                 RKRE_IF(v->reason, v->reason));
        rkre_put(text, "inputs_overflowed", RKRE_IF(verdicts->overflowed, verdicts->overflowed));
        rkre_layer_put(v->layer, text);
        rkre_assumed_put(device->assumed, text);
        if (v->kind == RKRE_VERDICT_DIFFERENT && !mapped) {
            put_mismatch(&verdicts->mismatch, text);
            mapped = true;
        }
        rkre_end_line(text);
    }
}
