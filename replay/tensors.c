#include "replay/tensors.h"

#include "decode/layers.h"

typedef struct watcher {
    const bool *chosen;
    rkre_tensor_visitor *visit;
    void *context;
} watcher;

static int pass_on(void *context, const rkre_layer_tensor *found, rkre_error *err)
{
    const watcher *w = context;
    uint64_t size = rkre_stored_size(found->tensor);
    if (!rkre_layer_is_chosen(w->chosen, found->layer) || !size || size > found->size ||
        rkre_stored_image_pitch(found->tensor))
        return 0;
    rkre_layer_tensor exact = *found;
    exact.size = size;
    return w->visit(w->context, &exact, err);
}

int rkre_replay_tensors(rkre_replay_setup *run, rkre_tensor_visitor *visit, void *context,
                        rkre_error *err)
{
    const rkre_header *header = rkre_reader_header(run->reader);
    if (header->unknown & (RKRE_UNKNOWN_BUFFERS | RKRE_UNKNOWN_ADDRESSES))
        return rkre_fail(err, "%s: it has a model's words, but not its weights and inputs",
                         rkre_reader_name(run->reader));
    const rkre_replay_options given = run->options;
    watcher w = {given.layers, visit, context};
    run->options.layers = NULL;
    run->options.watch = pass_on;
    run->options.watch_context = &w;
    int status = run->needs_lint ? rkre_replay_refuse_errors(run, err) : 0;
    if (status == 0)
        status = rkre_replay_run(run, err);
    run->options = given;
    return status;
}
