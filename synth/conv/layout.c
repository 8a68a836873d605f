/* Decides a convolution's bands and slices, and the sizes of its buffers. */
#include "synth/conv/conv.h"

enum {
    ATOMS_PER_ENTRY = 4,
    MAX_RUN = 32,
    MAX_CHANNELS = 16384,
    LEAST_LANES = 4, /* of a surface, even where that takes two atoms */
};

/* Leftover atoms of neighbouring pixels share an entry, unless each has three. */
static uint32_t held_atoms(const rkre_conv_layout *layout, uint32_t channels)
{
    uint32_t atoms = (uint32_t)rkre_ceil_div(channels, layout->in.lanes);
    return atoms + (atoms % ATOMS_PER_ENTRY == 3);
}

uint64_t rkre_conv_entries(const rkre_conv_layout *layout, uint32_t channels, uint32_t columns)
{
    return rkre_ceil_div((uint64_t)held_atoms(layout, channels) * columns, ATOMS_PER_ENTRY);
}

uint32_t rkre_conv_bank_entries(const rkre_soc *soc)
{
    return soc->cbuf_bank_bytes / (ATOMS_PER_ENTRY * soc->atom_bytes);
}

static bool chip_has(const rkre_conv_layout *layout, rkre_trait trait)
{
    return rkre_soc_has(layout->conv->soc, trait);
}

uint32_t rkre_conv_stored_channels(const rkre_conv_layout *layout, uint32_t channels)
{
    uint32_t lanes = layout->in.lanes;
    if (layout->run == ATOMS_PER_ENTRY * lanes && !chip_has(layout, RKRE_TRAIT_SHORT_RUNS))
        return held_atoms(layout, channels) * lanes;
    return (uint32_t)rkre_align(channels, lanes);
}

uint32_t rkre_conv_stored_kernels(const rkre_conv_layout *layout, uint32_t kernels)
{
    bool is_int8 = layout->conv->in == RKRE_INT8;
    if (layout->depthwise)
        return is_int8 && chip_has(layout, RKRE_TRAIT_SPLIT_DEPTHWISE) ? 2 : 1;
    return kernels + (kernels % 2 && is_int8 && !chip_has(layout, RKRE_TRAIT_SINGLE_KERNELS));
}

uint64_t rkre_conv_weight_bytes(const rkre_conv_layout *layout, const uint32_t size[3],
                                uint32_t kernels)
{
    return (uint64_t)rkre_conv_stored_kernels(layout, kernels) * size[1] * size[2] *
           rkre_conv_stored_channels(layout, layout->depthwise ? kernels : size[0]) *
           layout->in.element_bytes;
}

static uint32_t group_of(const rkre_request *conv, uint32_t kernel)
{
    return kernel / (conv->n / RKRE_MAX(conv->groups, 1));
}

static uint32_t first_atom_channel(const rkre_conv_layout *layout, uint32_t kernel)
{
    const rkre_request *conv = layout->conv;
    uint32_t channel = group_of(conv, kernel) * (conv->k / RKRE_MAX(conv->groups, 1));
    return channel - channel % layout->in.lanes;
}

uint32_t rkre_conv_band_start(const rkre_conv_layout *layout, uint32_t kernel)
{
    if (layout->depthwise || layout->conv->groups <= 1)
        return 0;
    return RKRE_MIN(first_atom_channel(layout, kernel - kernel % layout->band),
                    layout->in.channels - layout->band_channels);
}

static void set_bands(rkre_conv_layout *layout)
{
    const rkre_request *conv = layout->conv;
    layout->band = conv->n;
    layout->band_channels = layout->depthwise ? 1 : conv->k;
    if (layout->depthwise || conv->groups <= 1)
        return;
    uint32_t kernels = conv->n / conv->groups, widest = 0;
    layout->band = kernels % layout->group ? layout->group : kernels;
    for (uint32_t first = 0; first < conv->n; first += layout->band) {
        uint32_t last = RKRE_MIN(first + layout->band, conv->n) - 1;
        uint32_t end = (group_of(conv, last) + 1) * (conv->k / conv->groups);
        widest = RKRE_MAX(widest, end - first_atom_channel(layout, first));
    }
    layout->band_channels = (uint32_t)rkre_align(widest, layout->in.lanes);
}

/* The most inputs that a task with one output fetches. The input's size plays no part, so that
 * packed weights serve any. */
static uint64_t window_of(const rkre_slide *slide, uint32_t taps)
{
    uint64_t leftover = slide->stride > RKRE_CONV_MAX_STRIDE ? 0 : slide->stride - 1;
    return (taps - 1) * (uint64_t)slide->dilation + 1 + leftover;
}

/* The least that a task fetches: of the features, and in banks of weights. */
static uint32_t least_channels(const rkre_conv_layout *layout)
{
    return layout->depthwise ? RKRE_MIN(layout->conv->k, layout->group) : layout->piece[0];
}

static uint64_t least_weight_banks(const rkre_conv_layout *layout)
{
    return rkre_ceil_div(rkre_conv_weight_bytes(layout, layout->piece, layout->group),
                         layout->conv->soc->cbuf_bank_bytes);
}

/* Whether one window and one group of kernels fit, with `spare` banks left. */
static bool piece_fits(const rkre_conv_layout *layout, uint32_t spare)
{
    const rkre_soc *soc = layout->conv->soc;
    const uint32_t *piece = layout->piece;
    uint64_t entries = rkre_conv_entries(layout, least_channels(layout),
                                         (uint32_t)window_of(&layout->x, piece[2]));
    uint64_t data =
        rkre_ceil_div(entries * window_of(&layout->y, piece[1]), rkre_conv_bank_entries(soc));
    return entries <= RKRE_CONV_MAX_ENTRIES &&
           RKRE_MAX(data + spare, soc->least_data_banks) + least_weight_banks(layout) <=
               soc->core_banks;
}

static uint32_t most_taps(const rkre_slide *slide)
{
    return slide->dilation > RKRE_CONV_MAX_DILATION ? 1
                                                    : RKRE_MIN(slide->kernel, RKRE_CONV_MAX_KERNEL);
}

/* Once the channels must be cut, a slice leaves half the CBUF for more than one window. */
static void set_slices(rkre_conv_layout *layout)
{
    const rkre_request *conv = layout->conv;
    const uint32_t whole[3] = {layout->band_channels, conv->y.kernel, conv->x.kernel};
    uint32_t *piece = layout->piece;
    piece[0] = RKRE_MIN(whole[0], MAX_CHANNELS);
    piece[1] = most_taps(&layout->y);
    piece[2] = most_taps(&layout->x);
    for (uint32_t spare = 0; !piece_fits(layout, spare);) {
        spare = RKRE_MIN(conv->soc->core_banks / 2, conv->soc->core_banks - 2);
        if (piece[0] > layout->run)
            piece[0] = (piece[0] - 1) / layout->run * layout->run;
        else
            piece[window_of(&layout->y, piece[1]) * (piece[1] > 1) >
                          window_of(&layout->x, piece[2]) * (piece[2] > 1)
                      ? 1
                      : 2]--;
    }
    uint64_t slices = 1;
    for (size_t axis = 0; axis < 3; axis++) {
        uint32_t count = layout->pieces[axis] = (uint32_t)rkre_ceil_div(whole[axis], piece[axis]);
        if (count > 1)
            piece[axis] = (uint32_t)rkre_align(rkre_ceil_div(whole[axis], count),
                                               axis == 0 ? layout->run : 1);
        slices *= count;
    }
    layout->slices = (uint32_t)slices;
}

/* The CNA pads only so far, and only windows that reach the input. Gives the padding before the
 * input that is laid out with it. */
static uint32_t embed_padding(rkre_slide *slide, bool is_cut)
{
    uint32_t before = (uint32_t)slide->before;
    if (!is_cut && before <= RKRE_CONV_MAX_PAD &&
        RKRE_MAX(slide->before, slide->after) < rkre_slide_extent(slide))
        return 0;
    slide->size += before + (uint32_t)slide->after;
    slide->before = slide->after = 0;
    return before;
}

static bool unfold(const rkre_conv_layout *layout, rkre_slide *slide, bool must)
{
    bool is_dilated = slide->dilation > 1 && slide->kernel > 1;
    if (!must && !(is_dilated && chip_has(layout, RKRE_TRAIT_NO_DILATION)))
        return false;
    uint64_t size = (uint64_t)rkre_slide_outputs(slide) * slide->kernel;
    *slide = (rkre_slide){(uint32_t)RKRE_MIN(size, INT32_MAX), slide->kernel, slide->kernel,
                          .dilation = 1};
    return true;
}

/* Strips are equal, and as wide as leaves room for one window's rows and a group of kernels. */
static void set_strips(rkre_conv_layout *layout)
{
    const rkre_soc *soc = layout->conv->soc;
    uint32_t outputs = rkre_slide_outputs(&layout->conv->x), taps = layout->piece[2];
    layout->strip = outputs;
    layout->strips = layout->copies = 1;
    if (!chip_has(layout, RKRE_TRAIT_WHOLE_ROWS))
        return;
    uint64_t entries = (soc->core_banks - least_weight_banks(layout)) *
                       rkre_conv_bank_entries(soc) / window_of(&layout->y, layout->piece[1]);
    uint64_t columns = RKRE_MIN(entries, RKRE_CONV_MAX_ENTRIES) * ATOMS_PER_ENTRY /
                       held_atoms(layout, least_channels(layout));
    columns = RKRE_MIN(columns, RKRE_CONV_MAX_SIDE);
    layout->has_strips = layout->unfolds[2] || layout->pieces[2] > 1 || layout->x.size > columns;
    if (!layout->has_strips)
        return;
    rkre_slide x = {0, taps, layout->unfolds[2] ? taps : layout->x.stride,
                    .dilation = taps > 1 ? layout->x.dilation : 1};
    uint64_t extent = (uint64_t)rkre_slide_extent(&x);
    uint64_t most = x.stride > RKRE_CONV_MAX_STRIDE ? 1 : (columns - extent) / x.stride + 1;
    layout->strips = (uint32_t)rkre_ceil_div(outputs, most);
    layout->strip = (uint32_t)rkre_ceil_div(outputs, layout->strips);
    layout->copies = layout->pieces[2];
    x.size = (layout->strip - 1) * x.stride + (uint32_t)extent;
    layout->x = x;
}

static void set_blocks(rkre_conv_layout *layout, bool depthwise)
{
    uint32_t lanes = layout->in.lanes;
    layout->depthwise = depthwise;
    layout->group = (depthwise ? 4 : 2) * lanes;
    layout->run = depthwise ? layout->group : RKRE_MIN(ATOMS_PER_ENTRY * lanes, MAX_RUN);
    set_bands(layout);
    set_slices(layout);
}

static uint32_t pixels_of(uint64_t rows, uint64_t columns)
{
    return (uint32_t)RKRE_MIN(rows * columns, INT32_MAX);
}

rkre_conv_layout rkre_conv_layout_of(const rkre_request *conv)
{
    uint32_t atom = conv->soc->atom_bytes;
    rkre_conv_layout layout = {conv, .y = conv->y, .x = conv->x,
                               .in = rkre_cube_of(conv->in, atom, conv->k, 1)};
    layout.unfolds[1] = unfold(&layout, &layout.y, false);
    layout.unfolds[2] =
        unfold(&layout, &layout.x,
               conv->x.stride > RKRE_CONV_MAX_STRIDE && chip_has(&layout, RKRE_TRAIT_WHOLE_ROWS));
    /* The writer has no way to store a depthwise group of int32. */
    bool is_float = rkre_is_float(conv->in);
    bool depthwise = conv->groups > 1 && conv->groups == conv->k && conv->k == conv->n;
    set_blocks(&layout, depthwise && (is_float || conv->out == RKRE_INT8));
    if (layout.depthwise && !is_float && layout.slices > 1)
        set_blocks(&layout, false);
    layout.written = layout.slices > 1 ? rkre_sum_type(conv->in) : conv->out;
    layout.top = embed_padding(&layout.y, layout.pieces[1] > 1);
    layout.left = embed_padding(&layout.x, layout.pieces[2] > 1);
    set_strips(&layout);
    layout.in = rkre_cube_of(conv->in, atom, conv->k, pixels_of(layout.y.size, layout.x.size));
    if (chip_has(&layout, RKRE_TRAIT_TIGHT_INPUT))
        layout.in.surface = layout.in.pixels;
    uint32_t out_atom = RKRE_MAX(atom, LEAST_LANES * (uint32_t)rkre_dense_bytes(layout.written));
    layout.out = rkre_cube_of(layout.written, out_atom, (uint32_t)rkre_align(conv->n, layout.group),
                              pixels_of(rkre_slide_outputs(&conv->y), layout.strip));
    layout.weight_bytes = rkre_conv_weight_bytes(&layout, layout.piece, conv->n);
    return layout;
}

rkre_conv_slice rkre_conv_slice_of(const rkre_conv_layout *layout, uint32_t index)
{
    const uint32_t whole[3] = {layout->band_channels, layout->y.kernel, layout->conv->x.kernel};
    rkre_conv_slice slice;
    for (size_t axis = 3; axis-- > 0; index /= layout->pieces[axis]) {
        slice.first[axis] = index % layout->pieces[axis] * layout->piece[axis];
        slice.size[axis] = RKRE_MIN(layout->piece[axis], whole[axis] - slice.first[axis]);
    }
    /* A strip has the same width for every slice, so the last is filled up with zero weights. */
    slice.size[2] = layout->has_strips ? layout->piece[2] : slice.size[2];
    return slice;
}

rkre_slide rkre_conv_slice_slide(const rkre_conv_layout *layout, const rkre_conv_slice *slice,
                                 size_t axis)
{
    rkre_slide slide = axis == 1 ? layout->y : layout->x;
    if (axis == 2 && layout->has_strips)
        return slide;
    uint32_t later = slide.kernel - slice->first[axis] - slice->size[axis];
    slide.before -= (int32_t)(slice->first[axis] * slide.dilation);
    slide.after -= (int32_t)(later * slide.dilation);
    slide.kernel = slice->size[axis];
    if (slide.dilation > RKRE_CONV_MAX_DILATION)
        slide.dilation = 1;
    if (slide.stride > RKRE_CONV_MAX_STRIDE)
        rkre_slide_trim(&slide);
    return slide;
}

int64_t rkre_conv_source(const rkre_conv_layout *layout, size_t axis, uint32_t cube, uint32_t place)
{
    const rkre_slide *own = axis == 1 ? &layout->conv->y : &layout->conv->x;
    uint32_t taps = axis == 1 ? own->kernel : layout->piece[2];
    uint32_t output = axis == 1 ? 0 : cube / layout->copies * layout->strip;
    uint32_t tap = axis == 1 ? 0 : cube % layout->copies * taps;
    if (layout->unfolds[axis])
        return rkre_slide_tap(own, output + place / taps, tap + place % taps);
    if (axis == 2 && layout->has_strips)
        return rkre_slide_tap(own, output, tap) + place;
    return (int64_t)place - (axis == 1 ? layout->top : layout->left);
}
