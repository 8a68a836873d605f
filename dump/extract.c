#include "dump/extract.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "core/util.h"
#include "decode/description.h"

/* One task's share of the tensor. */
typedef struct tile {
    uint32_t task;
    bool gemm;
    uint32_t m, k, n;
    uint64_t m0, n0;
    uint64_t a, b; /* the addresses of its input and weights */
    rkre_operand operand;
} tile;

typedef struct extraction {
    rkre_reader *reader;
    rkre_operand_role role;
    bool of_lut, has_lut;
    rkre_tables tables;
    int64_t task;
    uint32_t submit, domain;
    tile *tiles;
    size_t tile_count, tile_capacity;
    bool made_by_job; /* so its bytes are known only afterwards */
    bool overwritten; /* by a later task of the job */
} extraction;

static bool overlap(const rkre_operand *a, const rkre_operand *b)
{
    return a->used && b->used && (int64_t)a->address + a->first < (int64_t)b->address + b->end &&
           (int64_t)b->address + b->first < (int64_t)a->address + a->end;
}

/* Tiles of one output interleave without overlapping; a task that starts at the same address, or
 * has other strides, is reusing the memory. */
static bool overwrites(const rkre_operand *later, const rkre_operand *operand)
{
    return overlap(later, operand) &&
           (later->address == operand->address || later->line_stride != operand->line_stride ||
            later->surface_stride != operand->surface_stride);
}

static int gather_tiles(extraction *x, rkre_cursor *cursor, rkre_error *err)
{
    rkre_operand *earlier = NULL;
    size_t earlier_count = 0, earlier_capacity = 0;
    bool ok = true;
    for (const rkre_step *step; ok && (step = rkre_cursor_next(cursor));) {
        const rkre_operation *op = &step->op;
        const rkre_operand *output = &op->operands[RKRE_OPERAND_OUTPUT];
        if (x->task < 0 || (step->task->index == x->task && !x->tile_count)) {
            if (x->of_lut && (op->loads_lut || rkre_step_uses_lut(step))) {
                x->has_lut = true;
                x->tables = *step->tables;
            }
            if ((ok = RKRE_PUSH(x->tiles, x->tile_count, x->tile_capacity)))
                x->tiles[x->tile_count - 1] =
                    (tile){step->task->index,
                           op->kind == RKRE_OP_GEMM,
                           op->m,
                           op->k,
                           op->n,
                           .a = op->operands[RKRE_OPERAND_INPUT].address,
                           .b = op->operands[RKRE_OPERAND_WEIGHTS].address,
                           .operand = op->operands[x->role]};
        } else if (x->tile_count) {
            x->overwritten |= overwrites(output, &x->tiles->operand);
        } else if ((ok = RKRE_PUSH(earlier, earlier_count, earlier_capacity))) {
            earlier[earlier_count - 1] = *output;
        }
    }
    x->made_by_job = x->role == RKRE_OPERAND_OUTPUT;
    for (size_t i = 0; x->tile_count && i < earlier_count; i++)
        x->made_by_job |= overlap(&earlier[i], &x->tiles->operand);
    free(earlier);
    return ok ? 0 : rkre_fail_memory(err);
}

static bool has_task(const rkre_submit *submit, int64_t task)
{
    for (size_t i = 0; i < submit->task_count; i++)
        if (submit->tasks[i].index == task)
            return true;
    return task < 0;
}

static int find_submit(extraction *x, int64_t id, rkre_cursor *cursor, rkre_error *err)
{
    const rkre_event *event;
    int got;
    while ((got = rkre_reader_next(x->reader, &event, err)) > 0) {
        if (event->kind != RKRE_EVENT_SUBMIT)
            continue;
        rkre_cursor_start(cursor, &event->submit, NULL);
        if (id < 0 ? has_task(&event->submit, x->task) : event->submit.id == id) {
            x->submit = event->submit.id;
            x->domain = event->submit.domain;
            return gather_tiles(x, cursor, err);
        }
        while (rkre_cursor_next(cursor))
            continue;
    }
    if (got == 0 && id < 0 && x->task >= 0)
        return rkre_fail(err, "%s: it runs no task %" PRId64, rkre_reader_name(x->reader), x->task);
    if (got == 0 && id < 0)
        return rkre_fail(err, "%s: it has no submit", rkre_reader_name(x->reader));
    return got < 0
               ? -1
               : rkre_fail(err, "%s: it has no submit %" PRId64, rkre_reader_name(x->reader), id);
}

static int by_input(const void *left, const void *right)
{
    const tile *a = left, *b = right;
    return a->a != b->a ? (a->a > b->a) - (a->a < b->a) : (a->b > b->b) - (a->b < b->b);
}

/* Rows rise with the input's address and columns with the weights'. False unless the tiles form one
 * full grid of a product. */
static bool arrange_grid(extraction *x, uint64_t *m, uint64_t *n)
{
    qsort(x->tiles, x->tile_count, sizeof *x->tiles, by_input);
    size_t columns = 1;
    while (columns < x->tile_count && x->tiles[columns].a == x->tiles->a)
        columns++;
    for (size_t i = 0; i < x->tile_count; i++) {
        tile *t = &x->tiles[i];
        const tile *top = &x->tiles[i % columns], *left = t - i % columns;
        if (!t->gemm || t->k != x->tiles->k || t->operand.dtype != x->tiles->operand.dtype ||
            t->b != top->b || t->n != top->n || t->a != left->a || t->m != left->m ||
            (t != left && t->b == t[-1].b))
            return false;
        t->m0 = t == top ? 0 : (t - columns)->m0 + (t - columns)->m;
        t->n0 = t == left ? 0 : t[-1].n0 + t[-1].n;
        *m = t->m0 + t->m;
        *n = t->n0 + t->n;
    }
    return x->tile_count % columns == 0;
}

static int shape_tensor(extraction *x, rkre_tensor *tensor, rkre_error *err)
{
    const rkre_operand *operand = &x->tiles->operand;
    bool product = x->role == RKRE_OPERAND_INPUT || x->role == RKRE_OPERAND_WEIGHTS ||
                   x->role == RKRE_OPERAND_OUTPUT;
    uint64_t m = 0, n = 0, k = x->tiles->k;
    if (product && arrange_grid(x, &m, &n)) {
        *tensor = (rkre_tensor){
            operand->dtype,
            2,
            {x->role == RKRE_OPERAND_WEIGHTS ? k : m, x->role == RKRE_OPERAND_INPUT ? k : n},
            NULL};
        return 0;
    }
    if (x->tile_count > 1)
        return rkre_fail(err,
                         "its %zu tasks are not the tiles of one product; choose one with --task",
                         x->tile_count);
    x->tiles->gemm = false;
    uint64_t sizes[] = {operand->kernels, operand->height, operand->width, operand->channels};
    bool per_channel = x->role == RKRE_OPERAND_BS || x->role == RKRE_OPERAND_BN;
    *tensor = (rkre_tensor){.dtype = operand->dtype};
    tensor->rank = x->role == RKRE_OPERAND_WEIGHTS                        ? 4
                   : per_channel && operand->height * operand->width == 1 ? 1
                                                                          : 3;
    memcpy(tensor->shape, sizes + 4 - tensor->rank, tensor->rank * sizeof *sizes);
    return 0;
}

static int wait_for_outputs(extraction *x, rkre_error *err)
{
    if (x->overwritten)
        return rkre_fail(err,
                         "a later task overwrites it, and a capture has only what the job left");
    const rkre_event *event;
    int got;
    while ((got = rkre_reader_next(x->reader, &event, err)) > 0)
        if (event->kind == RKRE_EVENT_OUTPUTS && event->done.submit == x->submit)
            return 0;
    return got < 0 ? -1 : rkre_fail(err, "the capture does not have what this job wrote");
}

static int copy_element(const extraction *x, const rkre_operand *operand, int64_t from,
                        uint8_t *items, uint64_t to, rkre_error *err)
{
    int64_t bits = rkre_dtype_bits(operand->dtype);
    uint64_t address = operand->address + (bits == 4 ? from >> 1 : from * (bits / 8));
    const rkre_buffer *buffer = rkre_memory_find(rkre_reader_memory(x->reader), x->domain, address);
    uint8_t pair;
    if (!buffer)
        return rkre_fail(err, "no buffer holds address 0x%" PRIx64, address);
    if (!rkre_memory_read(buffer, address - buffer->address,
                          bits == 4 ? &pair : items + to * (bits / 8), RKRE_MAX(bits / 8, 1))) {
        const char *trouble = rkre_reader_data_trouble(x->reader);
        return rkre_fail(err, "the capture lacks the bytes at buf%u+0x%" PRIx64 "%s%s", buffer->id,
                         address - buffer->address, trouble ? ": " : "", trouble ? trouble : "");
    }
    if (bits == 4)
        items[to / 2] |= (pair >> (from & 1) * 4 & 15) << to % 2 * 4;
    return 0;
}

/* Where an element goes, given its number in the operand's own order. */
static uint64_t destination(const extraction *x, const tile *t, const rkre_tensor *tensor,
                            uint64_t i)
{
    uint64_t outer = i / t->operand.channels, channel = i % t->operand.channels;
    if (!t->gemm)
        return i;
    if (x->role == RKRE_OPERAND_WEIGHTS)
        return channel * tensor->shape[1] + t->n0 + outer;
    return (t->m0 + outer) * tensor->shape[1] + (x->role == RKRE_OPERAND_OUTPUT ? t->n0 : 0) +
           channel;
}

static int copy_tile(const extraction *x, const tile *t, rkre_tensor *tensor, uint64_t count,
                     rkre_error *err)
{
    const rkre_operand *o = &t->operand;
    if (!o->mapped)
        return rkre_fail(err, "task %u: the layout of this operand is not known", t->task);
    /* The tiles of a row share their input, and those of a column their weights. */
    if ((x->role == RKRE_OPERAND_INPUT && t->n0) || (x->role == RKRE_OPERAND_WEIGHTS && t->m0))
        return 0;
    uint64_t pixels = (uint64_t)o->height * o->width;
    for (uint64_t i = 0; i < o->kernels * pixels * o->channels; i++) {
        uint64_t pixel = i / o->channels % pixels, to = destination(x, t, tensor, i);
        int64_t from =
            rkre_operand_element(o, (uint32_t)(i / o->channels / pixels),
                                 (uint32_t)(pixel / o->width), pixel % o->width, i % o->channels);
        if (to >= count)
            return rkre_fail(err, "task %u: its blocks disagree on its sizes; see `rkre lint`",
                             t->task);
        if (copy_element(x, o, from, tensor->items, to, err) < 0)
            return -1;
    }
    return 0;
}

int rkre_extract_lut(const rkre_tables *tables, rkre_tensor *tensor, rkre_error *err)
{
    if (!tables->loaded[0] && !tables->loaded[1])
        return rkre_fail(err, "no task in the file loads the tables");
    size_t size = sizeof tables->entries;
    *tensor = (rkre_tensor){RKRE_INT16, 2, {RKRE_TABLE_COUNT, RKRE_TABLE_ENTRIES}, malloc(size)};
    if (!tensor->items)
        return rkre_fail_memory(err);
    memcpy(tensor->items, tables->entries, size);
    return 1;
}

static int read_tensor(extraction *x, rkre_tensor *tensor, rkre_error *err)
{
    if (!x->tile_count)
        return x->task < 0 ? rkre_fail(err, "it runs no task")
                           : rkre_fail(err, "it runs no task %" PRId64, x->task);
    if (x->has_lut)
        return rkre_extract_lut(&x->tables, tensor, err);
    bool used = false;
    for (size_t i = 0; !x->of_lut && i < x->tile_count; i++)
        used |= x->tiles[i].operand.used;
    if (!used) {
        rkre_error_set(err, "no such operand is in use");
        return 0;
    }
    if (shape_tensor(x, tensor, err) < 0 || (x->made_by_job && wait_for_outputs(x, err) < 0))
        return -1;
    double count = 1;
    for (unsigned axis = 0; axis < tensor->rank; axis++)
        count *= (double)tensor->shape[axis];
    double bytes = count * rkre_dtype_bits(tensor->dtype) / 8;
    if (bytes > RKRE_MAX_BUFFER_BYTES)
        return rkre_fail(err, "the operand is larger than an address space");
    if (!(tensor->items = calloc((size_t)bytes + 1, 1)))
        return rkre_fail_memory(err);
    for (size_t i = 0; i < x->tile_count; i++)
        if (copy_tile(x, &x->tiles[i], tensor, (uint64_t)count, err) < 0)
            return -1;
    return 1;
}

int rkre_extract(rkre_reader *reader, const rkre_dict *dict, int64_t submit, int64_t task, int role,
                 rkre_tensor *tensor, rkre_error *err)
{
    *tensor = (rkre_tensor){0};
    extraction x = {.reader = reader, .of_lut = role == RKRE_EXTRACT_LUT, .task = task};
    x.role = x.of_lut ? RKRE_OPERAND_INPUT : (rkre_operand_role)role;
    rkre_cursor *cursor = rkre_cursor_create(dict, err);
    int result = -1;
    if (cursor && rkre_reader_rewind(reader, err) == 0 &&
        find_submit(&x, submit, cursor, err) == 0) {
        result = read_tensor(&x, tensor, err);
        if (result <= 0)
            rkre_error_prefix(err, "%s: submit %u: %s", rkre_reader_name(reader), x.submit,
                              rkre_extract_name(role));
    }
    if (result <= 0) {
        free(tensor->items);
        tensor->items = NULL;
    }
    rkre_cursor_free(cursor);
    free(x.tiles);
    return result;
}

static const char *const GEMM_NAMES[RKRE_EXTRACT_ROLES] = {
    [RKRE_OPERAND_INPUT] = "a", [RKRE_OPERAND_WEIGHTS] = "b", [RKRE_OPERAND_OUTPUT] = "c"};

const char *rkre_extract_name(int role)
{
    return role == RKRE_EXTRACT_LUT ? "lut" : rkre_operand_name(role);
}

int rkre_operand_named(const char *name, rkre_error *err)
{
    for (int role = 0; role < RKRE_EXTRACT_ROLES; role++)
        if (strcasecmp(name, rkre_extract_name(role)) == 0 ||
            (GEMM_NAMES[role] && strcasecmp(name, GEMM_NAMES[role]) == 0))
            return role;
    return rkre_fail(err, "'%.40s' is not input (a), weights (b), output (c), bs, bn, ew or lut",
                     name);
}
