#include "replay/stepper.h"

#include <stdlib.h>
#include <string.h>

#include "core/util.h"
#include "decode/layers.h"

typedef struct progress {
    bool has_tasks, shown;
    bool awaited;         /* a layer that is about to run reads its output */
    uint32_t last_submit; /* with tasks of it */
} progress;

struct rkre_stepper {
    rkre_reader *reader;
    const rkre_graph *graph;
    progress *layers;
    bool *only;  /* the layer that runs */
    int64_t end; /* the first submit of the second inference, or -1 */
    rkre_replay_context *context;
    uint32_t domain;
};

/* The submit's lowest layer after `after`, which may be NULL. */
static const rkre_layer *next_layer(const rkre_graph *graph, const rkre_submit *submit,
                                    const rkre_layer *after)
{
    const rkre_layer *next = NULL;
    for (size_t i = 0; i < submit->task_count; i++) {
        const rkre_layer *layer = rkre_graph_layer(graph, submit, &submit->tasks[i]);
        if (layer && (!after || layer > after) && (!next || layer < next))
            next = layer;
    }
    return next;
}

/* A layer may take several submits, so an inference ends where its first task comes again, or an
 * earlier layer does. */
static int survey(rkre_stepper *s, rkre_error *err)
{
    const rkre_layer *latest = NULL;
    uint32_t first_task = 0;
    const rkre_event *event;
    int more = rkre_reader_rewind(s->reader, err) < 0 ? -1 : 1;
    while (more > 0 && s->end < 0 && (more = rkre_reader_next(s->reader, &event, err)) > 0) {
        const rkre_submit *submit = &event->submit;
        const rkre_layer *layer =
            event->kind == RKRE_EVENT_SUBMIT ? next_layer(s->graph, submit, NULL) : NULL;
        if (layer && !latest)
            first_task = submit->tasks->index;
        else if (layer && (layer < latest || submit->tasks->index == first_task))
            s->end = submit->id;
        for (; layer && s->end < 0; layer = next_layer(s->graph, submit, layer)) {
            s->layers[layer->index] = (progress){.has_tasks = true, .last_submit = submit->id};
            latest = layer;
        }
    }
    return more < 0 ? -1 : rkre_reader_rewind(s->reader, err);
}

rkre_stepper *rkre_stepper_create(rkre_reader *reader, rkre_error *err)
{
    const rkre_graph *graph = rkre_reader_graph(reader, err);
    if (!graph)
        return NULL;
    rkre_stepper *s = calloc(1, sizeof *s);
    if (s)
        *s = (rkre_stepper){reader, graph, calloc(graph->layer_count + 1, sizeof *s->layers),
                            calloc(graph->layer_count + 1, sizeof *s->only), .end = -1};
    if (!s || !s->layers || !s->only)
        (void)rkre_fail_memory(err);
    else if (survey(s, err) == 0)
        return s;
    rkre_stepper_free(s);
    return NULL;
}

void rkre_stepper_free(rkre_stepper *stepper)
{
    if (!stepper)
        return;
    free(stepper->layers);
    free(stepper->only);
    free(stepper);
}

bool rkre_stepper_is_done(const rkre_stepper *stepper, const rkre_submit *submit)
{
    return submit->id == stepper->end;
}

static const rkre_buffer *buffer_of(const rkre_stepper *s, const rkre_graph_tensor *tensor)
{
    return tensor->placed ? rkre_memory_find(s->context->memory, s->domain, tensor->address) : NULL;
}

static int show(rkre_stepper *s, const rkre_layer *layer, rkre_error *err)
{
    const rkre_replay_options *options = s->context->options;
    s->layers[layer->index].shown = true;
    for (size_t i = 0; i < layer->outputs.count; i++) {
        const rkre_graph_tensor *tensor = &s->graph->tensors[layer->outputs.items[i]];
        const rkre_buffer *buffer = buffer_of(s, tensor);
        if (!buffer)
            continue;
        const rkre_region *region = rkre_placement_add(&s->context->placement, buffer, err);
        if (!region)
            return -1;
        rkre_layer_tensor found = {layer, i, tensor,
                                   region->bo->bytes + rkre_region_offset(region, tensor->address),
                                   buffer->address + buffer->size - tensor->address};
        if (options->watch(options->watch_context, &found, err) < 0)
            return -1;
    }
    return 0;
}

static bool is_view(const rkre_stepper *s, const rkre_layer *layer)
{
    return !s->layers[layer->index].has_tasks && strcmp(layer->device, "npu") == 0;
}

static void await_inputs(rkre_stepper *s, const rkre_layer *layer)
{
    for (size_t i = 0; i < layer->inputs.count; i++) {
        const rkre_layer *producer = s->graph->tensors[layer->inputs.items[i]].producer;
        if (producer && !s->layers[producer->index].has_tasks)
            s->layers[producer->index].awaited = true;
    }
}

/* What the CPU made is surely in the NPU's memory only when a task is about to read it. */
static int show_inputs(rkre_stepper *s, const rkre_layer *reader, rkre_error *err)
{
    await_inputs(s, reader);
    for (const rkre_layer *layer = s->graph->layers; layer < reader; layer++) {
        const progress *p = &s->layers[layer->index];
        if (p->awaited && !p->shown && show(s, layer, err) < 0)
            return -1;
    }
    return 0;
}

/* A view's output lies where its inputs do, unless one of them is the model's input or output,
 * which the runtime copies. */
static bool is_in_place(const rkre_stepper *s, const rkre_layer *view)
{
    bool ready = true;
    for (size_t i = 0; i < view->inputs.count; i++) {
        const rkre_graph_tensor *tensor = &s->graph->tensors[view->inputs.items[i]];
        ready &= !tensor->producer ||
                 (tensor->kind == RKRE_TENSOR_INTERNAL && s->layers[tensor->producer->index].shown);
    }
    for (size_t i = 0; i < view->outputs.count; i++)
        ready &= s->graph->tensors[view->outputs.items[i]].kind == RKRE_TENSOR_INTERNAL;
    return ready;
}

static int show_outputs(rkre_stepper *s, const rkre_layer *layer, rkre_error *err)
{
    const rkre_layer *end = s->graph->layers + s->graph->layer_count;
    do {
        if (show(s, layer, err) < 0)
            return -1;
    } while (++layer < end && is_view(s, layer) && is_in_place(s, layer));
    return 0;
}

/* Replay puts zeros where bytes are missing, and the tensors would be wrong with no sign of it. */
static int check_contents(const rkre_stepper *s, const rkre_layer *layer, rkre_error *err)
{
    const char *trouble = rkre_reader_data_trouble(s->reader);
    if (trouble)
        return rkre_fail(err, "%s", trouble);
    for (size_t i = 0; i < layer->inputs.count; i++) {
        const rkre_graph_tensor *tensor = &s->graph->tensors[layer->inputs.items[i]];
        const rkre_buffer *buffer = buffer_of(s, tensor);
        bool given = tensor->kind == RKRE_TENSOR_CONSTANT || tensor->kind == RKRE_TENSOR_INPUT;
        if (given && buffer && rkre_memory_run(buffer, tensor->address - buffer->address).lost)
            return rkre_fail(err,
                             "the capture lacks the %s of layer %u, so its output is not known",
                             tensor->kind == RKRE_TENSOR_INPUT ? "input" : "weights", layer->index);
    }
    return 0;
}

static int run_layer(rkre_stepper *s, const rkre_layer *layer, const rkre_submit *submit,
                     rkre_replay_job *job, rkre_error *err)
{
    if (check_contents(s, layer, err) < 0 || show_inputs(s, layer, err) < 0)
        return -1;
    const rkre_replay_options *whole = s->context->options;
    rkre_replay_options part = *whole;
    part.layers = s->only;
    s->context->options = &part;
    s->only[layer->index] = true;
    int ran = rkre_replay_job_run(s->context, submit, job, err);
    s->only[layer->index] = false;
    s->context->options = whole;
    bool complete = ran > 0 && job->replayed.result.end == RKRE_JOB_DONE &&
                    s->layers[layer->index].last_submit == submit->id;
    return complete && show_outputs(s, layer, err) < 0 ? -1 : ran;
}

int rkre_stepper_run(rkre_stepper *stepper, rkre_replay_context *context, const rkre_submit *submit,
                     rkre_replay_job *job, rkre_error *err)
{
    const rkre_replay_job fresh = *job;
    size_t tasks = 0;
    int ran = 0;
    stepper->context = context;
    stepper->domain = submit->domain;
    for (const rkre_layer *layer = NULL; (layer = next_layer(stepper->graph, submit, layer));) {
        rkre_replay_job_free(job);
        *job = fresh;
        ran = run_layer(stepper, layer, submit, job, err);
        tasks += job->replayed.tasks_run;
        if (ran <= 0 || job->replayed.result.end != RKRE_JOB_DONE)
            break;
    }
    job->replayed.tasks_run = tasks;
    job->replayed.partial = job->replayed.inputs_missing = false;
    return ran;
}
