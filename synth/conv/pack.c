/* Moves a convolution's operands between dense arrays and the NPU's buffers. */
#include <string.h>

#include "synth/conv/conv.h"

static void put_row(const rkre_conv_layout *layout, uint32_t cube, uint32_t row,
                    const uint8_t *dense, uint8_t *device)
{
    const rkre_request *conv = layout->conv;
    rkre_dense_view planes = {conv->k, (size_t)conv->y.size * conv->x.size, 1};
    for (uint32_t place = 0, count; place < layout->x.size; place += count) {
        int64_t column = rkre_conv_source(layout, 2, cube, place);
        count = 1;
        if (column < 0 || column >= conv->x.size)
            continue;
        if (!layout->unfolds[2])
            count = RKRE_MIN(layout->x.size - place, conv->x.size - (uint32_t)column);
        rkre_cube_put(&layout->in, planes, row * layout->x.size + place, count,
                      dense + column * layout->in.element_bytes, device);
    }
}

static void put_input(const rkre_conv_layout *layout, const uint8_t *dense, uint8_t *device)
{
    const rkre_request *conv = layout->conv;
    size_t bytes = rkre_cube_bytes(&layout->in);
    size_t pitch = (size_t)conv->x.size * layout->in.element_bytes;
    for (uint32_t cube = 0; cube < layout->strips * layout->copies; cube++, device += bytes) {
        memset(device, conv->pad_value, bytes);
        for (uint32_t row = 0; row < layout->y.size; row++) {
            int64_t source = rkre_conv_source(layout, 1, cube, row);
            if (source >= 0 && source < conv->y.size)
                put_row(layout, cube, row, dense + (size_t)source * pitch, device);
        }
    }
}

typedef struct packer {
    const rkre_conv_layout *layout;
    rkre_conv_slice slice;
    const uint8_t *dense;
    uint8_t uniform[2]; /* every weight, without `dense` */
    uint8_t *next;
} packer;

/* Weights that the caller's kernel lacks stay zero. */
static void put_weight(packer *p, uint32_t kernel, uint32_t own_channel, uint32_t tap)
{
    const rkre_request *conv = p->layout->conv;
    size_t size = p->layout->in.element_bytes, channels = conv->k / RKRE_MAX(conv->groups, 1);
    size_t row = p->slice.first[1] + tap / p->slice.size[2];
    size_t column = p->slice.first[2] + tap % p->slice.size[2];
    size_t index =
        ((kernel * channels + own_channel) * conv->y.kernel + row) * conv->x.kernel + column;
    if (kernel < conv->n && own_channel < channels && column < conv->x.kernel)
        memcpy(p->next, p->dense ? p->dense + index * size : p->uniform, size);
    p->next += size;
}

/* [group][tap][channel], where a last group has no gaps. Where a weight is the sum of two, each
 * pair of channels is followed by its second terms. */
static void put_depthwise(packer *p)
{
    const rkre_conv_layout *layout = p->layout;
    uint32_t taps = p->slice.size[1] * p->slice.size[2];
    uint32_t stored = rkre_conv_stored_channels(layout, layout->conv->n);
    bool is_split = rkre_conv_stored_kernels(layout, 1) == 2;
    for (uint32_t first = 0; first < stored; first += layout->group)
        for (uint32_t tap = 0; tap < taps; tap++)
            for (uint32_t n = first; n < RKRE_MIN(first + layout->group, stored); n++) {
                put_weight(p, n, 0, tap);
                p->next += is_split && n % 2 ? 2 : 0;
            }
}

/* [run][tap][kernel][channel], where a last run and a last group have no gaps. */
static void put_group(packer *p, uint32_t first, uint32_t count)
{
    const rkre_conv_layout *layout = p->layout;
    const rkre_request *conv = layout->conv;
    uint32_t groups = RKRE_MAX(conv->groups, 1), taps = p->slice.size[1] * p->slice.size[2];
    uint32_t stored = rkre_conv_stored_channels(layout, p->slice.size[0]);
    uint32_t end = first + rkre_conv_stored_kernels(layout, count);
    uint32_t start = rkre_conv_band_start(layout, first) + p->slice.first[0];
    for (uint32_t run = 0; run < stored; run += layout->run) {
        for (uint32_t tap = 0; tap < taps; tap++) {
            for (uint32_t n = first; n < end; n++) {
                /* Channels before the kernel's own wrap around, and so are not its own either. */
                uint32_t own = start - n / (conv->n / groups) * (conv->k / groups);
                for (uint32_t c = run; c < RKRE_MIN(run + layout->run, stored); c++)
                    put_weight(p, n, c < p->slice.size[0] ? own + c : UINT32_MAX, tap);
            }
        }
    }
}

static void put_weights(const rkre_conv_layout *layout, const void *dense, uint8_t *device)
{
    const rkre_request *conv = layout->conv;
    packer p = {.layout = layout, .dense = dense};
    uint16_t share = rkre_fp16_from_float(1 / ((float)conv->y.kernel * (float)conv->x.kernel));
    memcpy(p.uniform, rkre_is_float(conv->in) ? &share : &(uint16_t){1}, sizeof p.uniform);
    memset(device, 0, layout->weight_bytes * layout->slices);
    for (uint32_t slice = 0; slice < layout->slices; slice++) {
        p.slice = rkre_conv_slice_of(layout, slice);
        p.next = device + slice * layout->weight_bytes;
        if (layout->depthwise)
            put_depthwise(&p);
        for (uint32_t first = 0; !layout->depthwise && first < conv->n; first += layout->group)
            put_group(&p, first, RKRE_MIN(layout->group, conv->n - first));
    }
}

void rkre_conv_lay_out(const rkre_request *conv, rkre_operand_id operand, const void *dense,
                       void *device)
{
    rkre_conv_layout layout = rkre_conv_layout_of(conv);
    if (operand == RKRE_OPERAND_A)
        put_input(&layout, dense, device);
    else
        put_weights(&layout, dense, device);
}

void rkre_conv_read_back(const rkre_request *conv, const void *device, void *dense)
{
    rkre_conv_layout layout = rkre_conv_layout_of(conv);
    const rkre_cube *cube = &layout.out;
    if (layout.slices == 1 && layout.strips == 1) {
        rkre_cube_unpack(cube, rkre_planes(cube, conv->n), device, dense);
        return;
    }
    uint64_t step = (uint64_t)cube->channels * cube->surface, place = 0;
    uint32_t rows = rkre_slide_outputs(&conv->y), columns = rkre_slide_outputs(&conv->x);
    for (uint32_t n = 0; n < conv->n; n++) {
        for (uint32_t pixel = 0; pixel < rows * columns; pixel++, place++) {
            uint32_t y = pixel / columns, x = pixel % columns;
            uint64_t index = x / layout.strip * step +
                             rkre_cube_index(cube, n, y * layout.strip + x % layout.strip);
            double sum = 0;
            for (uint64_t slice = 0; slice < layout.slices; slice++)
                sum +=
                    rkre_dtype_load(layout.written, device, slice * layout.strips * step + index);
            if (layout.slices == 1)
                rkre_dense_store(conv->out, dense, place, sum);
            else
                rkre_result_store(conv, conv->out, dense, place, sum);
        }
    }
}

static void input_words(const rkre_conv_layout *layout, rkre_text *index)
{
    const rkre_request *conv = layout->conv;
    if (layout->has_strips)
        rkre_text_printf(index, ", each %ux%u with its padding", layout->y.size, layout->x.size);
    else if (!layout->unfolds[1] &&
             (layout->y.size != conv->y.size || layout->x.size != conv->x.size))
        rkre_text_printf(index, ", padded to %ux%u from [%u, %u]", layout->y.size, layout->x.size,
                         layout->top, layout->left);
    else if (layout->x.size != conv->x.size)
        rkre_text_printf(index, ", padded to %u columns from %u", layout->x.size, layout->left);
    for (size_t axis = 1; axis < 3; axis++)
        if (layout->unfolds[axis])
            rkre_text_printf(index, ", a %s for each tap of each window",
                             axis == 1 ? "row" : "column");
}

void rkre_conv_buffer_words(const rkre_request *conv, rkre_operand_id operand, rkre_text *array,
                            rkre_text *index)
{
    rkre_conv_layout layout = rkre_conv_layout_of(conv);
    if (layout.slices > 1 && operand != RKRE_OPERAND_A)
        rkre_text_printf(array, "%u slices of ", layout.slices);
    if (layout.strips > 1 && operand != RKRE_OPERAND_B)
        rkre_text_printf(array, "%u strips, for %u output columns each, of ", layout.strips,
                         layout.strip);
    if (layout.copies > 1 && operand == RKRE_OPERAND_A)
        rkre_text_printf(array, "%u slices of ", layout.copies);
    if (operand == RKRE_OPERAND_C) {
        rkre_cube_buffer_words(&layout.out, layout.written, array, index);
    } else if (operand == RKRE_OPERAND_A) {
        rkre_cube_buffer_words(&layout.in, conv->in, array, index);
        input_words(&layout, index);
    } else {
        rkre_text_printf(array, "%s[%u]", rkre_dtype_name(conv->in),
                         (uint32_t)(layout.weight_bytes / layout.in.element_bytes));
        if (layout.depthwise)
            rkre_text_printf(index, "[c / %u][ky][kx][c %% %u]", layout.group, layout.group);
        else
            rkre_text_printf(index, "[n / %u][c / %u][ky][kx][n %% %u][c %% %u]", layout.group,
                             layout.run, layout.group, layout.run);
        rkre_text_puts(index, ", last blocks short");
        if (layout.depthwise && rkre_conv_stored_kernels(&layout, 1) == 2)
            rkre_text_puts(index, ", two zeros after every two");
        if (layout.band < conv->n)
            rkre_text_printf(index, ", each %u kernels over %u channels", layout.band,
                             layout.band_channels);
    }
}
