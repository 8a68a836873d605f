/* Finds a model's tasks in a recorded run of it, and from their words where its tensors lay. */
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "core/bisect.h"
#include "core/file.h"
#include "core/guard.h"
#include "core/map.h"
#include "core/util.h"
#include "core/word.h"
#include "dict/regfile.h"
#include "formats/open.h"
#include "formats/rknn.h"

enum {
    FIRST_WITH_RECORDS = 6 /* of the containers */
};

typedef struct task_buffer {
    uint32_t id;
    uint64_t tasks, matches;
} task_buffer;

typedef struct joiner {
    const rkre_rknn *model;
    uint64_t *addresses; /* by tensor, plus one; 0 while not known */
    uint64_t working;    /* the same for the working buffer */
    /* Each layer's tasks as a list, by index plus one. */
    uint32_t *first_tasks, *next_tasks;
    rkre_map places; /* a task buffer's id, to its place in `buffers` */
    task_buffer *buffers;
    size_t buffer_count, buffer_capacity;
    uint64_t matches;
} joiner;

static const rkre_rknn_relocation *first_relocation(const rkre_rknn *model, size_t word)
{
    RKRE_BISECT(at, model->relocation_count, model->relocations[at].word < word);
    return model->relocations + at;
}

static bool reads_an_input(const rkre_graph *graph, const rkre_layer *layer)
{
    for (size_t i = 0; i < layer->inputs.count; i++)
        if (graph->tensors[layer->inputs.items[i]].kind == RKRE_TENSOR_INPUT)
            return true;
    return false;
}

/* The runtime changes addresses, how the CNA fetches and converts an input, and in an old
 * container the core that a block's pointer names. */
static bool is_same_task(const rkre_rknn *model, const rkre_task *own, const rkre_task *task)
{
    if (own->op_idx != task->op_idx || own->amount != rkre_task_body(task))
        return false;
    size_t first = (size_t)(own->words - model->words);
    const rkre_rknn_relocation *r = first_relocation(model, first);
    const rkre_rknn_relocation *end = model->relocations + model->relocation_count;
    bool converts = reads_an_input(model->graph, &model->graph->layers[task->op_idx]);
    for (uint32_t i = 0; i < own->amount; i++) {
        while (r < end && r->word < first + i)
            r++;
        uint16_t offset = rkre_word_offset(own->words[i]);
        bool may_differ = (r < end && r->word == first + i) ||
                          (converts && offset >> 12 == RKRE_BLOCK_CNA) ||
                          rkre_regfile_is_pointer(offset);
        if (may_differ ? offset != rkre_word_offset(task->words[i])
                       : own->words[i] != task->words[i])
            return false;
    }
    return true;
}

static uint32_t tensor_address(const rkre_submit *submit, const rkre_task *task, size_t first,
                               const rkre_rknn_relocation *r)
{
    return rkre_word_value(task->words[r->word - first]) + (uint32_t)submit->base - r->addend;
}

/* Whether, if `task` were `own`, its tensors would lie where they are known to. */
static bool has_known_addresses(const joiner *j, const rkre_submit *submit, const rkre_task *own,
                                const rkre_task *task)
{
    const rkre_rknn *model = j->model;
    size_t first = (size_t)(own->words - model->words);
    for (const rkre_rknn_relocation *r = first_relocation(model, first);
         r < model->relocations + model->relocation_count && r->word < first + own->amount; r++) {
        uint64_t known = j->addresses[r->tensor];
        if (!known && j->working && model->graph->tensors[r->tensor].kind == RKRE_TENSOR_INTERNAL)
            known = j->working + model->tensors[r->tensor].offset;
        if (known && (uint32_t)(known - 1) != tensor_address(submit, task, first, r))
            return false;
    }
    return true;
}

/* From an old container the runtime makes programs in an order of its own. A layer's tiles may
 * differ only in their addresses, so those decide between them. */
static const rkre_task *old_task(const joiner *j, const rkre_submit *submit, const rkre_task *task)
{
    const rkre_rknn *model = j->model;
    const rkre_task *alike = NULL;
    for (uint32_t i = j->first_tasks[task->op_idx]; i; i = j->next_tasks[i - 1]) {
        const rkre_task *own = &model->tasks[i - 1];
        if (!is_same_task(model, own, task))
            continue;
        if (has_known_addresses(j, submit, own, task))
            return own;
        alike = alike ? alike : own;
    }
    return alike;
}

static const rkre_task *own_task(const joiner *j, const rkre_submit *submit, const rkre_task *task)
{
    const rkre_rknn *model = j->model;
    if (task->op_idx >= model->graph->layer_count)
        return NULL;
    if (model->version < FIRST_WITH_RECORDS)
        return old_task(j, submit, task);
    const rkre_task *own = task->index < model->task_count ? &model->tasks[task->index] : NULL;
    return own && is_same_task(model, own, task) ? own : NULL;
}

static void note_addresses(joiner *j, const rkre_submit *submit, const rkre_task *own,
                           const rkre_task *task)
{
    const rkre_rknn *model = j->model;
    size_t first = (size_t)(own->words - model->words);
    for (const rkre_rknn_relocation *r = first_relocation(model, first);
         r < model->relocations + model->relocation_count && r->word < first + own->amount; r++) {
        uint32_t address = tensor_address(submit, task, first, r);
        if (!j->addresses[r->tensor])
            j->addresses[r->tensor] = address + 1ULL;
        if (!j->working && model->graph->tensors[r->tensor].kind == RKRE_TENSOR_INTERNAL)
            j->working = (uint32_t)(address - model->tensors[r->tensor].offset) + 1ULL;
    }
}

/* Another network may begin with the very same tasks, so nearly all must fit. */
static bool fit(uint64_t matches, uint64_t tasks)
{
    return matches && tasks - matches <= RKRE_MAX(tasks / 8, 1);
}

static bool add_submit(joiner *j, const rkre_submit *submit)
{
    size_t matches = 0;
    for (size_t i = 0; i < submit->task_count; i++)
        matches += own_task(j, submit, &submit->tasks[i]) != NULL;
    for (size_t i = 0; fit(matches, submit->task_count) && i < submit->task_count; i++) {
        const rkre_task *own = own_task(j, submit, &submit->tasks[i]);
        if (own)
            note_addresses(j, submit, own, &submit->tasks[i]);
    }
    const uint64_t *place = rkre_map_get(&j->places, submit->task_buffer);
    task_buffer *buffer = NULL;
    if (place && *place < j->buffer_count)
        buffer = &j->buffers[*place];
    else if (rkre_map_put(&j->places, submit->task_buffer, j->buffer_count))
        buffer = RKRE_PUSH(j->buffers, j->buffer_count, j->buffer_capacity);
    if (!buffer)
        return false;
    *buffer = (task_buffer){submit->task_buffer, buffer->tasks + submit->task_count,
                            buffer->matches + matches};
    return true;
}

/* The graph's JSON with the addresses that were found, and the task buffers that are not its own.
 */
static json_t *joined_json(joiner *j, bool has_addresses)
{
    const rkre_graph *graph = j->model->graph;
    json_t *json = json_deep_copy(graph->json), *others = json_array();
    for (const task_buffer *b = j->buffers; b < j->buffers + j->buffer_count; b++) {
        if (fit(b->matches, b->tasks))
            j->matches += b->matches;
        else
            json_array_append_new(others, json_integer(b->id));
    }
    if (json_array_size(others))
        json_object_set(json, "other_task_buffers", others);
    json_decref(others);
    for (size_t i = 0; has_addresses && i < graph->tensor_count; i++) {
        uint64_t address = j->addresses[i];
        if (!address && j->working && graph->tensors[i].kind == RKRE_TENSOR_INTERNAL)
            address = j->working + j->model->tensors[i].offset;
        if (address && graph->tensors[i].kind != RKRE_TENSOR_OTHER)
            json_object_set_new(json_array_get(json_object_get(json, "tensors"), i), "address",
                                json_integer((json_int_t)address - 1));
    }
    return json;
}

static bool start_joiner(joiner *j)
{
    const rkre_rknn *model = j->model;
    j->addresses = calloc(model->graph->tensor_count + 1, sizeof *j->addresses);
    j->first_tasks = calloc(model->graph->layer_count + 1, sizeof *j->first_tasks);
    j->next_tasks = calloc(model->task_count + 1, sizeof *j->next_tasks);
    if (!j->addresses || !j->first_tasks || !j->next_tasks)
        return false;
    for (size_t i = model->task_count; i-- > 0;) {
        uint32_t *first =
            &j->first_tasks[RKRE_MIN(model->tasks[i].op_idx, model->graph->layer_count)];
        j->next_tasks[i] = *first;
        *first = (uint32_t)i + 1;
    }
    return true;
}

/* Gives the graph, and how many of the capture's tasks are those of this shape of the model. */
static rkre_graph *join_shape(rkre_reader *reader, const rkre_rknn *model, uint64_t *matches,
                              uint64_t *tasks, rkre_error *err)
{
    joiner j = {.model = model};
    const rkre_event *event;
    int more = !start_joiner(&j)                     ? rkre_fail_memory(err)
               : rkre_reader_rewind(reader, err) < 0 ? -1
                                                     : 1;
    while (more > 0 && (more = rkre_reader_next(reader, &event, err)) > 0) {
        if (event->kind != RKRE_EVENT_SUBMIT)
            continue;
        *tasks += event->submit.task_count;
        if (!add_submit(&j, &event->submit))
            more = rkre_fail_memory(err);
    }
    bool has_addresses = !(rkre_reader_header(reader)->unknown & RKRE_UNKNOWN_ADDRESSES);
    rkre_graph *graph = more < 0 ? NULL : rkre_graph_create(joined_json(&j, has_addresses), err);
    *matches = j.matches;
    rkre_map_free(&j.places);
    free(j.addresses);
    free(j.first_tasks);
    free(j.next_tasks);
    free(j.buffers);
    return graph;
}

int rkre_rknn_join(rkre_reader *reader, const char *path, rkre_error *err)
{
    rkre_rknn *first = rkre_rknn_open(path, err);
    uint64_t best = 0, tasks = 0;
    int status = first ? 0 : -1;
    for (size_t shape = 0; status == 0 && shape < first->shape_count; shape++) {
        rkre_rknn *other = shape ? rkre_rknn_parse(first->bytes, first->size, shape, err) : NULL;
        uint64_t matches = 0;
        rkre_graph *graph = shape && !other
                                ? NULL
                                : join_shape(reader, other ? other : first, &matches, &tasks, err);
        status = graph ? 0 : -1;
        if (graph && (matches > best || !tasks))
            rkre_reader_set_graph(reader, graph);
        best = RKRE_MAX(best, matches);
        rkre_graph_free(graph);
        rkre_rknn_free(other);
    }
    rkre_rknn_free(first);
    if (status == 0 && tasks && !best)
        return rkre_fail(err, "%s: is not a run of %s: its tasks are not that model's",
                         rkre_reader_name(reader), path);
    return status < 0 ? -1 : rkre_reader_rewind(reader, err);
}

/* Only the header changes, so the side file stays valid. */
static int rewrite_header(const char *path, const rkre_graph *graph, rkre_error *err)
{
    FILE *old = fopen(path, "re");
    if (!old)
        return rkre_fail_errno(err, "%s", path);
    rkre_outfile out;
    int status = rkre_outfile_open(&out, path, err);
    if (status == 0) {
        json_t *header = json_loadf(old, JSON_DISABLE_EOF_CHECK, NULL);
        bool ok = json_object_set(header, "graph", graph->json) == 0 &&
                  json_dumpf(header, out.stream, JSON_COMPACT) == 0;
        char block[1 << 14];
        for (size_t size; ok && (size = fread(block, 1, sizeof block, old));)
            ok = fwrite(block, 1, size, out.stream) == size;
        status = ok && !ferror(old) ? rkre_outfile_commit(&out, err)
                                    : rkre_fail_errno(err, "%s: cannot add the graph", path);
        rkre_outfile_abort(&out);
        json_decref(header);
    }
    fclose(old);
    return status;
}

int rkre_rknn_keep_graph(const char *capture, const char *model, rkre_error *err)
{
    rkre_guard_allow_update(capture);
    rkre_reader *reader = rkre_open(capture, &(rkre_open_options){.model = model}, err);
    const rkre_graph *graph = reader ? rkre_reader_header(reader)->graph : NULL;
    rkre_guard_allow_update(capture);
    int status = graph ? rewrite_header(capture, graph, err) : reader ? 0 : -1;
    rkre_reader_free(reader);
    return status;
}
