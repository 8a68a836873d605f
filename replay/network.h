/* Runs a .rknn model on a device, with no vendor library.
 *
 *     rkre_network *network = rkre_network_load(device, model, 1, &options, err);
 *     rkre_network_set_input(network, 0, image, &verdicts.overflowed, err);
 *     if (rkre_network_run(network, &verdicts, err) == 0 && rkre_verdicts_pass(&verdicts))
 *         scores = rkre_network_output(network, 0, err);
 *     rkre_network_free(network);
 *
 * Values are floats in the order of the tensor's shape, so images are NCHW. Messages do not name
 * the model's file.
 */
#ifndef RKRE_REPLAY_NETWORK_H
#define RKRE_REPLAY_NETWORK_H

#include "formats/rknn.h"
#include "replay/verdict.h"

typedef struct rkre_network rkre_network;

/* Fails, with their names, if the model leaves layers to the CPU that do more than copy. */
int rkre_network_check(const rkre_rknn *model, rkre_error *err);

/* Places and relocates the program for `cores`. Of `options`, only the patches, the timeout and the
 * watch count. The device and the model must outlive the result. */
rkre_network *rkre_network_load(rkre_device *device, const rkre_rknn *model, unsigned cores,
                                const rkre_replay_options *options, rkre_error *err);
void rkre_network_free(rkre_network *network);

/* Applies the model's means and deviations, and quantizes. An input stays until it is set again.
 * Adds to `overflowed` the values that fp16 makes infinite, as it does in the vendor's runtime. */
int rkre_network_set_input(rkre_network *network, size_t input, const float *values,
                           uint64_t *overflowed, rkre_error *err);
/* One inference. Adds a verdict for each job, and stops at one that does not finish. */
int rkre_network_run(rkre_network *network, rkre_verdicts *verdicts, rkre_error *err);
/* Dequantized. The caller frees them. */
float *rkre_network_output(const rkre_network *network, size_t output, rkre_error *err);

#endif
