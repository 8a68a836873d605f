/* A model's inputs and outputs as .npy files, which `replay` and `probe --model` share. */
#ifndef RKRE_REPLAY_INFERENCE_H
#define RKRE_REPLAY_INFERENCE_H

#include "core/options.h"
#include "replay/network.h"

enum {
    RKRE_MOST_INPUT_FILES = 64
};

typedef struct rkre_tensor_files {
    const char *inputs[RKRE_MOST_INPUT_FILES]; /* those left out are seeded random numbers */
    size_t input_count;
    bool nhwc;          /* the input files have their channels last */
    const char *folder; /* for inputN.npy and outputN.npy, or NULL */
    uint64_t seed;
} rkre_tensor_files;

/* From --input, --nhwc and --tensors. */
int rkre_tensor_files_options(const rkre_option *options, uint64_t seed, rkre_tensor_files *files,
                              rkre_error *err);
/* Fails if there are more files than the model has inputs. */
int rkre_tensor_files_count(const rkre_tensor_files *files, size_t inputs, rkre_error *err);
/* The values of an input of `shape`, which is NCHW for an image, in that order. The caller frees
 * them. */
float *rkre_tensor_files_input(const rkre_tensor_files *files, size_t number,
                               const rkre_shape *shape, rkre_error *err);
/* Writes KINDNUMBER.npy, if there is a folder. An input is laid out as its file would be. */
int rkre_tensor_files_save(const rkre_tensor_files *files, bool is_input, size_t number,
                           const rkre_shape *shape, const float *values, rkre_error *err);
/* Reorders the values of an image of `shape` between NCHW and NHWC. */
void rkre_image_reorder(const rkre_shape *shape, bool to_nhwc, const float *from, float *to);

/* Runs `model` once; of a model with several shapes, the first that the input files fit. The files
 * are written only if every job finishes. */
int rkre_infer(rkre_device *device, const rkre_rknn *model, unsigned cores,
               const rkre_replay_options *options, const rkre_tensor_files *files,
               rkre_verdicts *verdicts, rkre_error *err);

#endif
