/* Between the bytes of a graph's tensor and its values.
 *
 *     float *values = rkre_stored_read(tensor, bytes, size, err);
 *     rkre_npy_write(path, RKRE_FP32, tensor->shape.sizes, tensor->shape.rank, values, err);
 */
#ifndef RKRE_CORE_STORED_H
#define RKRE_CORE_STORED_H

#include "core/graph.h"

/* How many bytes hold its elements; 0 when its type or its layout is not known. */
uint64_t rkre_stored_size(const rkre_graph_tensor *tensor);
/* The pixels in a padded row of an image: an input of up to four channels, stored as NHWC. 0 for
 * any other tensor. */
uint64_t rkre_stored_image_pitch(const rkre_graph_tensor *tensor);

/* The values, untiled and dequantized, in the order of the tensor's shape. The caller frees them.
 * int8 weights come as they are stored: their scales are folded into the layer's multipliers. */
float *rkre_stored_read(const rkre_graph_tensor *tensor, const void *bytes, uint64_t size,
                        rkre_error *err);
/* The reverse, which rounds to nearest even and saturates. Padding is left as it is. */
int rkre_stored_write(const rkre_graph_tensor *tensor, const float *values, void *bytes,
                      uint64_t size, rkre_error *err);

#endif
