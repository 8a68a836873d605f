#include "synth/gemm/layout.h"

#include <inttypes.h>
#include <string.h>

#include "core/util.h"
#include "synth/pack.h"

enum {
    /* Past this the weights leave the buffer room for only a few rows of A, and every tile reads
     * all of them again. */
    SLICE_K = 4096,
    RUN_ATOMS = 4, /* of fp16, in a block of B */
};

static int check_types(const rkre_request *gemm, rkre_error *err)
{
    rkre_dtype in = gemm->in, sum = rkre_sum_type(in);
    bool common = in == RKRE_FP16 || in == RKRE_INT8;
    if (in == RKRE_INT32 || in == RKRE_FP32)
        return rkre_fail(err, "the NPU does not multiply %s; use %s", rkre_dtype_name(in),
                         in == RKRE_FP32 ? "tf32, which takes fp32 operands" : "int16");
    bool planes = rkre_soc_shares_cbuf(gemm->soc);
    if (planes && !common)
        return rkre_fail(err, "the %s is known to multiply only fp16 and int8", gemm->soc->title);
    if (!planes && !rkre_soc_has(gemm->soc, RKRE_TRAIT_GEMM_TYPES) && (!common || gemm->out != sum))
        return rkre_fail(err, "the %s is known to do only fp16 to fp32 and int8 to int32",
                         gemm->soc->title);
    if (gemm->out != sum && !(common && gemm->out == in))
        return rkre_fail(err, "%s operands give %s%s%s, not %s", rkre_dtype_name(in),
                         rkre_dtype_name(sum), common ? " or " : "",
                         common ? rkre_dtype_name(in) : "", rkre_dtype_name(gemm->out));
    return 0;
}

static int check_request(const rkre_request *gemm, rkre_error *err)
{
    const rkre_soc *soc = gemm->soc;
    if (!rkre_soc_has(soc, RKRE_TRAIT_GEMM))
        return rkre_fail(err, "no GEMM plan is known for the %s", soc->title);
    if (RKRE_MIN(gemm->m, RKRE_MIN(gemm->k, gemm->n)) < 1 ||
        RKRE_MAX(gemm->m, RKRE_MAX(gemm->k, gemm->n)) > RKRE_REQUEST_MAX_SIZE)
        return rkre_fail(err, "M, K and N must be 1 to %d", RKRE_REQUEST_MAX_SIZE);
    return check_types(gemm, err);
}

/* All units here are powers of two, and divisions would be much of a small product's planning. */
static uint32_t round_up(uint32_t value, uint32_t unit)
{
    return (value + unit - 1) & -unit;
}

static void set_blocks(rkre_layout *layout, unsigned bits)
{
    uint32_t atom = layout->gemm->soc->atom_bytes;
    layout->group = 16 * atom >> __builtin_ctz(RKRE_MIN(bits, 16));
    layout->channel_group = RKRE_MIN(32, 32 * atom >> __builtin_ctz(bits));
}

static void set_slices(rkre_layout *layout, unsigned bits)
{
    const rkre_request *gemm = layout->gemm;
    /* A tf32 channel takes the room of two fp16 ones. */
    uint32_t weight = bits == 32 ? 2 : 1;
    uint32_t whole_k = gemm->whole_k ? gemm->whole_k : RKRE_VENDOR_MAX_K;
    /* A longer group of kernels can touch more banks than a core has for its weights. */
    if (layout->planes)
        whole_k = RKRE_MIN(whole_k, SLICE_K);
    layout->slices = gemm->k * weight <= whole_k ? 1 : rkre_ceil_div(gemm->k * weight, SLICE_K);
    if (gemm->cut.slices)
        layout->slices = gemm->cut.slices;
    uint32_t k = layout->slices > 1 ? rkre_ceil_div(gemm->k, layout->slices) : gemm->k;
    layout->k = layout->channels = round_up(k, layout->channel_group);
    /* No public layer shows how a last run of three atoms is packed, so that one is padded. */
    uint32_t lanes = gemm->soc->atom_bytes * 8 / bits;
    if (layout->planes && layout->slices == 1 &&
        rkre_ceil_div(k % layout->channel_group, lanes) != RUN_ATOMS - 1) {
        layout->k = round_up(k, lanes);
        layout->channels = k;
    }
    layout->row_bytes = layout->k * bits / 8;
    layout->written = layout->slices > 1 ? rkre_sum_type(gemm->in) : gemm->out;
}

static void measure(rkre_layout *layout, const rkre_request *gemm)
{
    unsigned bits = rkre_dtype_bits(gemm->in);
    layout->gemm = gemm;
    layout->planes = rkre_soc_shares_cbuf(gemm->soc);
    layout->native = gemm->ac_native || layout->planes;
    set_blocks(layout, bits);
    set_slices(layout, bits);
    layout->n = round_up(gemm->n, layout->group);
    layout->rows = layout->native && gemm->m > 1 ? rkre_align(gemm->m, 4) : gemm->m;
    layout->a_rows = layout->planes ? gemm->m : layout->rows;
    layout->bytes[RKRE_OPERAND_A] = (uint64_t)layout->a_rows * layout->row_bytes;
    layout->bytes[RKRE_OPERAND_B] =
        (uint64_t)layout->n * round_up(layout->k, layout->channel_group) * bits / 8;
    layout->bytes[RKRE_OPERAND_C] =
        (uint64_t)layout->rows * layout->n * rkre_dtype_bits(layout->written) / 8;
}

int rkre_layout_init(rkre_layout *layout, const rkre_request *gemm, rkre_error *err)
{
    if (check_request(gemm, err) < 0)
        return -1;
    measure(layout, gemm);
    return 0;
}

rkre_layout rkre_layout_of(const rkre_request *gemm)
{
    rkre_layout layout;
    measure(&layout, gemm);
    return layout;
}

/* How many of the user's channels a slice has; the rest is padding. */
static uint32_t channels_in(const rkre_layout *layout, uint32_t slice)
{
    uint32_t first = slice * layout->k;
    return first < layout->gemm->k ? RKRE_MIN(layout->k, layout->gemm->k - first) : 0;
}

static void put_a(const rkre_layout *layout, const void *a, void *device)
{
    const rkre_request *gemm = layout->gemm;
    unsigned bits = rkre_dtype_bits(gemm->in);
    size_t size = rkre_dense_bytes(gemm->in);
    /* Native A is blocks of one atom by all rows; row-major A has a block for each row. */
    rkre_blocks blocks = {
        .bits = bits,
        .group = layout->native ? layout->a_rows : 1,
        .channel_group = layout->native ? gemm->soc->atom_bytes * 8 / bits : layout->k,
        .padded_lines = layout->a_rows,
        .padded_channels = layout->k,
        .lines = gemm->m,
        .pitch = gemm->k * size,
    };
    for (uint32_t slice = 0; slice < layout->slices; slice++) {
        blocks.channels = channels_in(layout, slice);
        size_t first = RKRE_MIN(slice * layout->k, gemm->k);
        rkre_pack_rows(&blocks, (const uint8_t *)a + first * size,
                       (uint8_t *)device + slice * layout->bytes[RKRE_OPERAND_A]);
    }
}

/* Closes the gaps that padding leaves in the last run of channels and the last group of kernels.
 * int8 kernels come in pairs. */
static void shorten_blocks(const rkre_layout *layout, uint8_t *b)
{
    size_t size = rkre_dense_bytes(layout->gemm->in), run = layout->channel_group * size;
    uint32_t kernels = round_up(layout->gemm->n, 2 / size);
    if (kernels == layout->n && layout->row_bytes % run == 0)
        return;
    uint8_t *to = b, *block = b;
    for (uint32_t first = 0; first < kernels; first += layout->group) {
        for (size_t done = 0; done < layout->row_bytes; done += run, block += layout->group * run) {
            size_t length = RKRE_MIN(run, layout->row_bytes - done);
            for (uint32_t i = 0; i < RKRE_MIN(layout->group, kernels - first); i++, to += length)
                memmove(to, block + i * run, length);
        }
    }
    memset(to, 0, (size_t)(block - to));
}

static void put_b(const rkre_layout *layout, const void *b, void *device)
{
    const rkre_request *gemm = layout->gemm;
    size_t size = rkre_dense_bytes(gemm->in);
    rkre_blocks blocks = {
        .bits = rkre_dtype_bits(gemm->in),
        .group = layout->group,
        .channel_group = layout->channel_group,
        .padded_lines = layout->n,
        .padded_channels = round_up(layout->k, layout->channel_group),
        .lines = gemm->n,
        .pitch = (gemm->b_transposed ? gemm->k : gemm->n) * size,
    };
    for (uint32_t slice = 0; slice < layout->slices; slice++) {
        blocks.channels = channels_in(layout, slice);
        size_t first = RKRE_MIN(slice * layout->k, gemm->k);
        uint8_t *out = (uint8_t *)device + slice * layout->bytes[RKRE_OPERAND_B];
        if (gemm->b_transposed)
            rkre_pack_rows(&blocks, (const uint8_t *)b + first * size, out);
        else
            rkre_pack_columns(&blocks, (const uint8_t *)b + first * blocks.pitch, out);
        if (layout->planes)
            shorten_blocks(layout, out);
    }
}

void rkre_gemm_lay_out(const rkre_request *gemm, rkre_operand_id operand, const void *dense,
                       void *device)
{
    rkre_layout layout = rkre_layout_of(gemm);
    (operand == RKRE_OPERAND_A ? put_a : put_b)(&layout, dense, device);
}

uint64_t rkre_layout_c_index(const rkre_layout *layout, uint32_t row, uint32_t column)
{
    if (!layout->native)
        return (uint64_t)row * layout->n + column;
    uint32_t lanes = RKRE_C_ATOM_BYTES * 8 / rkre_dtype_bits(layout->written);
    return ((uint64_t)(column / lanes) * layout->rows + row) * lanes + column % lanes;
}

static void add_slices(const rkre_layout *layout, const uint8_t *device, void *c)
{
    const rkre_request *gemm = layout->gemm;
    for (uint32_t row = 0; row < gemm->m; row++) {
        for (uint32_t column = 0; column < gemm->n; column++) {
            uint64_t index = rkre_layout_c_index(layout, row, column);
            double sum = 0;
            for (uint32_t slice = 0; slice < layout->slices; slice++)
                sum += rkre_dtype_load(layout->written,
                                       device + slice * layout->bytes[RKRE_OPERAND_C], index);
            rkre_result_store(gemm, gemm->out, c, (uint64_t)row * gemm->n + column, sum);
        }
    }
}

void rkre_gemm_read_back(const rkre_request *gemm, const void *device, void *c)
{
    const rkre_layout own = rkre_layout_of(gemm), *layout = &own;
    if (layout->slices > 1) {
        add_slices(layout, device, c);
        return;
    }
    size_t size = rkre_dense_bytes(gemm->out);
    uint32_t run = layout->native ? RKRE_C_ATOM_BYTES / size : gemm->n;
    for (uint32_t row = 0; row < gemm->m; row++)
        for (uint32_t column = 0; column < gemm->n; column += run)
            memcpy((uint8_t *)c + ((size_t)row * gemm->n + column) * size,
                   (const uint8_t *)device + rkre_layout_c_index(layout, row, column) * size,
                   RKRE_MIN(run, gemm->n - column) * size);
}
