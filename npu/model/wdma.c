#include "npu/model/wdma.h"

#include "npu/model/number.h"

static int count_atoms(rkre_exec *job, rkre_wdma *wdma)
{
    const rkre_settings *set = &job->set;
    const int64_t *sizes[] = {&set->size_e_0, &set->size_e_1, &set->size_e_2};
    size_t expected = wdma->transposes ? wdma->lanes : wdma->group_atoms;
    wdma->atoms_written = expected;
    for (size_t i = 0; i < RKRE_COUNT(sizes); i++) {
        size_t size = (size_t)*sizes[i];
        if (wdma->transposes && rkre_exec_expect(job, sizes[i], (int64_t)expected) < 0)
            return -1;
        if (wdma->transposes)
            continue;
        if (size > expected)
            return rkre_hang(job, sizes[i], "the writer waits for %zu atoms, but a group has %zu",
                             size, expected);
        if (size < expected)
            rkre_warn(job, sizes[i], "only %zu of a group's %zu atoms are written", size, expected);
        wdma->atoms_written = RKRE_MIN(wdma->atoms_written, size);
    }
    return 0;
}

/* The writer then sees a cube with an atom for every few pixels, and a surface for each channel. */
static int check_transposed(rkre_exec *job, rkre_wdma *wdma)
{
    const rkre_settings *set = &job->set;
    int64_t lanes = (int64_t)wdma->lanes, pixels = set->out_width * set->out_height;
    if (!set->dpu_from_memory || set->out_precision != set->dpu_in_precision || lanes != 8)
        return rkre_refuse(job, &set->transpose_original,
                           "modelled only for a copy of 16-bit elements");
    if (set->write_width * set->write_height * lanes != pixels)
        return rkre_refuse(job, &set->write_width, "not modelled, as the cube has other pixels");
    wdma->width = (size_t)set->write_width;
    int64_t surfaces = (set->out_channels + lanes - 1) / lanes;
    if (rkre_exec_expect(job, &set->transpose_16_bits, 1) < 0 ||
        rkre_exec_expect(job, &set->write_surfaces, surfaces - 1) < 0 ||
        rkre_exec_expect(job, &set->surface_length, surfaces * pixels) < 0)
        return -1;
    return rkre_exec_expect(job, &set->write_channels, set->out_channels);
}

static int check_cube(rkre_exec *job, rkre_wdma *wdma)
{
    const rkre_settings *set = &job->set;
    if (rkre_exec_expect(job, &set->transpose_16_bits, 0) < 0 ||
        rkre_exec_expect(job, &set->write_surfaces, 0) < 0 ||
        rkre_exec_expect(job, &set->surface_length, 0) < 0)
        return -1;
    /* allbilly's DPU-only tasks of one surface leave the writer's sizes out, and work. */
    if (set->dpu_from_memory && set->out_channels <= (int64_t)wdma->lanes)
        return 0;
    if (rkre_assume_equal(job, ASSUME_SIZES_DISAGREE, &set->write_channels, set->out_channels) < 0)
        return -1;
    /* Told of a single pixel, the writer takes each pixel for the next group (ork-driver). */
    if (!set->dpu_from_memory && set->write_width == 1 && set->write_height == 1) {
        wdma->pixel_step = wdma->group_step;
        wdma->group_step *= set->out_width * set->out_height;
        wdma->width = SIZE_MAX;
        return 0;
    }
    if (rkre_assume_equal(job, ASSUME_SIZES_DISAGREE, &set->write_width, set->out_width) < 0)
        return -1;
    return rkre_assume_equal(job, ASSUME_SIZES_DISAGREE, &set->write_height, set->out_height);
}

static int check_overlap(rkre_exec *job, rkre_wdma *wdma)
{
    const rkre_settings *set = &job->set;
    int64_t run = set->notch_0 ? set->out_width : set->out_width * set->out_height;
    wdma->overlaps = !wdma->transposes && wdma->width != SIZE_MAX && wdma->atoms_written > 1 &&
                     set->out_channels > (int64_t)wdma->lanes && set->output_stride < run;
    return wdma->overlaps ? rkre_assume(job, ASSUME_OVERLAPPING_OUTPUT, &set->output_stride,
                                        "a surface is longer than that")
                          : 0;
}

int rkre_wdma_open(rkre_exec *job, size_t group, rkre_wdma *wdma)
{
    const rkre_settings *set = &job->set;
    wdma->port = rkre_dma_open(job, &set->output_address, RKRE_ATOM);
    wdma->lanes = rkre_lanes((rkre_dtype)set->out_precision);
    wdma->group_atoms = RKRE_MAX(group / wdma->lanes, 1);
    wdma->transposes = set->transpose_original;
    wdma->width = (size_t)set->out_width;
    wdma->pixel_step = RKRE_ATOM;
    wdma->atom_step = set->output_stride * RKRE_ATOM;
    wdma->group_step = set->group_stride * RKRE_ATOM;
    if (rkre_exec_expect(job, &set->output_mode, RKRE_OUTPUT_TO_MEMORY) < 0 ||
        rkre_exec_expect(job, &set->dpu_nonalign, 0) < 0 ||
        (wdma->transposes ? check_transposed(job, wdma) : check_cube(job, wdma)) < 0)
        return -1;

    /* Notches count the SoC's own atoms. Unequal halves take turns. */
    int64_t unit = job->model->soc->atom_bytes;
    int64_t row = (wdma->transposes ? set->write_width : set->out_width) * RKRE_ATOM;
    wdma->row_step[0] = row + set->notch_0 * unit;
    wdma->row_step[1] = row + set->notch_1 * unit;
    if (set->notch_0 != set->notch_1)
        rkre_warn(job, &set->notch_1, "the halves of the notch differ, so rows leave their tile");
    return count_atoms(job, wdma) < 0 ? -1 : check_overlap(job, wdma);
}

size_t rkre_wdma_surface(const rkre_wdma *wdma, size_t turn, size_t surfaces)
{
    if (!wdma->overlaps)
        return turn;
    size_t first = turn - turn % wdma->group_atoms;
    return RKRE_MIN(first + wdma->group_atoms, surfaces) - 1 - (turn - first);
}

void rkre_wdma_seek(rkre_wdma *wdma, size_t first_pixel, size_t count)
{
    size_t per_atom = wdma->transposes ? wdma->lanes : 1;
    size_t x = first_pixel / per_atom % wdma->width, y = first_pixel / per_atom / wdma->width;
    int64_t row = (int64_t)((y + 1) / 2) * wdma->row_step[0] + (int64_t)(y / 2) * wdma->row_step[1];
    wdma->count = count / per_atom;
    for (size_t i = 0; i < wdma->count; i++) {
        wdma->offsets[i] = row + (int64_t)x * wdma->pixel_step;
        if (++x == wdma->width) {
            x = 0;
            row += wdma->row_step[y++ % 2];
        }
    }
}

static void write_transposed(rkre_wdma *wdma, size_t surface, const uint8_t *atoms)
{
    size_t size = RKRE_ATOM / wdma->lanes;
    for (size_t lane = 0; lane < wdma->lanes; lane++) {
        int64_t start = (int64_t)surface * wdma->group_step + (int64_t)lane * wdma->atom_step;
        for (size_t i = 0; i < wdma->count; i++) {
            uint8_t atom[RKRE_ATOM];
            const uint8_t *first = atoms + i * wdma->lanes * RKRE_ATOM + lane * size;
            for (size_t p = 0; p < wdma->lanes; p++)
                memcpy(atom + p * size, first + p * RKRE_ATOM, size);
            rkre_dma_write(&wdma->port, start + wdma->offsets[i], atom, RKRE_ATOM);
        }
    }
}

void rkre_wdma_write(rkre_wdma *wdma, size_t surface, uint8_t *atoms)
{
    if (wdma->transposes) {
        write_transposed(wdma, surface, atoms);
        return;
    }
    size_t group = surface / wdma->group_atoms, atom = surface % wdma->group_atoms;
    if (atom >= wdma->atoms_written)
        return;
    int64_t start = (int64_t)group * wdma->group_step + (int64_t)atom * wdma->atom_step;
    for (size_t i = 0; i < wdma->count; i++)
        rkre_dma_write(&wdma->port, start + wdma->offsets[i], atoms + i * RKRE_ATOM, RKRE_ATOM);
}
