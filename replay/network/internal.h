/* What the parts of replay/network share. */
#ifndef RKRE_REPLAY_NETWORK_INTERNAL_H
#define RKRE_REPLAY_NETWORK_INTERNAL_H

#include "replay/network.h"

struct rkre_network {
    rkre_device *device;
    const rkre_rknn *model;
    unsigned cores;
    uint32_t timeout_ms;
    rkre_bo *regcmd, *constants;
    rkre_bo *features;   /* the working memory, then each input and output */
    uint64_t *addresses; /* by tensor */
    rkre_job_task *tasks;
    rkre_tensor_visitor *watch;
    void *watch_context;
};

/* inputs.c. Sets up the tasks that fetch an image for the form in which rkre stores it. */
void rkre_network_prepare_images(const rkre_network *network, uint64_t *words);

/* network.c. Both work on the CPU's view of the buffers. */
float *rkre_network_read(const rkre_network *network, uint32_t tensor, rkre_error *err);
/* `as` describes the tensor in place of the graph, or is NULL. */
int rkre_network_write(rkre_network *network, uint32_t tensor, const rkre_graph_tensor *as,
                       const float *values, rkre_error *err);

/* copies.c. Whether rkre can do this layer itself. */
bool rkre_layer_only_copies(const rkre_layer *layer);
int rkre_network_copy(rkre_network *network, const rkre_layer *layer, rkre_error *err);

#endif
