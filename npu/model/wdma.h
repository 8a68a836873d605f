/* The DPU's writer: where each atom of the output goes. */
#ifndef RKRE_NPU_MODEL_WDMA_H
#define RKRE_NPU_MODEL_WDMA_H

#include "npu/model/exec.h"

/* Steps are in bytes. */
typedef struct rkre_wdma {
    rkre_dma port;
    size_t lanes;              /* channels per atom */
    size_t group_atoms;        /* that one group of channels yields per pixel */
    size_t atoms_written;      /* of those */
    bool transposes, overlaps; /* an atom holds consecutive pixels of one channel */
    size_t width;              /* in atoms */
    int64_t pixel_step, row_step[2], atom_step, group_step;
    size_t count;
    int64_t offsets[RKRE_LINE]; /* of the pixels in hand */
} rkre_wdma;

/* `group` is the number of channels that reach the writer together. */
int rkre_wdma_open(rkre_exec *job, size_t group, rkre_wdma *wdma);
void rkre_wdma_seek(rkre_wdma *wdma, size_t first_pixel, size_t count);
/* Writes one surface of the pixels in hand, given as an atom per pixel. */
void rkre_wdma_write(rkre_wdma *wdma, size_t surface, uint8_t *atoms);
/* The surface to write at this turn. A board writes all of a group's atoms for one pixel before the
 * next pixel, so where surfaces overlap, the lower one is written last. */
size_t rkre_wdma_surface(const rkre_wdma *wdma, size_t turn, size_t surfaces);

#endif
