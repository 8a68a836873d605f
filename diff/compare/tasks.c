/* One task against its counterpart: fields, addresses, record and trailer. */
#include "core/util.h"
#include "diff/compare/differ.h"

typedef struct task_pair {
    rkre_differ *d;
    const rkre_outline_task *const *tasks;
    rkre_state states[2];
} task_pair;

/* A register that no task wrote has its reset value, unless the capture is an excerpt. */
static bool value_at(const task_pair *p, int side, uint32_t offset, uint32_t *value)
{
    const rkre_outline *outline = &p->d->sides[side];
    const uint32_t *written = rkre_state_value(&p->states[side], offset);
    const rkre_register *reg = rkre_dict_at(outline->dict, (uint16_t)offset);
    *value = written ? *written : reg ? reg->reset : 0;
    return written || !(outline->unknown & RKRE_UNKNOWN_HISTORY) || (reg && reg->port);
}

static void report_field(rkre_differ *d, const rkre_field *const fields[2],
                         const uint32_t values[2])
{
    for (int side = 0; side < 2; side++)
        rkre_value_text(fields[side], values[side], &d->values[side]);
    rkre_differ_report(d, RKRE_DIFF_FIELDS, fields[0], fields[0]->offset);
}

static void report_bits(rkre_differ *d, const rkre_register *reg, uint32_t offset, uint32_t mask,
                        const uint32_t values[2])
{
    if (reg)
        rkre_text_printf(&d->name, "%s%s", reg->name, reg->port ? "" : ".reserved");
    else
        rkre_text_printf(&d->name, "0x%04x", offset);
    for (int side = 0; side < 2; side++) {
        if (reg && reg->port && values[side] == reg->reset)
            rkre_text_puts(&d->values[side], "no writes");
        else
            rkre_text_printf(&d->values[side], "%s0x%x", reg && reg->port ? "digest " : "",
                             values[side] & mask);
    }
    rkre_differ_report(d, RKRE_DIFF_FIELDS, NULL, (int32_t)offset);
}

static void compare_register(const task_pair *p, uint32_t offset)
{
    uint32_t values[2];
    if (!value_at(p, 0, offset, &values[0]) || !value_at(p, 1, offset, &values[1])) {
        rkre_differ_skip(p->d, RKRE_DIFF_FIELDS, "an excerpt does not show what it inherits");
        return;
    }
    const rkre_register *reg = rkre_dict_at(p->d->sides[0].dict, (uint16_t)offset);
    uint32_t changed = values[0] ^ values[1], known = reg && !reg->port ? reg->known_mask : 0;
    for (size_t i = 0; known && i < reg->field_count; i++) {
        const rkre_field *field = &reg->fields[i];
        if (changed & field->mask && field->kind != RKRE_FIELD_ADDRESS)
            report_field(p->d, (const rkre_field *const[]){field, field}, values);
    }
    if (changed & ~known)
        report_bits(p->d, reg, offset, ~known, values);
}

static void compare_registers(const task_pair *p)
{
    const rkre_state *a = &p->states[0], *b = &p->states[1];
    for (size_t i = 0, j = 0; i < a->count || j < b->count;) {
        uint32_t in_a = i < a->count ? a->offsets[i] : UINT32_MAX;
        uint32_t in_b = j < b->count ? b->offsets[j] : UINT32_MAX;
        if (in_a != in_b || a->values[i] != b->values[j])
            compare_register(p, RKRE_MIN(in_a, in_b));
        i += in_a <= in_b;
        j += in_b <= in_a;
    }
}

/* Whether `other` has the offset of `inside` from a counterpart that is too short to hold it. */
static bool overruns_counterpart(const rkre_differ *d, int side, const rkre_outline_address *inside,
                                 const rkre_outline_address *other)
{
    if (inside->buffer == RKRE_NONE || d->partners[side][inside->buffer] == RKRE_NONE)
        return false;
    const rkre_outline_buffer *buffers = d->sides[!side].buffers;
    const rkre_buffer *counterpart = &buffers[d->partners[side][inside->buffer]].buffer;
    uint64_t base = other->buffer == RKRE_NONE ? 0 : buffers[other->buffer].buffer.address;
    return inside->place >= counterpart->size &&
           (uint32_t)(base + other->place - counterpart->address) == inside->place;
}

static bool same_address(const task_pair *p, const rkre_outline_address *a,
                         const rkre_outline_address *b)
{
    rkre_differ *d = p->d;
    rkre_outline_address null = {.buffer = RKRE_NONE};
    a = a ? a : &null;
    b = b ? b : &null;
    if (d->sides[0].unknown & d->sides[1].unknown & RKRE_UNKNOWN_ADDRESSES)
        return a->place == b->place;
    if (d->unknown & (RKRE_UNKNOWN_BUFFERS | RKRE_UNKNOWN_ADDRESSES)) {
        rkre_differ_skip(d, RKRE_DIFF_ADDRESSES, "one file does not record them");
        return true;
    }
    if (overruns_counterpart(d, 0, a, b) || overruns_counterpart(d, 1, b, a))
        return true;
    if (a->buffer != RKRE_NONE && b->buffer != RKRE_NONE)
        return rkre_differ_pair(d, (const uint32_t[]){a->buffer, b->buffer}, p->tasks) &&
               a->place == b->place;
    /* Two addresses outside every buffer have nothing left to be told apart by. */
    return a->buffer == b->buffer && !a->place == !b->place;
}

static void compare_address(const task_pair *p, const rkre_field *const fields[2])
{
    rkre_differ *d = p->d;
    const rkre_outline_address *pointers[2];
    if (d->layers_alone) {
        rkre_differ_skip(d, RKRE_DIFF_ADDRESSES, "a layer shares its buffers with the network");
        return;
    }
    for (int side = 0; side < 2; side++) {
        uint32_t value;
        if (!value_at(p, side, fields[side]->offset, &value))
            return;
        pointers[side] = rkre_state_pointer(&p->states[side], fields[side]->offset);
    }
    if ((!pointers[0] && !pointers[1]) || same_address(p, pointers[0], pointers[1]))
        return;
    for (int side = 0; side < 2; side++)
        rkre_pointer_text(&d->sides[side], pointers[side], &d->values[side]);
    if (pointers[0] && pointers[1] && pointers[0]->buffer != RKRE_NONE &&
        pointers[1]->buffer != RKRE_NONE &&
        d->partners[0][pointers[0]->buffer] != pointers[1]->buffer)
        rkre_text_puts(&d->detail, "these buffers are not counterparts");
    rkre_differ_report(d, RKRE_DIFF_ADDRESSES, fields[0], fields[0]->offset);
}

static void compare_addresses(const task_pair *p)
{
    for (int side = 0; side < 2; side++) {
        for (size_t i = 0; i < p->states[side].pointer_count; i++) {
            uint32_t offset = p->states[side].pointers[i].offset;
            if (side && rkre_state_pointer(&p->states[0], offset))
                continue;
            const rkre_field *field =
                rkre_dict_at(p->d->sides[side].dict, (uint16_t)offset)->address;
            compare_address(p, (const rkre_field *const[]){field, field});
        }
    }
}

/* Across SoCs a field may lie elsewhere and be stored otherwise, so its name and quantity count. */
static void compare_by_name(const task_pair *p)
{
    size_t count;
    const rkre_field *all = rkre_dict_fields(p->d->sides[0].dict, &count);
    for (size_t i = 0; i < count; i++) {
        const rkre_field *const fields[2] = {&all[i], p->d->counterparts[i]};
        uint32_t values[2];
        if (!fields[1] || fields[0]->reg->port || !value_at(p, 0, fields[0]->offset, &values[0]) ||
            !value_at(p, 1, fields[1]->offset, &values[1]))
            continue;
        if (!rkre_state_value(&p->states[0], fields[0]->offset) &&
            !rkre_state_value(&p->states[1], fields[1]->offset))
            continue;
        if (fields[0]->kind == RKRE_FIELD_ADDRESS)
            compare_address(p, fields);
        else if (rkre_field_quantity(fields[0], values[0]) !=
                 rkre_field_quantity(fields[1], values[1]))
            report_field(p->d, fields, values);
    }
}

enum {
    RECORDS = RKRE_UNKNOWN_RECORDS,
    TRAILERS = RKRE_UNKNOWN_TRAILERS,
    CHAIN = TRAILERS | RKRE_UNKNOWN_SUBMITS,
};

static const struct {
    const char *name;
    uint32_t needs; /* it is not compared where any of these is unknown */
    bool hex, of_driver, of_chain;
} record_items[RKRE_RECORD_COUNT] = {
    [RKRE_RECORD_FLAGS] = {"task.flags", RECORDS, true, true, false},
    [RKRE_RECORD_OP_IDX] = {"task.op_idx", RECORDS, false, true, false},
    [RKRE_RECORD_ENABLE_MASK] = {"task.enable_mask", RECORDS, true, true, false},
    [RKRE_RECORD_INT_MASK] = {"task.int_mask", RECORDS, true, true, false},
    [RKRE_RECORD_INT_CLEAR] = {"task.int_clear", RECORDS, true, true, false},
    [RKRE_RECORD_AMOUNT] = {"task.amount", RECORDS, false, false, false},
    [RKRE_RECORD_WRONG_TARGETS] = {"task.wrong_targets", 0, false, false, false},
    [RKRE_RECORD_TRAILER_WORDS] = {"trailer.words", TRAILERS, false, false, false},
    [RKRE_RECORD_LINK] = {"trailer.link", CHAIN | RECORDS | RKRE_UNKNOWN_ADDRESSES, false, true,
                          true},
    [RKRE_RECORD_NEXT_AMOUNT] = {"trailer.amount", CHAIN, true, true, true},
    [RKRE_RECORD_MARKER] = {"trailer.marker", TRAILERS, true, false, false},
    [RKRE_RECORD_ENABLE] = {"trailer.enable", TRAILERS, true, false, false},
};

static void compare_records(const task_pair *p, bool retiled)
{
    static const char *const links[] = {"none", "the next task", "elsewhere"};
    rkre_differ *d = p->d;
    const uint32_t *a = p->tasks[0]->record, *b = p->tasks[1]->record;
    for (size_t i = 0; i < RKRE_RECORD_COUNT; i++) {
        if (a[i] == b[i] || d->unknown & record_items[i].needs ||
            (record_items[i].of_driver && !d->same_driver) || (record_items[i].of_chain && retiled))
            continue;
        if (i == RKRE_RECORD_OP_IDX && d->layers_alone)
            continue;
        if (i != RKRE_RECORD_LINK) {
            rkre_differ_numbers(d, RKRE_DIFF_RECORDS, record_items[i].name, a[i], b[i],
                                record_items[i].hex);
            continue;
        }
        rkre_text_puts(&d->name, record_items[i].name);
        rkre_text_puts(&d->values[0], links[a[i]]);
        rkre_text_puts(&d->values[1], links[b[i]]);
        rkre_differ_report(d, RKRE_DIFF_RECORDS, NULL, -1);
    }
}

void rkre_differ_tasks(rkre_differ *d, const rkre_outline_task *const tasks[2], bool retiled)
{
    task_pair p = {.d = d, .tasks = tasks};
    for (int side = 0; side < 2; side++)
        p.states[side] = rkre_outline_state(&d->sides[side], tasks[side]);
    if (d->counterparts) {
        compare_by_name(&p);
    } else {
        if (rkre_differ_wants(d, RKRE_DIFF_FIELDS))
            compare_registers(&p);
        compare_addresses(&p);
    }
    compare_records(&p, retiled);
}
