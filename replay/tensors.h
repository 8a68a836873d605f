/* Every layer's output, taken during a replay before a later layer overwrites it.
 *
 *     static int visit(void *context, const rkre_layer_tensor *found, rkre_error *err)
 *     {
 *         float *values = rkre_stored_read(found->tensor, found->bytes, found->size, err);
 *         ...
 *     }
 *
 *     if (rkre_replay_set_up(&run, reader, dict, options, err) == 0)
 *         rkre_replay_tensors(&run, visit, context, err);
 */
#ifndef RKRE_REPLAY_TENSORS_H
#define RKRE_REPLAY_TENSORS_H

#include "core/stored.h"
#include "replay/setup.h"

/* Runs a model, or the first inference of a capture, and visits the outputs of the layers that the
 * option "layer" chose, or of all. Left out are input images, which the first layer converts, and
 * in a capture those of the CPU's tensors that no task reads. Each is visited once, nearly in the
 * order of the layers.
 *
 * A job that does not finish is in the verdicts, as are outputs that differ from the recorded ones.
 * On a board, it first lints. */
int rkre_replay_tensors(rkre_replay_setup *run, rkre_tensor_visitor *visit, void *context,
                        rkre_error *err);

#endif
