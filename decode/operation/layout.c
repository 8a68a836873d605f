/* Where the elements of an operand lie. */
#include "decode/operation/view.h"

uint32_t rkre_kernel_group(const rkre_soc *soc, rkre_dtype type, bool depthwise)
{
    uint32_t group = soc->atom_bytes * 16 / RKRE_MIN(rkre_dtype_bits(type), 16);
    return depthwise ? 2 * group : group;
}

uint32_t rkre_channel_group(const rkre_soc *soc, rkre_dtype type)
{
    return RKRE_MIN(soc->atom_bytes * 32 / rkre_dtype_bits(type), 32);
}

static int64_t atom_bytes(const rkre_operand *cube)
{
    return bytes_of(cube->dtype, cube->atom_elements);
}

static int64_t row_offset(const rkre_operand *cube, int64_t y)
{
    if (cube->layout == LAYOUT_FOUR_ROWS)
        return y / 4 * cube->line_stride + y % 4 * cube->width * atom_bytes(cube);
    return y * cube->line_stride;
}

static int64_t surface_offset(const rkre_operand *cube, int64_t channel)
{
    return channel / cube->group * cube->group_stride +
           channel % cube->group / cube->atom_elements * cube->surface_stride;
}

void rkre_operand_map_cube(rkre_operand *cube, uint32_t atom)
{
    cube->atom_elements = atom * 8 / rkre_dtype_bits(cube->dtype);
    if (!cube->group) {
        cube->group = cube->atom_elements;
        cube->group_stride = cube->surface_stride;
    }
    if (!cube->width || !cube->height || !cube->channels)
        return;

    /* Offsets are linear between these corners, so the extremes are among them. */
    int64_t y = cube->height - 1, c = cube->channels - 1;
    int64_t last_group = c - c % cube->group;
    int64_t corners[] = {RKRE_MIN(c, cube->group - 1), RKRE_MAX(last_group - 1, 0), last_group, c};
    int64_t lowest = 0, highest = 0;
    for (size_t i = 0; i < RKRE_COUNT(corners); i++) {
        lowest = RKRE_MIN(lowest, surface_offset(cube, corners[i]));
        highest = RKRE_MAX(highest, surface_offset(cube, corners[i]));
    }
    int64_t row = RKRE_MAX(row_offset(cube, y), row_offset(cube, RKRE_MAX(y - y % 4 - 1, 0)));
    cube->first = lowest;
    cube->end = highest + row + cube->width * (int64_t)atom;
    cube->mapped = true;
}

static int64_t kernel_element(const rkre_operand *weights, int64_t kernel, int64_t tap,
                              int64_t channel)
{
    /* The last group of kernels or of channels may be short, and is then stored short. */
    int64_t taps = (int64_t)weights->width * weights->height;
    int64_t kernel0 = kernel - kernel % weights->group;
    int64_t channel0 = channel - channel % weights->channel_group;
    int64_t kernels = RKRE_MIN(weights->group, weights->kernels - kernel0);
    int64_t channels = RKRE_MIN(weights->channel_group, weights->channels - channel0);
    return (kernel0 * weights->channels + channel0 * kernels) * taps +
           (tap * kernels + kernel - kernel0) * channels + channel - channel0;
}

static int64_t depthwise_element(const rkre_operand *weights, int64_t tap, int64_t channel)
{
    int64_t channel0 = channel - channel % weights->group;
    int64_t channels = RKRE_MIN(weights->group, weights->channels - channel0);
    return channel0 * weights->width * weights->height + tap * channels + channel - channel0;
}

int64_t rkre_operand_element(const rkre_operand *operand, uint32_t kernel, uint32_t y, uint32_t x,
                             uint32_t channel)
{
    int64_t element_bits = rkre_dtype_bits(operand->dtype), tap = (int64_t)y * operand->width + x;
    switch (operand->layout) {
    case LAYOUT_KERNELS:
        return kernel_element(operand, kernel, tap, channel);
    case LAYOUT_DEPTHWISE_KERNELS:
        return depthwise_element(operand, tap, channel);
    case LAYOUT_PER_CHANNEL:
        return channel / operand->group * operand->group_stride * 8 / element_bits +
               channel % operand->group;
    case LAYOUT_PIXELS:
        return y * operand->line_stride * 8 / element_bits + (int64_t)x * operand->channels +
               channel;
    default:
        return (surface_offset(operand, channel) + row_offset(operand, y)) * 8 / element_bits +
               (int64_t)x * operand->atom_elements + channel % operand->atom_elements;
    }
}
