/* Places a model in device memory, and takes its layers in turn to the NPU or the CPU. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/stored.h"
#include "core/util.h"
#include "replay/edit.h"
#include "replay/network/internal.h"

enum {
    CONSTANT_ALIGNMENT = 64,
    /* Tasks fetch whole bursts and groups, and so a little past a tensor's end. */
    SLACK_BYTES = 16 * RKRE_PAGE,
    LAST_LOADABLE_CONTAINER = 6,
    MOST_NAMED = 6,
};

static bool has_own_place(const rkre_graph_tensor *tensor)
{
    return tensor->kind == RKRE_TENSOR_INPUT || tensor->kind == RKRE_TENSOR_OUTPUT;
}

/* A layer of the NPU that has no tasks is a view: its output lies where its inputs do. An input or
 * output of the model has a place of its own, so there it takes a copy. */
static bool is_for_cpu(const rkre_rknn *model, const rkre_layer *layer)
{
    if (!strcmp(layer->op, "InputOperator") || !strcmp(layer->op, "OutputOperator"))
        return false;
    if (strcmp(layer->device, "npu") != 0)
        return true;
    bool moves = false;
    for (size_t i = 0; i < layer->inputs.count; i++)
        moves |= has_own_place(&model->graph->tensors[layer->inputs.items[i]]);
    for (size_t i = 0; i < layer->outputs.count; i++)
        moves |= has_own_place(&model->graph->tensors[layer->outputs.items[i]]);
    return moves && !model->layers[layer->index].tasks[0][0].count;
}

int rkre_network_check(const rkre_rknn *model, rkre_error *err)
{
    if (model->version > LAST_LOADABLE_CONTAINER)
        return rkre_fail(err, "a container of version %" PRIu64 " can be listed, but not run",
                         model->version);
    const rkre_layer *first = NULL, *end = model->graph->layers + model->graph->layer_count;
    const char *ops[MOST_NAMED];
    size_t count = 0, named = 0;
    for (const rkre_layer *layer = model->graph->layers; layer < end; layer++) {
        if (!is_for_cpu(model, layer) || rkre_layer_only_copies(layer))
            continue;
        first = count++ ? first : layer;
        size_t known = 0;
        while (known < named && strcmp(ops[known], layer->op) != 0)
            known++;
        if (known == named && named < MOST_NAMED)
            ops[named++] = layer->op;
    }
    if (!first)
        return 0;
    rkre_text text = {0};
    for (size_t i = 0; i < named; i++)
        rkre_text_printf(&text, "%s%.32s", i ? ", " : "", ops[i]);
    rkre_text_puts(&text, " on the CPU, where rkre only copies and reshapes: ");
    rkre_layer_text(first, &text);
    if (count > 1)
        rkre_text_printf(&text, ", and %zu more", count - 1);
    rkre_error_set(err, "it needs %s", rkre_text_string(&text));
    rkre_text_free(&text);
    return -1;
}

static int check_device(const rkre_network *network, rkre_error *err)
{
    const rkre_device_info *device = rkre_device_about(network->device);
    const rkre_rknn *model = network->model;
    if (!rkre_soc_same(model->soc, device->soc))
        return rkre_fail(err, "it is compiled for the %s, and the device is an %s", model->chip,
                         device->soc->title);
    unsigned most = RKRE_MIN(model->most_cores, device->soc->cores);
    if (network->cores < 1 || network->cores > most)
        return rkre_fail(err, "it cannot run on %u cores here; the most is %u", network->cores,
                         most);
    if (network->cores > 1 && device->driver == RKRE_DRIVER_ROCKET)
        return rkre_fail(err, "rocket has no job of several cores, and they must run in step");
    for (size_t i = 0; !device->pools && i < model->graph->layer_count; i++) {
        rkre_slot own = model->layers[i].tasks[0][0];
        for (uint32_t task = own.start; task < own.start + own.count; task++)
            if (model->tasks[task].enable_mask & rkre_block_enable(RKRE_BLOCK_PPU))
                return rkre_fail(err,
                                 "its layer %zu, %.32s, runs the PPU, which mainline rocket cannot "
                                 "wait for; that takes rknpu, or a rocket patched to version 1.3",
                                 i, model->graph->layers[i].op);
    }
    return 0;
}

static bool is_stored_constant(const rkre_rknn *model, size_t tensor)
{
    return model->tensors[tensor].bytes && !model->tensors[tensor].in_regcmd &&
           !has_own_place(&model->graph->tensors[tensor]);
}

static int place(rkre_network *network, rkre_error *err)
{
    const rkre_rknn *model = network->model;
    const rkre_graph *graph = model->graph;
    uint64_t *at = network->addresses, constants = 0;
    uint64_t features = rkre_align(model->working_bytes, RKRE_PAGE) + SLACK_BYTES;
    for (size_t i = 0; i < graph->tensor_count; i++) {
        at[i] = model->tensors[i].offset;
        if (has_own_place(&graph->tensors[i])) {
            at[i] = features;
            features += rkre_align(graph->tensors[i].bytes, RKRE_PAGE) + SLACK_BYTES;
        } else if (is_stored_constant(model, i)) {
            at[i] = constants;
            constants += rkre_align(model->tensors[i].size, CONSTANT_ALIGNMENT);
        }
    }
    rkre_device *device = network->device;
    uint64_t regcmd = model->word_count * sizeof *model->words;
    if (!(network->regcmd = rkre_bo_create(device, regcmd + SLACK_BYTES, 0, err)) ||
        !(network->constants = rkre_bo_create(device, constants + SLACK_BYTES, 0, err)) ||
        !(network->features = rkre_bo_create(device, features, 0, err)))
        return -1;
    for (size_t i = 0; i < graph->tensor_count; i++) {
        bool constant = is_stored_constant(model, i);
        if (constant)
            memcpy(network->constants->bytes + at[i], model->tensors[i].bytes,
                   model->tensors[i].size);
        at[i] += (constant ? network->constants : network->features)->address;
    }
    return rkre_bo_to_device(network->constants, 0, network->constants->size, err);
}

static void apply_patches(const rkre_network *network, const rkre_replay_options *options,
                          uint64_t *words)
{
    const rkre_rknn *model = network->model;
    uint32_t submit = 0;
    for (rkre_rknn_job job = {0}; rkre_rknn_next_job(model, network->cores, false, &job);) {
        for (const rkre_slot *range = job.ranges; range < job.ranges + job.cores; range++) {
            for (uint32_t i = range->start; i < range->start + range->count; i++) {
                rkre_task task = model->tasks[i];
                task.words = words + (task.words - model->words);
                rkre_patches_apply(options, submit, &task);
            }
        }
        submit += job.cores != 0;
    }
}

static int link_program(rkre_network *network, const rkre_replay_options *options, rkre_error *err)
{
    const rkre_rknn *model = network->model;
    uint64_t *words = (uint64_t *)network->regcmd->bytes;
    rkre_rknn_relocate(model, network->addresses, network->regcmd->address, words);
    rkre_network_prepare_images(network, words);
    apply_patches(network, options, words);
    for (size_t i = 0; i < model->task_count; i++) {
        const rkre_task *task = &model->tasks[i];
        network->tasks[i] = (rkre_job_task){network->regcmd,   task->address,  task->amount,
                                            task->enable_mask, task->int_mask, task->op_idx};
    }
    return rkre_bo_to_device(network->regcmd, 0, network->regcmd->size, err);
}

rkre_network *rkre_network_load(rkre_device *device, const rkre_rknn *model, unsigned cores,
                                const rkre_replay_options *options, rkre_error *err)
{
    rkre_network *network = calloc(1, sizeof *network);
    if (network)
        *network = (rkre_network){
            device,
            model,
            cores,
            options->timeout_ms,
            .addresses = calloc(model->graph->tensor_count + 1, sizeof *network->addresses),
            .tasks = calloc(model->task_count + 1, sizeof *network->tasks),
            .watch = options->watch,
            .watch_context = options->watch_context,
        };
    if (!network || !network->addresses || !network->tasks)
        (void)rkre_fail_memory(err);
    else if (rkre_network_check(model, err) == 0 && check_device(network, err) == 0 &&
             place(network, err) == 0 && link_program(network, options, err) == 0)
        return network;
    rkre_network_free(network);
    return NULL;
}

void rkre_network_free(rkre_network *network)
{
    if (!network)
        return;
    rkre_bo_free(network->regcmd);
    rkre_bo_free(network->constants);
    rkre_bo_free(network->features);
    free(network->addresses);
    free(network->tasks);
    free(network);
}

/* A tensor's stated size may be less than its elements take, so the buffer is the bound. */
static uint8_t *feature_bytes(const rkre_network *network, uint32_t tensor, uint64_t *size)
{
    const rkre_bo *bo = network->features;
    uint64_t offset = RKRE_MIN(network->addresses[tensor] - bo->address, bo->size);
    *size = bo->size - offset;
    return bo->bytes + offset;
}

float *rkre_network_read(const rkre_network *network, uint32_t tensor, rkre_error *err)
{
    const rkre_graph_tensor *about = &network->model->graph->tensors[tensor];
    uint64_t size = network->model->tensors[tensor].size;
    const uint8_t *bytes = is_stored_constant(network->model, tensor)
                               ? network->model->tensors[tensor].bytes
                               : feature_bytes(network, tensor, &size);
    float *values = rkre_stored_read(about, bytes, size, err);
    if (!values)
        rkre_error_prefix(err, "tensor %.80s", about->name);
    return values;
}

int rkre_network_write(rkre_network *network, uint32_t tensor, const rkre_graph_tensor *as,
                       const float *values, rkre_error *err)
{
    const rkre_graph_tensor *about = &network->model->graph->tensors[tensor];
    uint64_t size;
    uint8_t *bytes = feature_bytes(network, tensor, &size);
    if (is_stored_constant(network->model, tensor))
        return rkre_fail(err, "tensor %.80s is a constant, and cannot be written", about->name);
    if (rkre_stored_write(as ? as : about, values, bytes, size, err) < 0)
        return rkre_fail_in(err, "tensor %.80s", about->name);
    return 0;
}

/* 1 when the job finished, 0 when it did not or its data is known to be wrong. */
static int run_job(rkre_network *network, const rkre_rknn_job *layers, uint32_t submit,
                   rkre_verdicts *verdicts, rkre_error *err)
{
    /* A task that loads a LUT writes one pixel, to spare words of the regcmd. */
    rkre_bo *written[] = {network->features, network->regcmd};
    rkre_job job = {
        .pingpong = !layers->loads_lut,
        .timeout_ms = network->timeout_ms,
        .outputs = written,
        .output_count = RKRE_COUNT(written),
    };
    rkre_verdict *verdict = RKRE_PUSH(verdicts->items, verdicts->count, verdicts->capacity);
    if (!verdict)
        return rkre_fail_memory(err);
    *verdict = (rkre_verdict){RKRE_VERDICT_RAN, submit, .task = -1};
    for (unsigned core = 0; core < layers->cores; core++) {
        job.cores[core].tasks = network->tasks + layers->ranges[core].start;
        job.cores[core].first_index = layers->ranges[core].start;
        verdict->tasks += job.cores[core].count = layers->ranges[core].count;
    }
    rkre_job_result result;
    if (rkre_device_run(network->device, &job, &result, err) < 0)
        return rkre_fail_in(err, "submit %u", submit);
    rkre_wrong_data wrong = rkre_device_take_wrong_data(network->device);
    if (result.end == RKRE_JOB_DONE && !*wrong.reason)
        return 1;
    if (result.end == RKRE_JOB_DONE) {
        result.task_counter = (uint32_t)(wrong.task - layers->ranges[0].start);
        snprintf(result.reason, sizeof result.reason, "%s", wrong.reason);
    }
    const rkre_layer *layer = NULL;
    if (result.end != RKRE_JOB_REFUSED && layers->cores == 1 &&
        result.task_counter < verdict->tasks) {
        verdict->task = layers->ranges[0].start + result.task_counter;
        uint32_t index = network->model->tasks[verdict->task].op_idx;
        const rkre_graph *graph = network->model->graph;
        layer = index < graph->layer_count ? &graph->layers[index] : NULL;
    }
    return rkre_verdict_set_failure(verdict, &result, layer, err);
}

/* The features belong to the CPU between inferences, and change hands only when they must. */
static int hand_over(rkre_network *network, bool *on_device, bool to_device, rkre_error *err)
{
    rkre_bo *bo = network->features;
    if (*on_device == to_device)
        return 0;
    *on_device = to_device;
    return (to_device ? rkre_bo_to_device : rkre_bo_from_device)(bo, 0, bo->size, err);
}

static int run_on_cpu(rkre_network *network, const rkre_layer *layer, rkre_error *err)
{
    if (rkre_network_copy(network, layer, err) == 0)
        return 0;
    rkre_text text = {0};
    rkre_layer_text(layer, &text);
    rkre_error_prefix(err, "%s", rkre_text_string(&text));
    rkre_text_free(&text);
    return -1;
}

static int show_outputs(rkre_network *network, const rkre_layer *layer, rkre_error *err)
{
    for (size_t i = 0; i < layer->outputs.count; i++) {
        uint32_t tensor = layer->outputs.items[i];
        rkre_layer_tensor found = {layer, i, &network->model->graph->tensors[tensor], .size = 0};
        found.bytes = feature_bytes(network, tensor, &found.size);
        if (network->watch(network->watch_context, &found, err) < 0)
            return -1;
    }
    return 0;
}

int rkre_network_run(rkre_network *network, rkre_verdicts *verdicts, rkre_error *err)
{
    const rkre_rknn *model = network->model;
    bool on_device = false;
    uint32_t submit = 0;
    int going = 1;
    for (rkre_rknn_job job = {0};
         going > 0 && rkre_rknn_next_job(model, network->cores, network->watch != NULL, &job);) {
        const rkre_layer *layer = &model->graph->layers[job.first_layer];
        bool copies = !job.cores && is_for_cpu(model, layer);
        if ((job.cores || copies) && hand_over(network, &on_device, !copies, err) < 0)
            return -1;
        if (job.cores)
            going = run_job(network, &job, submit++, verdicts, err);
        else if (copies && run_on_cpu(network, layer, err) < 0)
            return -1;
        if (going > 0 && network->watch &&
            (hand_over(network, &on_device, false, err) < 0 ||
             show_outputs(network, layer, err) < 0))
            return -1;
    }
    return going < 0 ? -1 : hand_over(network, &on_device, false, err);
}
