#include "decode/traffic.h"

#include <inttypes.h>

#include "core/output.h"
#include "decode/operation/view.h"

enum {
    STREAMS = 16,     /* of compressed weights */
    STREAM_UNIT = 16, /* bytes */
};

static uint64_t product(uint64_t a, uint64_t b)
{
    uint64_t result;
    return __builtin_mul_overflow(a, b, &result) ? INT64_MAX : RKRE_MIN(result, INT64_MAX);
}

static void add(uint64_t *sum, uint64_t more)
{
    *sum = RKRE_MIN(*sum + more, (uint64_t)INT64_MAX);
}

static uint64_t cube_bytes(const rkre_operand *cube, uint64_t atom)
{
    return product((uint64_t)cube->height * cube->width,
                   rkre_align((uint64_t)bytes_of(cube->dtype, cube->channels), atom));
}

static uint64_t feature_bytes(const rkre_step *step, const rkre_fields *f)
{
    const rkre_soc *soc = rkre_dict_soc(step->dict);
    rkre_operand fetched = step->op.operands[RKRE_OPERAND_INPUT];
    if (rkre_step_value(step, f->data_reuse, 0) && !rkre_soc_has(soc, RKRE_TRAIT_SHARED_ROWS))
        return 0;
    /* A row may be padded to more pixels than are fetched. Some chips count an image's in atoms. */
    int64_t width = rkre_step_value(step, f->dma_width, 0);
    bool in_atoms =
        fetched.layout == LAYOUT_PIXELS && rkre_soc_has(soc, RKRE_TRAIT_IMAGE_STRIDE_ATOMS);
    if (!in_atoms && width > 0 && width < fetched.width)
        fetched.width = (uint32_t)width;
    return cube_bytes(&fetched, fetched.layout == LAYOUT_PIXELS ? 1 : soc->atom_bytes);
}

/* Of eight channels: a 32-bit addend, and up to three 16-bit operands, by the bits of `use`. */
static uint64_t block_bytes(const rkre_step *step, const rkre_field *use)
{
    uint64_t parts = (uint64_t)rkre_step_value(step, use, 0) & 0xf;
    return 8 * sizeof(int16_t) * ((uint64_t)__builtin_popcountll(parts) + (parts & 1));
}

static uint64_t weight_bytes(const rkre_step *step, const rkre_fields *f)
{
    uint64_t compressed = 0;
    if (rkre_step_value(step, f->weight_reuse, 0))
        return 0;
    if (!rkre_step_value(step, f->decompress, 0))
        return (uint64_t)step->op.operands[RKRE_OPERAND_WEIGHTS].end;
    for (size_t i = 0; i < STREAMS; i++)
        compressed += (uint32_t)rkre_step_value(step, f->all[RKRE_SETTING_stream_0 + i], -1) + 1U;
    return compressed * STREAM_UNIT;
}

static uint64_t operand_bytes(const rkre_step *step, rkre_operand_role role)
{
    const rkre_fields *f = rkre_dict_bindings(step->dict);
    const rkre_operand *operand = &step->op.operands[role];
    uint64_t atom = rkre_dict_soc(step->dict)->atom_bytes;
    if (role == RKRE_OPERAND_WEIGHTS)
        return weight_bytes(step, f);
    if (role == RKRE_OPERAND_INPUT && step->enable & rkre_block_enable(RKRE_BLOCK_CNA))
        return feature_bytes(step, f);
    /* These keep a piece of each atom, and pack the pieces. */
    if (role == RKRE_OPERAND_OUTPUT &&
        (rkre_step_value(step, f->regroup, 0) || rkre_step_value(step, f->minmax, 0)) &&
        f->surface_length)
        return product((uint32_t)rkre_step_value(step, f->surface_length, 0), atom);
    /* Surfaces that only fill a group are neither read nor written. */
    rkre_operand moved = *operand;
    if (step->op.real_n < step->op.n)
        moved.channels = RKRE_MIN(moved.channels, step->op.real_n);
    /* Operands that are the same for all channels are one more block. */
    bool is_bs = role == RKRE_OPERAND_BS;
    if ((is_bs || role == RKRE_OPERAND_BN) && f->bs_shared_use)
        return rkre_ceil_div(moved.channels, 8) * block_bytes(step, is_bs ? f->bs_use : f->bn_use) +
               block_bytes(step, is_bs ? f->bs_shared_use : f->bn_shared_use);
    if (operand->mapped && operand->layout == LAYOUT_PER_CHANNEL)
        return rkre_ceil_div(moved.channels, moved.group) * (uint64_t)moved.group_stride;
    return cube_bytes(&moved, atom);
}

/* A transposed convolution spreads each input pixel; the zeros between them are no work. */
static uint64_t count_macs(const rkre_operation *op)
{
    const rkre_operand *input = &op->operands[RKRE_OPERAND_INPUT];
    if (!op->operands[RKRE_OPERAND_WEIGHTS].used)
        return 0;
    uint64_t pixels = op->window.transposed ? (uint64_t)input->height * input->width : op->m;
    uint64_t taps = (uint64_t)op->window.kernel[0] * op->window.kernel[1];
    return product(product(pixels, taps),
                   (uint64_t)op->real_n * (op->kind == RKRE_OP_DEPTHWISE ? 1 : op->real_k));
}

void rkre_traffic_add(rkre_traffic *traffic, const rkre_step *step)
{
    traffic->tasks++;
    if (step->op.kind == RKRE_OP_UNKNOWN) {
        traffic->uncounted++;
        return;
    }
    add(&traffic->macs, count_macs(&step->op));
    for (const rkre_access *a = step->accesses; a < step->accesses + step->access_count; a++) {
        uint64_t bytes = operand_bytes(step, a->role);
        add(&traffic->bytes[a->role], bytes);
        add(a->written ? &traffic->written : &traffic->read, bytes);
    }
}

void rkre_traffic_sum(rkre_traffic *traffic, const rkre_traffic *more)
{
    add(&traffic->tasks, more->tasks);
    add(&traffic->uncounted, more->uncounted);
    add(&traffic->macs, more->macs);
    add(&traffic->read, more->read);
    add(&traffic->written, more->written);
    for (size_t role = 0; role < RKRE_OPERAND_COUNT; role++)
        add(&traffic->bytes[role], more->bytes[role]);
}

void rkre_traffic_text(const rkre_traffic *traffic, rkre_text *text)
{
    const uint64_t *bytes = traffic->bytes;
    uint64_t others = bytes[RKRE_OPERAND_BS] + bytes[RKRE_OPERAND_BN];
    rkre_text_size(text, traffic->read);
    rkre_text_puts(text, " read (features ");
    rkre_text_size(text, bytes[RKRE_OPERAND_INPUT] + bytes[RKRE_OPERAND_EW]);
    rkre_text_puts(text, ", weights ");
    rkre_text_size(text, bytes[RKRE_OPERAND_WEIGHTS]);
    if (others) {
        rkre_text_puts(text, ", per channel ");
        rkre_text_size(text, others);
    }
    rkre_text_puts(text, "), ");
    rkre_text_size(text, traffic->written);
    rkre_text_puts(text, " written");
    if (traffic->uncounted)
        rkre_text_printf(text, "; without %" PRIu64 " unknown task%s", traffic->uncounted,
                         rkre_plural(traffic->uncounted));
}

void rkre_traffic_put(const rkre_traffic *traffic, rkre_text *text)
{
    rkre_put(text, "macs", traffic->macs, "bytes_read", traffic->read, "bytes_written",
             traffic->written, "uncounted_tasks", RKRE_IF(traffic->uncounted, traffic->uncounted));
    rkre_begin_object(text, "bytes_by_operand");
    for (rkre_operand_role role = 0; role < RKRE_OPERAND_COUNT; role++)
        rkre_put(text, rkre_operand_name(role), traffic->bytes[role]);
    rkre_end_object(text);
}
