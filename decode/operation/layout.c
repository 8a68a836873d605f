/* Where the elements of an operand lie. */
#include "decode/operation/view.h"

uint32_t rkre_kernel_group(const rkre_soc *soc, rkre_dtype type, bool depthwise)
{
    uint32_t group = soc->atom_bytes * 16 / RKRE_MIN(rkre_dtype_bits(type), 16);
    group /= rkre_soc_has(soc, RKRE_TRAIT_HALF_GROUPS) ? 2 : 1;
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

rkre_span rkre_operand_span(const rkre_operand *operand, const rkre_memory *memory, uint32_t domain)
{
    int64_t address = (int64_t)operand->address;
    if (operand->end > operand->first)
        return (rkre_span){RKRE_MAX(address + operand->first, 0),
                           RKRE_MAX(address + operand->end, 0)};
    const rkre_buffer *buffer = memory ? rkre_memory_find(memory, domain, operand->address) : NULL;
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
