/* A product as a 1x1 convolution, cut as the vendor's compiler cuts such a layer for a chip whose
 * cores share one CBUF. The rows of A are the pixels of a plane. docs/gemm.md states the rules. */
#include "core/util.h"
#include "synth/gemm/cbuf.h"
#include "synth/gemm/gemm.h"

enum {
    ENTRY_ATOMS = 4,
};

typedef struct cutter {
    rkre_plan *plan;
    const rkre_layout *layout;
    rkre_gemm_share share;
    const rkre_soc *soc;
    uint32_t slice, first_column, columns;
    uint32_t pixel_atoms, bank_entries;
} cutter;

static uint32_t line_entries(const cutter *c, uint32_t width)
{
    return rkre_ceil_div((uint64_t)width * c->pixel_atoms, ENTRY_ATOMS);
}

/* The most nearly square plane, if its lines take at most a bank. Otherwise they are as long as
 * that allows, and the pixels that are left over make a shorter one. */
static uint32_t plane_width(const cutter *c)
{
    uint32_t pixels = c->share.rows;
    uint32_t widest = RKRE_MIN(c->bank_entries * ENTRY_ATOMS / c->pixel_atoms, RKRE_MAX_CUBE_SIDE);
    for (uint32_t width = 1; width <= widest; width++)
        if (width * width >= pixels && pixels % width == 0)
            return width;
    return widest & ~3U;
}

static bool weights_fit(const cutter *c, uint32_t data_banks)
{
    return rkre_align(c->columns, 2) * c->layout->row_bytes <=
           (uint64_t)(c->soc->core_banks - data_banks) * c->soc->cbuf_bank_bytes;
}

/* The formulas see each range of columns as a product of its own. */
static int add_tile(const cutter *c, uint32_t done, uint32_t width, uint32_t lines, uint32_t banks,
                    rkre_error *err)
{
    const rkre_layout *layout = c->layout;
    uint32_t m0 = c->share.first_row + done;
    rkre_tile *task = rkre_plan_add(c->plan, "split M", err);
    if (!task)
        return -1;
    *task = (rkre_tile){
        .inputs[RKRE_GEMM_k] = layout->channels,
        .inputs[RKRE_GEMM_n] = c->columns,
        .inputs[RKRE_GEMM_m] = layout->gemm->m,
        .inputs[RKRE_GEMM_fold_width] = width,
        .inputs[RKRE_GEMM_fold_banks] = banks,
        .inputs[RKRE_GEMM_tile_m] = width,
        .inputs[RKRE_GEMM_tile_lines] = lines,
        .inputs[RKRE_GEMM_tile_n] = c->columns,
        .inputs[RKRE_GEMM_m0] = m0,
        .inputs[RKRE_GEMM_core] = c->share.core,
        .inputs[RKRE_GEMM_reuses] = done && weights_fit(c, banks),
        .core = c->share.core,
        .window = {c->columns, c->first_column, width, lines, m0},
        .origin = {c->slice, m0, c->first_column},
        .size = {width, lines, c->columns},
    };
    for (int operand = 0; operand <= RKRE_OPERAND_C; operand++)
        task->offsets[operand] = c->slice * layout->bytes[operand];
    task->offsets[RKRE_OPERAND_B] += c->first_column * layout->row_bytes;
    task->offsets[RKRE_OPERAND_C] +=
        rkre_layout_c_index(layout, 0, c->first_column) * rkre_dense_bytes(layout->written);
    return 0;
}

/* A plane that must be cut gets one bank more, if the weights can then still stay. */
static int add_plane(const cutter *c, uint32_t width, rkre_error *err)
{
    uint32_t pixels = c->share.rows, entries = line_entries(c, width);
    uint32_t least = c->soc->least_data_banks;
    // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): a line has pixels, so it has entries
    bool is_cut = pixels / width > least * c->bank_entries / entries;
    uint32_t banks = is_cut && weights_fit(c, least + 1) ? least + 1 : least;
    uint32_t most = RKRE_MIN(banks * c->bank_entries / entries, RKRE_MAX_CUBE_SIDE);
    uint32_t lines = pixels / width, rest = pixels % width;
    for (uint32_t line = 0; line < lines; line += most)
        if (add_tile(c, line * width, width, RKRE_MIN(most, lines - line), banks, err) < 0)
            return -1;
    return rest ? add_tile(c, pixels - rest, rest, 1, banks, err) : 0;
}

int rkre_gemm_plan_planes(rkre_plan *plan, const rkre_layout *layout, rkre_gemm_share share,
                          rkre_error *err)
{
    const rkre_soc *soc = layout->gemm->soc;
    uint32_t atoms = layout->row_bytes / soc->atom_bytes;
    cutter c = {
        plan,
        layout,
        share,
        soc,
        .pixel_atoms = atoms + (atoms % ENTRY_ATOMS == 3),
        .bank_entries = soc->cbuf_bank_bytes / (ENTRY_ATOMS * soc->atom_bytes),
    };
    uint32_t width = plane_width(&c);
    uint32_t step = soc->task_kernels ? soc->task_kernels : layout->n;
    if (soc->task_weight_bytes)
        step = RKRE_MIN(step, soc->task_weight_bytes / layout->row_bytes);
    step = RKRE_MAX(step & -layout->group, layout->group);
    uint32_t end = RKRE_MIN(share.first_column + share.columns, layout->gemm->n);
    for (c.slice = 0; c.slice < layout->slices; c.slice++) {
        for (c.first_column = share.first_column; c.first_column < end; c.first_column += step) {
            c.columns = RKRE_MIN(step, end - c.first_column);
            if (add_plane(&c, width, err) < 0)
                return -1;
        }
    }
    return 0;
}
