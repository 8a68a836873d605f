/* What an operand's bytes tell of a hazard that its registers leave open. */
#include "lint/check.h"

typedef enum contents {
    UNKNOWN,
    ZEROS,
    VALUES,
} contents;

static contents look_at(const rkre_linter *l, rkre_span span)
{
    const rkre_buffer *buffer = rkre_memory_find(l->memory, l->submit->domain, span.start);
    if (!buffer || span.end > buffer->address + buffer->size ||
        !lint_knows(l, RKRE_UNKNOWN_ADDRESSES))
        return UNKNOWN;
    for (uint64_t at = span.start; at < span.end;) {
        rkre_extent run = rkre_memory_run(buffer, at - buffer->address);
        uint64_t size = RKRE_MIN(run.size, span.end - at);
        if (run.lost)
            return UNKNOWN;
        for (uint64_t i = 0; run.bytes && i < size; i++)
            if (run.bytes[i])
                return VALUES;
        at += size;
    }
    return ZEROS;
}

lint_padding rkre_lint_padding(const rkre_linter *l, const rkre_operand *operand, int64_t first,
                               int64_t kept, int64_t gap)
{
    int64_t bits = rkre_dtype_bits(operand->dtype);
    uint64_t start = operand->address + first * bits / 8, middle = start + kept * bits / 8;
    contents before = look_at(l, (rkre_span){start, middle});
    contents after = look_at(l, (rkre_span){middle, middle + gap * bits / 8});
    if (!operand->mapped || before == UNKNOWN || after == UNKNOWN)
        return PADDING_UNKNOWN;
    return before == VALUES && after == ZEROS ? PADDING_PRESENT : PADDING_ABSENT;
}

typedef struct lost_rows {
    const rkre_linter *l;
    uint32_t first_pixel;
    bool kept_values;
} lost_rows;

static bool is_missed(void *context, const rkre_atom *atom)
{
    lost_rows *rows = context;
    contents held = look_at(rows->l, atom->bytes);
    if (atom->pixel >= rows->first_pixel)
        return held != ZEROS;
    rows->kept_values |= held == VALUES;
    return false;
}

/* An input that is all zeros was never filled in, and tells nothing of the next one. */
static bool ends_in_zeros(const rkre_linter *l, const rkre_operand *input, uint32_t first_row)
{
    lost_rows rows = {l, .first_pixel = first_row * input->width};
    return lint_bits(l, l->f->cvt_bypass) && rkre_operand_is_listable(input) &&
           !rkre_operand_each_atom(input, is_missed, &rows) && rows.kept_values;
}

bool rkre_lint_spoils_only_zeros(const rkre_linter *l, uint32_t rows_held)
{
    const rkre_window_shape *window = &l->op.window;
    uint32_t reach = window->kernel[0] > 1 ? (window->kernel[0] - 1) * window->dilation[0] : 0;
    return reach < rows_held && !lint_bits(l, l->f->data_reuse) &&
           ends_in_zeros(l, &l->op.operands[RKRE_OPERAND_INPUT], rows_held - reach);
}

bool rkre_lint_loses_only_zeros(const rkre_linter *l, const rkre_field *wrapped, uint64_t meant)
{
    const rkre_fields *f = l->f;
    rkre_operand input = l->op.operands[RKRE_OPERAND_INPUT];
    const rkre_buffer *buffer = rkre_memory_find(l->memory, l->submit->domain, input.address);
    if (wrapped != f->in_height || !lint_runs(l, RKRE_BLOCK_CNA) || !buffer || meant > UINT16_MAX ||
        lint_bits(l, f->pad_value))
        return false;
    uint32_t kept = input.height;
    input.height = (uint32_t)meant;
    input.end = input.first + (int64_t)buffer->size;
    return ends_in_zeros(l, &input, kept);
}
