/* The NPU's native layout of a tensor, NC1HWC2: a surface holds one atom of channels for every
 * pixel, and the surfaces follow each other.
 *
 *     rkre_cube cube = rkre_cube_of(RKRE_FP16, soc->atom_bytes, channels, height * width);
 *     rkre_cube_pack(&cube, rkre_planes(&cube, channels), dense, device);
 */
#ifndef RKRE_SYNTH_CUBE_H
#define RKRE_SYNTH_CUBE_H

#include "synth/op.h"

typedef struct rkre_cube {
    uint32_t element_bytes, lanes; /* an atom has `lanes` elements */
    uint32_t channels;             /* whole atoms */
    uint32_t pixels;
    uint32_t surface; /* in atoms; the vendor rounds several pixels up to four */
} rkre_cube;

rkre_cube rkre_cube_of(rkre_dtype type, uint32_t atom_bytes, uint32_t channels, uint32_t pixels);

static inline uint64_t rkre_cube_bytes(const rkre_cube *cube)
{
    return (uint64_t)cube->channels * cube->surface * cube->element_bytes;
}

/* In elements. */
static inline uint64_t rkre_cube_index(const rkre_cube *cube, uint32_t channel, uint32_t pixel)
{
    return ((uint64_t)(channel / cube->lanes) * cube->surface + pixel) * cube->lanes +
           channel % cube->lanes;
}

/* A dense array that has the first `channels` of a cube. Steps count elements. */
typedef struct rkre_dense_view {
    uint32_t channels;
    size_t channel_step, pixel_step;
} rkre_dense_view;

/* [channel][pixel] */
static inline rkre_dense_view rkre_planes(const rkre_cube *cube, uint32_t channels)
{
    return (rkre_dense_view){channels, cube->pixels, 1};
}

/* Fills all of the cube, with zeros where `dense` has nothing. */
void rkre_cube_pack(const rkre_cube *cube, rkre_dense_view view, const void *dense, void *device);
/* Sets only `count` pixels, from `first`. */
void rkre_cube_put(const rkre_cube *cube, rkre_dense_view view, uint32_t first, uint32_t count,
                   const void *dense, void *device);
void rkre_cube_unpack(const rkre_cube *cube, rkre_dense_view view, const void *device, void *dense);

/* What the operators on [C][H][W] tensors have in common. */

/* Fails for types other than fp16 and int8, a window that fits nowhere, and sizes past 32 bits. */
int rkre_cube_check(const rkre_request *request, rkre_error *err);

enum {
    RKRE_MAX_NOTCH = 8191 /* atoms from the end of a tile's row to the start of its next */
};

/* A part of the result: channels, rows and columns. */
typedef struct rkre_box {
    uint32_t origin[3], size[3];
} rkre_box;

/* Shares a result among cores: by rows, or by whole `unit`s of channels, or along another axis if
 * that one is too short. Gives the number of cores that have a share. */
uint32_t rkre_box_share(const uint32_t size[3], uint32_t unit, bool by_channels, uint32_t cores,
                        rkre_box shares[RKRE_MAX_CORES]);
/* Adds a task for the box, or tasks of at most that size, to a plan whose `result` is set. */
rkre_tile *rkre_box_add(rkre_plan *plan, uint32_t core, const rkre_box *box, rkre_error *err);
int rkre_box_cut(rkre_plan *plan, uint32_t core, const rkre_box *box, const uint32_t most[3],
                 rkre_error *err);

/* For an operator whose operands are plain cubes of the request's `n` channels. */
rkre_cube rkre_cube_operand(const rkre_request *request, rkre_operand_id operand);
void rkre_cube_lay_out(const rkre_request *request, rkre_operand_id operand, const void *dense,
                       void *device);
void rkre_cube_read_back(const rkre_request *request, const void *device, void *dense);

/* For rkre_op_words. */
void rkre_cube_title_words(const rkre_plan *plan, rkre_text *text);
void rkre_cube_buffer_words(const rkre_cube *cube, rkre_dtype type, rkre_text *array,
                            rkre_text *index);
void rkre_cube_operand_words(const rkre_plan *plan, rkre_operand_id operand, rkre_text *array,
                             rkre_text *index);
void rkre_cube_tile_words(const rkre_plan *plan, const rkre_tile *tile, bool several,
                          rkre_text *text);
/* The sizes of a request, named as the variables of a convolution are. Labels add the type. */
rkre_facts rkre_cube_facts(const rkre_plan *plan);
rkre_facts rkre_cube_labels(const rkre_plan *plan);

#define RKRE_CUBE_WORDS(buffer)                                                                    \
    {                                                                                              \
        rkre_cube_title_words, buffer, rkre_cube_tile_words,                                       \
            {"n0", "y0", "x0", "tile_n", "tile_h", "tile_w"}, rkre_cube_labels, rkre_cube_facts,   \
    }

#endif
