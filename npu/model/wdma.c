#include "npu/model/wdma.h"

enum {
    /* RGP_TYPE for pieces of 8 bits and of 64; each code doubles the size */
    REGROUP_BYTES = 2,
    REGROUP_HALF_ATOMS = 5,
    SCATTERED_ATOMS = 8, /* per group at least, in both kinds of transposition */
};

static int count_atoms(rkre_exec *job, rkre_wdma *wdma)
{
    const rkre_settings *set = &job->set;
    const int64_t *sizes[] = {&set->size_e_0, &set->size_e_1, &set->size_e_2};
    size_t expected = wdma->atoms_written = wdma->group_atoms;
    for (size_t i = 0; i < RKRE_COUNT(sizes); i++) {
        size_t size = (size_t)*sizes[i];
        if (wdma->mode != RKRE_WRITE_CUBE && rkre_exec_expect(job, sizes[i], (int64_t)expected) < 0)
            return -1;
        if (size > expected)
            return rkre_hang(job, sizes[i], "the writer waits for %zu atoms, but a group has %zu",
                             size, expected);
        if (size < expected && !rkre_soc_has(job->model->soc, RKRE_TRAIT_SHORT_GROUPS))
            rkre_warn(job, sizes[i], "only %zu of a group's %zu atoms are written", size, expected);
        wdma->atoms_written = RKRE_MIN(wdma->atoms_written, size);
    }
    return 0;
}

static int check_is_copy(rkre_exec *job, const int64_t *mode)
{
    const rkre_settings *set = &job->set;
    if (set->dpu_from_memory && !set->dpu_combines &&
        rkre_dtype_bits((rkre_dtype)set->out_precision) ==
            rkre_dtype_bits((rkre_dtype)set->dpu_in_precision))
        return 0;
    return rkre_refuse(job, mode, "modelled only in a DPU-only task that keeps the element's size");
}

static int open_transposition(rkre_exec *job, rkre_wdma *wdma)
{
    const rkre_settings *set = &job->set;
    int64_t atoms = set->out_width * set->out_height * (int64_t)wdma->surfaces;
    bool may_be_short = rkre_soc_has(job->model->soc, RKRE_TRAIT_SHORT_GROUPS);
    wdma->group_atoms = (size_t)RKRE_MAX(set->size_e_0, may_be_short ? 1 : SCATTERED_ATOMS);
    int64_t per_group = set->write_width * set->write_height * (int64_t)wdma->group_atoms;
    wdma->mode = set->transpose ? RKRE_WRITE_SCATTERED : RKRE_WRITE_TRANSPOSED;
    wdma->piece = set->transpose_16_bits ? 2 : 1;
    wdma->width = (size_t)set->write_width;
    wdma->height = (size_t)set->write_height;
    if (check_is_copy(job, set->transpose ? &set->transpose : &set->transpose_original) < 0 ||
        rkre_exec_expect(job, &set->dpu_nonalign, 0) < 0 ||
        rkre_exec_expect(job, &set->regroup, 0) < 0 ||
        rkre_exec_expect(job, &set->unpooling, 0) < 0 ||
        rkre_exec_expect(job, &set->write_channels, set->out_channels) < 0)
        return -1;
    if (per_group <= 0 || atoms % per_group || (size_t)atoms % (wdma->atom / wdma->piece))
        return rkre_refuse(job, &set->write_width, "not modelled, as the cube has other pixels");
    if (rkre_exec_expect(job, &set->write_surfaces, atoms / per_group - 1) < 0)
        return -1;
    if (!set->transpose)
        return rkre_exec_expect(job, &set->surface_length, atoms);
    if (rkre_exec_expect(job, &set->transpose_original, 0) < 0)
        return -1;
    return rkre_exec_expect(job, &set->transpose_16_bits, 1);
}

static int open_packing(rkre_exec *job, rkre_wdma *wdma)
{
    const rkre_settings *set = &job->set;
    wdma->mode = RKRE_WRITE_PACKED;
    wdma->piece = wdma->element;
    if (check_is_copy(job, set->minmax ? &set->minmax : &set->regroup) < 0 ||
        rkre_exec_expect(job, &set->dpu_nonalign, 1) < 0 ||
        rkre_exec_expect(job, &set->unpooling, 0) < 0 ||
        (set->minmax && rkre_exec_expect(job, &set->regroup, 0) < 0))
        return -1;
    if (set->regroup) {
        if (set->regroup < REGROUP_BYTES || set->regroup > REGROUP_HALF_ATOMS)
            return rkre_refuse(job, &set->regroup, "not modelled");
        if (wdma->surfaces > 1)
            return rkre_refuse(job, &set->regroup, "modelled only for one surface");
        wdma->piece = (size_t)1 << (set->regroup - REGROUP_BYTES);
        if (set->regroup != REGROUP_BYTES && rkre_assume(job, ASSUME_REGROUP_SIZES, &set->regroup,
                                                         "pieces of %zu bytes", wdma->piece) < 0)
            return -1;
    }
    size_t bytes = (size_t)(set->out_width * set->out_height) * wdma->piece;
    return rkre_exec_expect(job, &set->surface_length, (int64_t)rkre_ceil_div(bytes, wdma->atom));
}

/* The results of a pixel's atoms make one piece. */
static int open_maxima(rkre_exec *job, rkre_wdma *wdma)
{
    const rkre_settings *set = &job->set;
    wdma->mode = RKRE_WRITE_MAXIMA;
    wdma->group_atoms = 1;
    wdma->width = (size_t)set->write_width;
    wdma->height = (size_t)set->write_height;
    if (rkre_exec_expect(job, &set->dpu_nonalign, 0) < 0 ||
        rkre_exec_expect(job, &set->transpose, 0) < 0 ||
        rkre_exec_expect(job, &set->transpose_original, 0) < 0 ||
        rkre_exec_expect(job, &set->write_width, 1) < 0 ||
        rkre_exec_expect(job, &set->write_height, (int64_t)wdma->pixels) < 0 ||
        rkre_exec_expect(job, &set->piece_bytes, (int64_t)(wdma->surfaces * wdma->element)) < 0)
        return -1;
    return rkre_exec_expect(job, &set->surface_length, (int64_t)wdma->pixels);
}

/* Whether the writer's cube, though of another shape, has as many groups of atoms as the DPU's. */
static bool is_recut(const rkre_settings *set, const rkre_wdma *wdma)
{
    uint64_t group = wdma->group_atoms * wdma->lanes;
    if (set->write_width <= 0 || set->write_height <= 0)
        return false;
    /* ork-driver's int4 programs tell it of a single pixel, and leave its channels as they are. */
    if (!set->dpu_from_memory && set->write_width * set->write_height == 1)
        return true;
    return rkre_ceil_div((uint64_t)set->write_channels, group) *
               (uint64_t)(set->write_width * set->write_height) ==
           rkre_ceil_div((uint64_t)set->out_channels, group) * wdma->pixels;
}

static int check_sizes(rkre_exec *job, rkre_wdma *wdma)
{
    const rkre_settings *set = &job->set;
    if (wdma->mode == RKRE_WRITE_CUBE && is_recut(set, wdma)) {
        wdma->width = (size_t)set->write_width;
        wdma->height = (size_t)set->write_height;
        if (wdma->width * wdma->height != wdma->pixels ||
            rkre_ceil_div((uint64_t)set->write_channels, wdma->lanes) == wdma->surfaces)
            return 0;
    }
    /* allbilly's DPU-only tasks of one surface leave the writer's sizes out, and work. */
    if (set->dpu_from_memory && wdma->surfaces == 1)
        return 0;
    if (rkre_assume_equal(job, ASSUME_SIZES_DISAGREE, &set->write_channels, set->out_channels) <
            0 ||
        rkre_assume_equal(job, ASSUME_SIZES_DISAGREE, &set->write_width, set->out_width) < 0)
        return -1;
    wdma->width = (size_t)set->out_width;
    wdma->height = (size_t)set->out_height;
    return rkre_assume_equal(job, ASSUME_SIZES_DISAGREE, &set->write_height, set->out_height);
}

/* A board writes all of a group's atoms for one pixel before the next pixel, so where surfaces
 * overlap, the lower one stays. */
static int check_overlap(rkre_exec *job, rkre_wdma *wdma)
{
    const rkre_settings *set = &job->set;
    size_t apart = (size_t)wdma->atom_step / wdma->atom;
    wdma->run = set->notch_0 ? wdma->width : wdma->pixels;
    if (wdma->mode != RKRE_WRITE_CUBE || wdma->width * wdma->height != wdma->pixels ||
        wdma->atoms_written < 2 || wdma->surfaces < 2 || apart >= wdma->run)
        return 0;
    wdma->overlap = wdma->run - apart;
    return rkre_assume(job, ASSUME_OVERLAPPING_OUTPUT, &set->output_stride,
                       "a surface is longer than that");
}

/* SIZE_C_WDMA counts only in a transposition; the vendor writes it in other copies too. */
static int open_cube(rkre_exec *job, rkre_wdma *wdma)
{
    const rkre_settings *set = &job->set;
    if (set->unpooling) {
        wdma->mode = RKRE_WRITE_UNPOOLED;
        wdma->group_atoms = (size_t)set->unpool_height;
        if (check_is_copy(job, &set->unpooling) < 0)
            return -1;
    }
    if (rkre_exec_expect(job, &set->dpu_nonalign, 0) < 0 ||
        rkre_exec_expect(job, &set->transpose_16_bits, 0) < 0 ||
        rkre_exec_expect(job, &set->surface_length, 0) < 0)
        return -1;
    return check_sizes(job, wdma);
}

static int choose_mode(rkre_exec *job, rkre_wdma *wdma)
{
    const rkre_settings *set = &job->set;
    if (rkre_exec_expect(job, &set->output_mode, RKRE_OUTPUT_TO_MEMORY) < 0)
        return -1;
    if (set->minmax && !set->dpu_from_memory && rkre_exec_has(job, &set->piece_bytes))
        return open_maxima(job, wdma);
    if (set->minmax || set->regroup)
        return open_packing(job, wdma);
    if (set->transpose || set->transpose_original)
        return open_transposition(job, wdma);
    return open_cube(job, wdma);
}

/* `turn` counts the groups of atoms that came before. */
static int64_t place_of(const rkre_wdma *wdma, size_t turn, size_t atom)
{
    size_t row = turn / wdma->width;
    int64_t y = (int64_t)(row % wdma->height);
    return (int64_t)(row / wdma->height) * wdma->group_step + (y + 1) / 2 * wdma->row_step[0] +
           y / 2 * wdma->row_step[1] + (int64_t)(turn % wdma->width * wdma->atom) +
           (int64_t)atom * wdma->atom_step;
}

/* The vendor's compiler leaves room for surfaces that hold no real channel, but not always enough.
 */
static int drop_surplus(rkre_exec *job, rkre_wdma *wdma)
{
    const rkre_settings *set = &job->set;
    size_t real = rkre_ceil_div((uint64_t)set->out_channels_real, wdma->lanes);
    size_t all = wdma->surfaces;
    uint64_t room = 0;
    if (wdma->mode != RKRE_WRITE_CUBE || real >= all ||
        !job->bus->map(job->bus->context, wdma->port.base, true, &room))
        return 0;
    if (job->model->options.room)
        room = job->model->options.room(job->bus->context, wdma->port.base);
    for (size_t top = all - 1; wdma->surfaces > real; top = --wdma->surfaces - 1)
        if (place_of(wdma, (top / wdma->group_atoms + 1) * wdma->pixels - 1,
                     top % wdma->group_atoms) < (int64_t)room)
            break;
    if (wdma->surfaces == all)
        return 0;
    return rkre_assume(job, ASSUME_SURPLUS_STAYS_INSIDE, &set->out_channels,
                       "the last %zu surfaces would leave the buffer", all - wdma->surfaces);
}

int rkre_wdma_open(rkre_exec *job, size_t group, rkre_wdma *wdma)
{
    const rkre_settings *set = &job->set;
    rkre_dtype type = (rkre_dtype)set->out_precision;
    size_t lanes = rkre_lanes(job, type);
    int64_t unit = job->model->soc->atom_bytes;
    *wdma = (rkre_wdma){
        .port = rkre_dma_open(job, &set->output_address, (uint32_t)unit),
        .element = rkre_dtype_bits(type) / 8,
        .atom = rkre_atom_size(job, type),
        .lanes = lanes,
        .surfaces = rkre_ceil_div((uint64_t)set->out_channels, lanes),
        .group_atoms = RKRE_MAX(group / lanes >> job->halves_groups, 1),
        .width = (size_t)set->out_width,
        .height = (size_t)set->out_height,
        .pixels = (size_t)(set->out_width * set->out_height),
        .atom_step = set->output_stride * unit,
        .group_step = set->group_stride * unit,
    };
    if (choose_mode(job, wdma) < 0)
        return -1;
    /* Unequal halves of the notch take turns. */
    int64_t row = (int64_t)(wdma->width * wdma->atom);
    wdma->row_step[0] = row + set->notch_0 * unit;
    wdma->row_step[1] = row + set->notch_1 * unit;
    if (set->notch_0 != set->notch_1)
        rkre_warn(job, &set->notch_1, "the halves of the notch differ, so rows leave their tile");
    return count_atoms(job, wdma) < 0 || drop_surplus(job, wdma) < 0 ? -1
                                                                     : check_overlap(job, wdma);
}

/* One atom of a group, for each pixel of the line. */
static void write_surface(rkre_wdma *wdma, const rkre_line *line, size_t group, size_t atom,
                          uint8_t *atoms)
{
    size_t pitch = line->width * wdma->element, covered = atom ? wdma->overlap : 0;
    bool gapless = wdma->row_step[0] == wdma->row_step[1] &&
                   wdma->row_step[0] == (int64_t)(wdma->width * wdma->atom);
    size_t run = gapless ? wdma->width * wdma->height : wdma->width;
    for (size_t done = 0, part; done < line->count; done += part) {
        size_t pixel = line->first_pixel + done, turn = group * wdma->pixels + pixel;
        part = line->count - done;
        if (covered && pixel % wdma->run < covered) {
            part = RKRE_MIN(part, covered - pixel % wdma->run);
            continue;
        }
        part = RKRE_MIN(part, run - turn % run);
        rkre_dma_atoms(&wdma->port, place_of(wdma, turn, atom), (int64_t)wdma->atom,
                       atoms + done * pitch, pitch, wdma->atom, part, true);
    }
}

/* The halves of a group come pixel by pixel, and the writer counts each as a pixel of its own. */
static void write_half(rkre_wdma *wdma, const rkre_line *line, size_t half, size_t atom,
                       uint8_t *atoms)
{
    for (size_t i = 0; i < line->count; i++) {
        size_t turn = half / 2 * 2 * wdma->pixels + 2 * (line->first_pixel + i) + half % 2;
        rkre_dma_write(&wdma->port, place_of(wdma, turn, atom),
                       atoms + i * line->width * wdma->element, wdma->atom);
    }
}

static void scatter(rkre_wdma *wdma, uint8_t *atoms, size_t count)
{
    for (size_t part; count; count -= part, wdma->done += part, atoms += part * wdma->atom) {
        size_t atom = wdma->done % wdma->group_atoms, turn = wdma->done / wdma->group_atoms;
        part = RKRE_MIN(count, wdma->group_atoms - atom);
        rkre_dma_atoms(&wdma->port, place_of(wdma, turn, atom), wdma->atom_step, atoms, wdma->atom,
                       wdma->atom, part, true);
    }
}

/* As many atoms as one has pieces make a square, even across surfaces. */
static void transpose(rkre_wdma *wdma, const uint8_t *atoms, size_t count)
{
    size_t side = wdma->atom / wdma->piece;
    for (size_t i = 0; i < count; i++) {
        rkre_copy_atoms(wdma->square + wdma->held * wdma->piece, wdma->atom, atoms + i * wdma->atom,
                        wdma->piece, wdma->piece, side);
        if (++wdma->held == side) {
            scatter(wdma, wdma->square, side);
            wdma->held = 0;
        }
    }
}

void rkre_wdma_pack(rkre_wdma *wdma, const uint8_t *pieces, size_t pitch, size_t count)
{
    uint8_t packed[RKRE_LINE * RKRE_ATOM];
    rkre_copy_atoms(packed, wdma->piece, pieces, pitch, wdma->piece, count);
    rkre_dma_write(&wdma->port, (int64_t)wdma->done, packed, count * wdma->piece);
    wdma->done += count * wdma->piece;
}

static void write_maxima(rkre_wdma *wdma, const rkre_line *line, const uint8_t *elements)
{
    const rkre_settings *set = &wdma->port.job->set;
    rkre_dtype type = (rkre_dtype)set->out_precision;
    uint32_t fill = (uint32_t)set->surplus_fill;
    uint8_t atom[RKRE_ATOM];
    rkre_copy_atoms(atom, wdma->element, (const uint8_t *)&fill, 0, wdma->element, wdma->lanes);
    for (size_t i = 0; i < line->count; i++) {
        for (size_t surface = 0; surface < wdma->surfaces; surface++) {
            size_t first = i * line->width + surface * wdma->lanes, best = first;
            for (size_t at = first + 1; at < first + wdma->lanes; at++)
                if (rkre_dtype_load(type, elements, at) > rkre_dtype_load(type, elements, best))
                    best = at;
            memcpy(atom + surface * wdma->element, elements + best * wdma->element, wdma->element);
        }
        rkre_dma_write(&wdma->port, place_of(wdma, line->first_pixel + i, 0), atom, wdma->atom);
    }
}

static void write_cube(rkre_wdma *wdma, const rkre_line *line, uint8_t *elements)
{
    size_t first = line->channel / wdma->lanes;
    size_t end = RKRE_MIN(first + line->width / wdma->lanes, wdma->surfaces);
    for (size_t surface = first; surface < end; surface++, elements += wdma->atom) {
        size_t atom = surface % wdma->group_atoms;
        if (wdma->mode == RKRE_WRITE_UNPOOLED)
            for (size_t row = 0; row < wdma->group_atoms; row++)
                write_surface(wdma, line, surface, row, elements);
        else if (atom < wdma->atoms_written)
            (wdma->port.job->halves_groups ? write_half : write_surface)(
                wdma, line, surface / wdma->group_atoms, atom, elements);
    }
}

void rkre_wdma_write(rkre_wdma *wdma, const rkre_line *line, uint8_t *elements)
{
    if (wdma->mode == RKRE_WRITE_SCATTERED)
        scatter(wdma, elements, line->count);
    else if (wdma->mode == RKRE_WRITE_TRANSPOSED)
        transpose(wdma, elements, line->count);
    else if (wdma->mode == RKRE_WRITE_PACKED)
        rkre_wdma_pack(wdma, elements, line->width * wdma->element, line->count);
    else if (wdma->mode == RKRE_WRITE_MAXIMA)
        write_maxima(wdma, line, elements);
    else
        write_cube(wdma, line, elements);
}
