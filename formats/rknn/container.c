/* Finds the parts of a .rknn file. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/file.h"
#include "core/util.h"
#include "formats/rknn/parser.h"

enum {
    FIRST_HEADER_BYTES = 24,
    HEADER_BYTES = 64,
    LINKED_HEADER_BYTES = 128,
};

static const size_t LARGEST_FILE = UINT32_MAX;

bool rkre_rknn_recognizes(const void *bytes, size_t size)
{
    return size >= 8 && memcmp(bytes, "RKNN\0\0\0\0", 8) == 0;
}

/* Up to the first character that no version or chip has in its name. */
static void copy_name(rkre_flat *file, uint64_t root, unsigned field, char name[32])
{
    rkre_flat_vector string = rkre_flat_items(file, root, field, 1);
    snprintf(name, 32, "%.*s", (int)RKRE_MIN(string.count, 31), file->bytes + string.first);
    name[strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._- ")] = '\0';
}

static void read_origin(rknn_parser *p, uint64_t root)
{
    char family[32];
    copy_name(&p->file, root, RKNN_ROOT_FAMILY, family);
    if (!p->linked) {
        copy_name(&p->file, root, RKNN_ROOT_TOOLKIT, p->model->toolkit);
        copy_name(&p->file, root, RKNN_ROOT_PLATFORM, p->model->chip);
    }
    if (strncmp(family, "RKNPU ", strlen("RKNPU ")) == 0)
        p->model->soc = rkre_soc_by_family(family + strlen("RKNPU "));
    else
        p->model->soc = rkre_soc_by_name(p->model->chip, NULL);
    if (!p->model->chip[0])
        memcpy(p->model->chip, family, sizeof family);
}

/* Container 4100 has the task records, the words and the weights before its FlatBuffer. */
static int find_body(rknn_parser *p, uint64_t *body)
{
    rkre_flat *file = &p->file;
    uint64_t version = p->model->version = rkre_flat_number(file, 8, 8);
    uint64_t size = rkre_flat_number(file, 16, 8), records = 0, regcmd = 0;
    *body = version == 1 ? FIRST_HEADER_BYTES : HEADER_BYTES;
    p->linked = version == RKNN_LINKED_VERSION;
    if (p->linked) {
        rkre_flat_vector sizes = {HEADER_BYTES, 7};
        size = rkre_flat_u32(file, sizes, 0);
        records = rkre_flat_u32(file, sizes, 1);
        regcmd = rkre_flat_u32(file, sizes, 3);
        p->helper_bytes = rkre_flat_u32(file, sizes, 6);
        *body = LINKED_HEADER_BYTES + records + regcmd + p->helper_bytes +
                rkre_flat_u32(file, sizes, 5);
        p->records.size = RKRE_MIN(records, rkre_flat_u32(file, sizes, 2) *
                                                (uint64_t)sizeof(struct rkre_rknpu_task));
    }
    if (file->size < *body || size > file->size - *body)
        return rkre_fail(p->err,
                         "the model is cut short: it has %zu bytes, and its header needs more",
                         p->model->size);
    if (rkre_flat_number(file, *body + 4, 4) != rkre_flat_number(file, 0, 4))
        return rkre_fail(
            p->err, "container version %" PRIu64 " has a layout that rkre does not know", version);
    if (p->linked) {
        p->records.bytes = file->bytes + LINKED_HEADER_BYTES;
        p->regcmd = (rkre_rknn_tensor){.bytes = p->records.bytes + records, .size = regcmd};
    }
    return 0;
}

static rkre_rknn_tensor contents(rknn_parser *p, uint64_t table, const rkre_graph_tensor *tensor)
{
    rkre_flat *file = &p->file;
    uint64_t offset = rkre_flat_scalar(
        file, table, p->linked ? RKNN_TENSOR_LINKED_OFFSET : RKNN_TENSOR_OFFSET, 4);
    rkre_flat_vector bytes = {0, 0};
    if (!p->linked) {
        uint64_t blob = rkre_flat_scalar(file, table, RKNN_TENSOR_BLOB, 4);
        bytes = rkre_flat_items(file, rkre_flat_table(file, p->blobs, blob), 0, 1);
        file->items_read -= bytes.count; /* which are only pointed at */
    } else if (tensor->kind == RKRE_TENSOR_CONSTANT) {
        bytes.first = (uint64_t)(p->regcmd.bytes - file->bytes) + p->regcmd.size + offset;
        if (rkre_flat_scalar(file, table, RKNN_TENSOR_KIND, 1) != RKNN_KIND_HELPER)
            bytes.first += p->helper_bytes;
        bytes.count = bytes.first + tensor->bytes <= file->size ? tensor->bytes : 0;
    }
    return (rkre_rknn_tensor){.bytes = bytes.count ? file->bytes + bytes.first : NULL,
                              .size = (size_t)bytes.count,
                              .offset = (uint32_t)offset};
}

static void read_contents(rknn_parser *p)
{
    rkre_rknn *model = p->model;
    for (size_t i = 0; i < model->graph->tensor_count; i++) {
        uint64_t table = rkre_flat_table(&p->file, p->tensors, i);
        uint64_t kind = rkre_flat_scalar(&p->file, table, RKNN_TENSOR_KIND, 1);
        rkre_rknn_tensor *tensor = &model->tensors[i];
        *tensor = contents(p, table, &model->graph->tensors[i]);
        tensor->in_regcmd = kind == RKNN_KIND_LUT || kind == RKNN_KIND_REGCMD;
        if (kind == RKNN_KIND_INTERNAL)
            model->working_bytes =
                RKRE_MAX(model->working_bytes, tensor->offset + model->graph->tensors[i].bytes);
        else if (kind == RKNN_KIND_TASKS && !p->linked)
            p->records = *tensor;
        else if (kind == RKNN_KIND_REGCMD && !p->linked)
            p->regcmd = *tensor;
    }
}

static void read_inputs(rknn_parser *p)
{
    rkre_flat *file = &p->file;
    rkre_flat_vector tables =
        rkre_flat_items(file, p->model->graph_table, RKNN_GRAPH_NORMALIZATIONS, 4);
    for (size_t i = 0; i < p->model->graph->inputs.count; i++) {
        uint64_t table = p->linked ? 0 : rkre_flat_table(file, tables, i);
        rkre_flat_vector means = rkre_flat_items(file, table, 0, 4);
        rkre_flat_vector deviations = rkre_flat_items(file, table, 1, 4);
        rkre_flat_vector order = rkre_flat_items(file, table, 2, 4);
        rkre_rknn_input *input = &p->model->inputs[i];
        for (uint32_t c = 0; c < RKRE_COUNT(input->means); c++) {
            input->means[c] = c < means.count ? rkre_flat_float(file, means.first + 4ULL * c) : 0;
            input->deviations[c] =
                c < deviations.count ? rkre_flat_float(file, deviations.first + 4ULL * c) : 1;
            input->order[c] = c < order.count ? rkre_flat_u32(file, order, c) : c;
        }
    }
}

static int damaged(const rknn_parser *p)
{
    return rkre_fail(p->err,
                     "the version %" PRIu64 " container is damaged: a table lies outside it",
                     p->model->version);
}

static int parse(rknn_parser *p, size_t shape)
{
    rkre_rknn *model = p->model;
    rkre_flat *file = &p->file;
    uint64_t body;
    if (find_body(p, &body) < 0)
        return -1;
    uint64_t root = rkre_flat_follow(file, body);
    read_origin(p, root);
    if (model->version > 2 && !p->linked)
        p->blobs = rkre_flat_items(file, root, RKNN_ROOT_BLOBS, 4);
    if (!p->blobs.count && !p->linked)
        p->blobs = rkre_flat_items(file, root, RKNN_ROOT_OLD_BLOBS, 4);
    rkre_flat_vector graphs = rkre_flat_items(file, root, RKNN_ROOT_GRAPHS, 4);
    model->shape_count = (size_t)graphs.count;
    model->graph_table = (size_t)rkre_flat_table(file, graphs, shape);
    p->tensors = rkre_flat_items(file, model->graph_table, RKNN_GRAPH_TENSORS, 4);
    p->nodes = rkre_flat_items(file, model->graph_table, RKNN_GRAPH_NODES, 4);
    if (!(model->graph = rkre_graph_create(rkre_rknn_graph_json(p), p->err)) || file->damaged)
        return file->damaged ? damaged(p) : -1;

    model->tensors = calloc(model->graph->tensor_count + 1, sizeof *model->tensors);
    model->layers = calloc(model->graph->layer_count + 1, sizeof *model->layers);
    model->inputs = calloc(model->graph->inputs.count + 1, sizeof *model->inputs);
    if (!model->tensors || !model->layers || !model->inputs)
        return rkre_fail_memory(p->err);
    read_contents(p);
    read_inputs(p);
    int status = rkre_rknn_read_programs(p);
    return file->damaged ? damaged(p) : status;
}

rkre_rknn *rkre_rknn_parse(const void *bytes, size_t size, size_t shape, rkre_error *err)
{
    rknn_parser p = {.file = {.bytes = bytes, .size = size}, .err = err};
    if (!rkre_rknn_recognizes(bytes, size)) {
        rkre_error_set(err, "is not a .rknn model of RKNN-Toolkit2, or is encrypted");
        return NULL;
    }
    if (!(p.model = calloc(1, sizeof *p.model))) {
        (void)rkre_fail_memory(err);
        return NULL;
    }
    p.model->bytes = bytes;
    p.model->size = size;
    if (parse(&p, shape) == 0)
        return p.model;
    rkre_rknn_free(p.model);
    return NULL;
}

rkre_rknn *rkre_rknn_open(const char *path, rkre_error *err)
{
    rkre_text file = {0};
    rkre_rknn *model = NULL;
    if (rkre_file_read(path, LARGEST_FILE, &file, err) == 0 &&
        !(model = rkre_rknn_parse(file.bytes, file.length, 0, err)))
        rkre_error_prefix(err, "%s", path);
    if (model)
        model->owns_bytes = true;
    else
        rkre_text_free(&file);
    return model;
}

void rkre_rknn_free(rkre_rknn *model)
{
    if (!model)
        return;
    if (model->owns_bytes)
        free((void *)model->bytes);
    rkre_graph_free(model->graph);
    free(model->tensors);
    free(model->layers);
    free(model->inputs);
    free(model->words);
    free(model->tasks);
    free(model->relocations);
    free(model);
}
