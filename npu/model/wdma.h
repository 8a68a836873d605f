/* The DPU's writer: where each atom of the output goes.
 *
 * It takes the atoms as they come, and counts them off on four wheels: the atom of a group
 * (SIZE_E), the column, the row and the group. Each wheel has its own step in memory. */
#ifndef RKRE_NPU_MODEL_WDMA_H
#define RKRE_NPU_MODEL_WDMA_H

#include "npu/model/line.h"

enum {
    /* MINMAX_CTL: on, the greatest, and its value without its channel */
    RKRE_GREATEST_VALUE = 7,
};

typedef enum rkre_write_mode {
    RKRE_WRITE_CUBE,       /* a group's atoms are the surfaces of one pixel */
    RKRE_WRITE_UNPOOLED,   /* they are copies of one atom, for the rows of its window */
    RKRE_WRITE_SCATTERED,  /* they are consecutive pixels (TP_EN) */
    RKRE_WRITE_TRANSPOSED, /* likewise, once rows and lanes have changed places (TP_ORG_EN) */
    RKRE_WRITE_PACKED,     /* the start of each atom, with no gaps (NONALIGN) */
    RKRE_WRITE_MAXIMA,     /* the greatest element of each atom, and an atom for each pixel */
} rkre_write_mode;

/* Steps are in bytes. */
typedef struct rkre_wdma {
    rkre_dma port;
    rkre_write_mode mode;
    size_t element, atom;    /* bytes */
    size_t lanes;            /* channels per atom */
    size_t surfaces, pixels; /* of the DPU's cube */
    size_t group_atoms;      /* that one group yields per pixel */
    size_t atoms_written;    /* of those */
    size_t width, height;    /* of the writer's own */
    int64_t row_step[2], atom_step, group_step;
    size_t run, overlap; /* pixels with no gap, and how many of them a lower surface covers */
    size_t piece;        /* bytes that are packed of an atom, or transposed as one */
    size_t done;         /* atoms, or packed bytes, so far */
    size_t held;         /* atoms that wait to be transposed */
    uint8_t square[RKRE_ATOM * RKRE_ATOM];
} rkre_wdma;

/* `group` is the number of channels that reach the writer together. */
int rkre_wdma_open(rkre_exec *job, size_t group, rkre_wdma *wdma);
/* Writes a line, as elements of the output's type. Unless the mode is CUBE, UNPOOLED or MAXIMA,
 * lines must come surface by surface. */
void rkre_wdma_write(rkre_wdma *wdma, const rkre_line *line, uint8_t *elements);
/* In PACKED mode, appends `count` pieces that lie `pitch` bytes apart. */
void rkre_wdma_pack(rkre_wdma *wdma, const uint8_t *pieces, size_t pitch, size_t count);

#endif
