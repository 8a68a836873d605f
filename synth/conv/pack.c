/* Moves a convolution's operands between dense arrays and the NPU's buffers. */
#include <string.h>

#include "synth/conv/conv.h"

static void put_input(const rkre_conv_layout *layout, const uint8_t *dense, uint8_t *device)
{
    const rkre_request *conv = layout->conv;
    const rkre_cube *cube = &layout->in;
    size_t size = cube->element_bytes, plane = (size_t)conv->y.size * conv->x.size;
    memset(device, conv->pad_value, rkre_cube_bytes(cube));
    for (uint32_t row = 0; row < conv->y.size; row++) {
        uint32_t pixel = (layout->top + row) * layout->x.size + layout->left;
        rkre_cube_put(cube, (rkre_dense_view){conv->k, plane, 1}, pixel, conv->x.size,
                      dense + (size_t)row * conv->x.size * size, device);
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
    if (kernel < conv->n && own_channel < channels)
        memcpy(p->next, p->dense ? p->dense + index * size : p->uniform, size);
    p->next += size;
}

/* [group][tap][channel], where a last group has no gaps. */
static void put_depthwise(packer *p)
{
    const rkre_conv_layout *layout = p->layout;
    const uint32_t one_tap[3] = {1, 1, 1};
    uint32_t taps = p->slice.size[1] * p->slice.size[2];
    uint32_t stored = (uint32_t)(rkre_conv_weight_bytes(layout, one_tap, layout->conv->n) /
                                 layout->in.element_bytes);
    for (uint32_t first = 0; first < stored; first += layout->group)
        for (uint32_t tap = 0; tap < taps; tap++)
            for (uint32_t n = first; n < RKRE_MIN(first + layout->group, stored); n++)
                put_weight(p, n, 0, tap);
}

/* [run][tap][kernel][channel], where a last run and a last group have no gaps. */
static void put_group(packer *p, uint32_t first, uint32_t end)
{
    const rkre_conv_layout *layout = p->layout;
    const rkre_request *conv = layout->conv;
    const uint32_t one_tap[3] = {p->slice.size[0], 1, 1};
    uint32_t groups = RKRE_MAX(conv->groups, 1), taps = p->slice.size[1] * p->slice.size[2];
    uint32_t stored =
        (uint32_t)(rkre_conv_weight_bytes(layout, one_tap, 2) / 2 / layout->in.element_bytes);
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
    uint32_t kernels = (uint32_t)rkre_align(conv->n, 2 / layout->in.element_bytes);
    uint16_t share = rkre_fp16_from_float(1 / ((float)conv->y.kernel * (float)conv->x.kernel));
    memcpy(p.uniform, rkre_is_float(conv->in) ? &share : &(uint16_t){1}, sizeof p.uniform);
    memset(device, 0, layout->weight_bytes * layout->slices);
    for (uint32_t slice = 0; slice < layout->slices; slice++) {
        p.slice = rkre_conv_slice_of(layout, slice);
        p.next = device + slice * layout->weight_bytes;
        if (layout->depthwise)
            put_depthwise(&p);
        for (uint32_t first = 0; !layout->depthwise && first < kernels; first += layout->group)
            put_group(&p, first, RKRE_MIN(first + layout->group, kernels));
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
    if (layout.slices == 1) {
        rkre_cube_unpack(cube, rkre_planes(cube, conv->n), device, dense);
        return;
    }
    uint64_t step = (uint64_t)cube->channels * cube->surface;
    for (uint32_t n = 0; n < conv->n; n++) {
        for (uint32_t pixel = 0; pixel < cube->pixels; pixel++) {
            uint64_t index = rkre_cube_index(cube, n, pixel);
            double sum = 0;
            for (uint32_t slice = 0; slice < layout.slices; slice++)
                sum += rkre_dtype_load(layout.written, device, slice * step + index);
            rkre_result_store(conv, conv->out, dense, (uint64_t)n * cube->pixels + pixel, sum);
        }
    }
}

void rkre_conv_buffer_words(const rkre_request *conv, rkre_operand_id operand, rkre_text *array,
                            rkre_text *index)
{
    rkre_conv_layout layout = rkre_conv_layout_of(conv);
    if (layout.slices > 1 && operand != RKRE_OPERAND_A)
        rkre_text_printf(array, "%u slices of ", layout.slices);
    if (operand == RKRE_OPERAND_C) {
        rkre_cube_buffer_words(&layout.out, layout.written, array, index);
    } else if (operand == RKRE_OPERAND_A) {
        rkre_cube_buffer_words(&layout.in, conv->in, array, index);
        if (layout.y.size != conv->y.size || layout.x.size != conv->x.size)
            rkre_text_printf(index, ", padded to %ux%u from [%u, %u]", layout.y.size, layout.x.size,
                             layout.top, layout.left);
    } else {
        rkre_text_printf(array, "%s[%u]", rkre_dtype_name(conv->in),
                         (uint32_t)(layout.weight_bytes / layout.in.element_bytes));
        if (layout.depthwise)
            rkre_text_printf(index, "[c / %u][ky][kx][c %% %u]", layout.group, layout.group);
        else
            rkre_text_printf(index, "[n / %u][c / %u][ky][kx][n %% %u][c %% %u]", layout.group,
                             layout.run, layout.group, layout.run);
        rkre_text_puts(index, ", last blocks short");
        if (layout.band < conv->n)
            rkre_text_printf(index, ", each %u kernels over %u channels", layout.band,
                             layout.band_channels);
    }
}
