/* A .rknn model as a capture: every task that it holds, or one program as the runtime submits it.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "formats/import/importer.h"
#include "formats/rknn.h"

enum {
    FIRST_WITH_RECORDS = 6,
    FIRST_ADDRESS = 0x10000000,
};

/* The model's words, as the file has them or at made-up addresses. */
typedef struct linked_words {
    uint64_t *words;
    uint64_t address;
} linked_words;

static int add_every_task(rkre_importer *importer, const rkre_rknn *model, rkre_error *err)
{
    bool has_trailers = model->version >= FIRST_WITH_RECORDS;
    if (!has_trailers)
        importer->header->unknown |= RKRE_UNKNOWN_RECORDS;
    for (size_t i = 0; i < model->task_count; i++) {
        const rkre_task *task = &model->tasks[i];
        if (rkre_importer_add_task(importer, task, task->words,
                                   has_trailers ? task->word_count : task->amount, err) < 0)
            return -1;
    }
    if (rkre_importer_submit_chains(importer, err) < 0)
        return -1;
    if (model->most_cores > 1 || model->shape_count > 1)
        rkre_importer_note(importer, "each chain shows as a submit; they include alternatives for "
                                     "more cores, so no run starts them all; --cores N shows one");
    return 0;
}

static int add_job(rkre_importer *importer, const rkre_rknn *model, const rkre_rknn_job *job,
                   linked_words linked, rkre_error *err)
{
    for (const rkre_slot *range = job->ranges; range < job->ranges + job->cores; range++) {
        for (uint32_t i = range->start; i < range->start + range->count; i++) {
            rkre_task task = model->tasks[i];
            task.address += linked.address;
            if (rkre_importer_add_task(importer, &task, linked.words + (task.words - model->words),
                                       task.word_count, err) < 0)
                return -1;
        }
    }
    rkre_submit arguments = {0};
    rkre_rknn_job_arguments(job, importer->header->soc, &arguments);
    return rkre_importer_submit(importer, &arguments, err);
}

/* Adds a buffer at `*next`, and moves that past it and an empty page. */
static int add_buffer(rkre_importer *importer, const char *role, const void *bytes, uint64_t size,
                      uint64_t *next, rkre_error *err)
{
    rkre_dumped_buffer *image =
        rkre_importer_add_image(importer, 0, rkre_align(size + !size, RKRE_PAGE), err);
    if (!image)
        return -1;
    snprintf(image->buffer.role, sizeof image->buffer.role, "%s", role);
    image->buffer.address = *next;
    *next += image->buffer.size + RKRE_PAGE;
    if (*next > RKRE_MAX_BUFFER_BYTES)
        return rkre_fail(err, "its tensors do not fit in the NPU's 4 GiB of addresses");
    if (rkre_importer_announce(importer, importer->image_count - 1, err) < 0)
        return -1;
    return bytes ? rkre_image_put(importer, image, 0, bytes, size, err) : 0;
}

/* As the runtime does, it uses the constants where they lie in the file. */
static int place(rkre_importer *importer, const rkre_rknn *model, uint64_t *addresses,
                 linked_words *linked, rkre_error *err)
{
    uint64_t file = FIRST_ADDRESS, next = file;
    if (add_buffer(importer, "constants", model->bytes, model->size, &next, err) < 0)
        return -1;
    uint64_t working = next;
    if (add_buffer(importer, "working", NULL, model->working_bytes, &next, err) < 0)
        return -1;
    for (size_t i = 0; i < model->graph->tensor_count; i++) {
        const rkre_graph_tensor *tensor = &model->graph->tensors[i];
        const rkre_rknn_tensor *stored = &model->tensors[i];
        bool input = tensor->kind == RKRE_TENSOR_INPUT;
        addresses[i] = stored->bytes ? file + (uint64_t)(stored->bytes - model->bytes)
                                     : working + stored->offset;
        if (!input && tensor->kind != RKRE_TENSOR_OUTPUT)
            continue;
        addresses[i] = next;
        if (add_buffer(importer, input ? "input" : "output", NULL, tensor->bytes, &next, err) < 0)
            return -1;
    }
    rkre_graph_free(importer->header->graph);
    if (!(importer->header->graph = rkre_graph_placed(model->graph, addresses, err)))
        return -1;
    linked->address = next;
    rkre_rknn_relocate(model, addresses, linked->address, linked->words);
    importer->header->unknown &= ~(RKRE_UNKNOWN_BUFFERS | RKRE_UNKNOWN_ADDRESSES);
    return add_buffer(importer, "regcmd", linked->words, model->word_count * 8ULL, &next, err);
}

static int add_program(rkre_importer *importer, const rkre_rknn *model, unsigned cores,
                       rkre_error *err)
{
    if (cores > model->most_cores)
        return rkre_fail(err, "rkre finds no program for %u cores in it; the most is %u", cores,
                         model->most_cores);
    importer->header->unknown &= ~(RKRE_UNKNOWN_SUBMITS | RKRE_UNKNOWN_HISTORY);
    uint64_t *addresses = calloc(model->graph->tensor_count + 1, sizeof *addresses);
    uint64_t *words = calloc(model->word_count + 1, sizeof *words);
    linked_words linked = {importer->options->placed ? words : model->words, 0};
    int status = addresses && words ? 0 : rkre_fail_memory(err);
    if (status == 0 && importer->options->placed)
        status = place(importer, model, addresses, &linked, err);
    for (rkre_rknn_job job = {0}; status == 0 && rkre_rknn_next_job(model, cores, false, &job);)
        if (job.cores)
            status = add_job(importer, model, &job, linked, err);
    free(addresses);
    free(words);
    return status;
}

static int add_model(rkre_importer *importer, const rkre_rknn *model, bool first, rkre_error *err)
{
    rkre_header *header = importer->header;
    if (!first)
        return add_every_task(importer, model, err);
    header->soc = importer->options->soc ? importer->options->soc : model->soc;
    if (model->chip[0] && !header->soc)
        return rkre_fail(err,
                         "a version %" PRIu64 " container compiled for the %s, which has no "
                         "dictionary; --soc lists it with another SoC's names",
                         model->version, model->chip);
    if (!model->task_count && model->version < FIRST_WITH_RECORDS)
        return rkre_fail(err, "no programs were found in this container of version %" PRIu64,
                         model->version);
    rkre_importer_note(importer, "container version %" PRIu64 ", compiled%s%s for %s",
                       model->version, model->toolkit[0] ? " by toolkit " : "", model->toolkit,
                       model->chip);
    if (model->graph->layer_count)
        header->graph = rkre_graph_share(model->graph);
    unsigned cores = RKRE_MAX(importer->options->cores, (unsigned)importer->options->placed);
    if (!cores || !header->graph)
        return add_every_task(importer, model, err);
    if (model->shape_count > 1)
        rkre_importer_note(importer, "this is the program for the first of its %zu input shapes",
                           model->shape_count);
    header->soc = header->soc ? header->soc : rkre_soc_default();
    return add_program(importer, model, cores, err);
}

static int keep_file(rkre_importer *importer, rkre_error *err)
{
    rkre_capture *capture = importer->capture;
    if (!(capture->model = malloc(importer->size)))
        return rkre_fail_memory(err);
    memcpy(capture->model, importer->bytes, importer->size);
    capture->model_size = importer->size;
    capture->model_cores = importer->options->cores;
    return 0;
}

int rkre_rknn_import(rkre_importer *importer, rkre_error *err)
{
    enum {
        MOST_SHAPES = 256
    };
    rkre_importer_describe(
        importer, "rknn", (RKRE_UNKNOWN_BUT_WORDS & ~RKRE_UNKNOWN_RECORDS) | RKRE_UNKNOWN_ADDRESSES,
        false);
    int status = 0;
    for (size_t shape = 0, shapes = 1; status == 0 && shape < shapes; shape++) {
        rkre_rknn *model = rkre_rknn_parse(importer->bytes, importer->size, shape, err);
        status = model ? add_model(importer, model, shape == 0, err) : -1;
        if (model && (importer->header->unknown & RKRE_UNKNOWN_SUBMITS))
            shapes = model->shape_count;
        if (shapes > MOST_SHAPES)
            status = rkre_fail(err, "has more than the limit of %d input shapes", MOST_SHAPES);
        rkre_rknn_free(model);
    }
    /* A placed program is made from a file that its caller holds. */
    return status < 0 || importer->options->placed ? status : keep_file(importer, err);
}
