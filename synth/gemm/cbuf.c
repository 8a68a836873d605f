#include "synth/gemm/cbuf.h"

#include "core/util.h"

enum {
    ATOMS_PER_ENTRY = 4,
    MAX_LINE_ENTRIES = 2048,
    MAX_STREAMED_KERNELS = 8192,
    MAX_RESIDENT_KERNELS = 7168,
};

/* Groups follow each other through the banks as through a ring, so one can straddle a bank more
 * than its size needs. */
static uint32_t banks_spanned(const rkre_cbuf *cbuf)
{
    uint32_t fewest = rkre_ceil_div(cbuf->group_bytes, cbuf->bank_bytes);
    /* Each group starts `step` bytes further into its bank than the last one did. */
    uint32_t step = cbuf->group_bytes % cbuf->bank_bytes;
    if (step == 0 || cbuf->bank_bytes % step == 0)
        return fewest;
    return fewest + (cbuf->groups > cbuf->bank_bytes / step);
}

void rkre_cbuf_init(rkre_cbuf *cbuf, const rkre_layout *layout, uint32_t columns)
{
    const rkre_soc *soc = layout->gemm->soc;
    cbuf->streams = rkre_soc_has(soc, RKRE_TRAIT_STREAMED_WEIGHTS);
    cbuf->banks = soc->cbuf_banks;
    cbuf->bank_bytes = soc->cbuf_bank_bytes;
    cbuf->bank_entries = soc->cbuf_bank_bytes / (ATOMS_PER_ENTRY * soc->atom_bytes);
    cbuf->row_atoms = layout->row_bytes / soc->atom_bytes;
    /* Leftover atoms of neighbouring pixels share an entry, unless each has three. */
    cbuf->row_atoms += cbuf->row_atoms % ATOMS_PER_ENTRY == 3;
    cbuf->group = layout->group;
    cbuf->group_bytes = layout->group * layout->row_bytes;
    cbuf->groups = columns / layout->group;
    cbuf->whole_banks = rkre_ceil_div((uint64_t)columns * layout->row_bytes, cbuf->bank_bytes);
    cbuf->double_banks = RKRE_MAX(2, rkre_ceil_div(2 * cbuf->group_bytes, cbuf->bank_bytes));
    if (cbuf->streams) {
        cbuf->least_banks = banks_spanned(cbuf);
        cbuf->max_kernels = columns < MAX_STREAMED_KERNELS
                                ? columns
                                : MAX_STREAMED_KERNELS - RKRE_MAX(layout->group, 32);
    } else {
        cbuf->least_banks = rkre_ceil_div(cbuf->group_bytes, cbuf->bank_bytes);
        cbuf->max_kernels = MAX_RESIDENT_KERNELS;
    }
}

static uint64_t line_entries(const rkre_cbuf *cbuf, uint32_t width)
{
    return rkre_ceil_div((uint64_t)cbuf->row_atoms * width, ATOMS_PER_ENTRY);
}

/* The widest line that takes at most `entries`. */
static uint32_t widest(const rkre_cbuf *cbuf, uint32_t entries)
{
    return entries * ATOMS_PER_ENTRY / cbuf->row_atoms;
}

static uint32_t entries_beside(const rkre_cbuf *cbuf, uint32_t weight_banks)
{
    return weight_banks < cbuf->banks ? (cbuf->banks - weight_banks) * cbuf->bank_entries : 0;
}

/* Weights that stream get room for two groups, one loading while the other computes. */
static uint32_t streaming_banks(const rkre_cbuf *cbuf)
{
    bool doubled = cbuf->groups > 1 && cbuf->double_banks < cbuf->banks;
    return doubled ? cbuf->double_banks : cbuf->least_banks;
}

static rkre_tile_fit fit_streaming(const rkre_cbuf *cbuf, uint32_t entries, uint32_t height)
{
    uint64_t needed = rkre_ceil_div((uint64_t)height * entries, cbuf->bank_entries);
    if (height == 1 || needed + streaming_banks(cbuf) <= cbuf->banks)
        return (rkre_tile_fit){
            .height = height, .kernels = cbuf->max_kernels, .data_banks = needed};
    /* Once M must be cut, keeping all the weights is preferred, however few rows that leaves. */
    uint32_t banks = cbuf->whole_banks;
    if (entries_beside(cbuf, banks) < entries)
        banks = cbuf->double_banks;
    if (entries_beside(cbuf, banks) < entries)
        banks = cbuf->least_banks;
    return (rkre_tile_fit){
        .height = RKRE_MIN(height, entries_beside(cbuf, banks) / entries),
        .kernels = cbuf->max_kernels,
        .data_banks = cbuf->banks - banks,
        .keeps_weights = banks >= cbuf->whole_banks,
    };
}

static rkre_tile_fit fit_resident(const rkre_cbuf *cbuf, uint32_t entries, uint32_t height)
{
    uint64_t needed = rkre_ceil_div((uint64_t)height * entries, cbuf->bank_entries);
    uint32_t data_banks = RKRE_MIN(needed, cbuf->banks - cbuf->least_banks);
    uint32_t groups = (cbuf->banks - data_banks) * cbuf->bank_bytes / cbuf->group_bytes;
    uint32_t lines = RKRE_MIN(data_banks * cbuf->bank_entries / entries, RKRE_MAX_CUBE_SIDE);
    return (rkre_tile_fit){
        .height = RKRE_MIN(height, lines),
        .kernels = RKRE_MIN(groups * cbuf->group, cbuf->max_kernels),
        .data_banks = data_banks,
    };
}

rkre_tile_fit rkre_cbuf_fit(const rkre_cbuf *cbuf, uint32_t width, uint32_t height)
{
    uint32_t entries = RKRE_MAX(line_entries(cbuf, width), 1);
    if (cbuf->streams)
        return fit_streaming(cbuf, entries, height);
    return fit_resident(cbuf, entries, height);
}

rkre_tile_fit rkre_cbuf_fit_cut(const rkre_cbuf *cbuf, const rkre_gemm_cut *cut)
{
    uint32_t banks = cut->streams ? streaming_banks(cbuf) : cbuf->banks - cut->data_banks;
    uint32_t kept = banks * cbuf->bank_bytes / cbuf->group_bytes * cbuf->group;
    uint64_t rows = entries_beside(cbuf, banks) / line_entries(cbuf, 1);
    return (rkre_tile_fit){
        .height = kept ? RKRE_MIN(rows, RKRE_MAX_CUBE_SIDE) : 0,
        .kernels = cut->streams ? cbuf->max_kernels : RKRE_MIN(kept, cbuf->max_kernels),
    };
}

/* A column that would fill its room to the last entry is made only when halving the cube's width
 * happens to arrive at it. */
static uint32_t halved_to(uint32_t width, uint32_t limit)
{
    uint32_t half = width / 2;
    while (half > limit)
        half -= half / 2;
    return half;
}

static uint32_t width_for_line_limit(const rkre_cbuf *cbuf, uint32_t width)
{
    uint32_t most = cbuf->streams ? RKRE_MAX_CUBE_SIDE : UINT32_MAX;
    if (width <= most && line_entries(cbuf, width) <= MAX_LINE_ENTRIES)
        return width;
    uint32_t column = widest(cbuf, MAX_LINE_ENTRIES) & ~1U;
    if (line_entries(cbuf, column) == MAX_LINE_ENTRIES && halved_to(width, column) < column - 1)
        column -= 2;
    return RKRE_MIN(column, most);
}

static uint32_t width_for_banks(const rkre_cbuf *cbuf, uint32_t width)
{
    uint32_t room = entries_beside(cbuf, cbuf->least_banks);
    if (line_entries(cbuf, width) <= room)
        return width;
    uint32_t column = widest(cbuf, room);
    if (column <= 1)
        return 1;
    bool exact = width / 2 % column == 0 && halved_to(width, column) == column;
    return exact ? column : widest(cbuf, room - 1);
}

uint32_t rkre_cbuf_column_width(const rkre_cbuf *cbuf, uint32_t width, uint32_t height)
{
    uint32_t for_line = width_for_line_limit(cbuf, width), for_banks = width_for_banks(cbuf, width);
    uint32_t column = RKRE_MAX(RKRE_MIN(for_line, for_banks), 1);
    /* Columns give up width for height as long as that makes no more of them. */
    uint64_t columns = rkre_ceil_div(width, column);
    uint32_t room = entries_beside(cbuf, RKRE_MAX(cbuf->least_banks, cbuf->groups > 1 ? 2 : 1));
    for (uint32_t lines = 2; columns > 1 && lines <= height; lines++) {
        uint32_t narrower = widest(cbuf, (room - 1) / lines);
        if (narrower == 0 || rkre_ceil_div(width, narrower) > columns)
            break;
        column = RKRE_MIN(column, narrower);
    }
    return column;
}
