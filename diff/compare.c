#include <inttypes.h>
#include <stdlib.h>

#include "core/util.h"
#include "decode/layers.h"
#include "diff/compare/differ.h"

const char *rkre_diff_part_name(rkre_diff_part part)
{
    static const char *const names[RKRE_DIFF_PART_COUNT] = {
        "tasks", "fields",  "addresses", "records", "submits",
        "syncs", "buffers", "inputs",    "outputs",
    };
    return names[part];
}

bool rkre_differ_wants(const rkre_differ *d, rkre_diff_part part)
{
    return !d->options->parts || d->options->parts >> part & 1;
}

bool rkre_differ_is_chosen(const rkre_differ *d)
{
    const bool *const *layers = d->options->layers;
    return d->layers_alone || (!layers[0] && !layers[1]) ||
           (layers[0] && rkre_layer_is_chosen(layers[0], d->places[0].layer)) ||
           (layers[1] && rkre_layer_is_chosen(layers[1], d->places[1].layer));
}

void rkre_differ_skip(rkre_differ *d, rkre_diff_part part, const char *why)
{
    if (rkre_differ_wants(d, part) && !d->totals->skipped[part])
        d->totals->skipped[part] = why;
}

void rkre_differ_out_of_memory(rkre_differ *d)
{
    if (d->status == 0)
        d->status = rkre_fail_memory(d->err);
}

void rkre_differ_report(rkre_differ *d, rkre_diff_part part, const rkre_field *field,
                        int32_t offset)
{
    rkre_text *const texts[] = {&d->name, &d->values[0], &d->values[1], &d->detail};
    rkre_difference difference = {
        .part = part,
        .name = field ? field->full_name : rkre_text_string(&d->name),
        .field = field,
        .offset = offset,
        .places = {d->places[0], d->places[1]},
        .values = {rkre_text_string(&d->values[0]), rkre_text_string(&d->values[1])},
        .detail = rkre_text_string(&d->detail),
    };
    for (size_t i = 0; i < RKRE_COUNT(texts); i++)
        if (texts[i]->failed)
            rkre_differ_out_of_memory(d);
    if (d->status == 0 && rkre_differ_wants(d, part) && rkre_differ_is_chosen(d)) {
        d->totals->differences++;
        d->status = d->options->report(d->options->context, &difference, d->err);
    }
    for (size_t i = 0; i < RKRE_COUNT(texts); i++)
        rkre_text_reset(texts[i]);
}

void rkre_differ_numbers(rkre_differ *d, rkre_diff_part part, const char *name, int64_t a,
                         int64_t b, bool hex)
{
    if (a == b)
        return;
    rkre_text_puts(&d->name, name);
    rkre_text_printf(&d->values[0], hex ? "0x%" PRIx64 : "%" PRId64, a);
    rkre_text_printf(&d->values[1], hex ? "0x%" PRIx64 : "%" PRId64, b);
    rkre_differ_report(d, part, NULL, -1);
}

static void note_unknown_parts(rkre_differ *d)
{
    static const char not_told[] = "one file does not record them";
    if (d->unknown & RKRE_UNKNOWN_BUFFERS)
        rkre_differ_skip(d, RKRE_DIFF_BUFFERS, not_told);
    if (d->unknown & (RKRE_UNKNOWN_BUFFERS | RKRE_UNKNOWN_ADDRESSES))
        for (rkre_diff_part part = RKRE_DIFF_SYNCS; part <= RKRE_DIFF_OUTPUTS; part++)
            rkre_differ_skip(d, part, not_told);
    if (d->unknown & (RKRE_UNKNOWN_RECORDS | RKRE_UNKNOWN_TRAILERS))
        rkre_differ_skip(d, RKRE_DIFF_RECORDS, not_told);
    if (d->unknown & RKRE_UNKNOWN_SUBMITS)
        rkre_differ_skip(d, RKRE_DIFF_SUBMITS, not_told);
    if (d->unknown & RKRE_UNKNOWN_SYNCS)
        rkre_differ_skip(d, RKRE_DIFF_SYNCS, not_told);
    if (!d->same_driver) {
        rkre_differ_skip(d, RKRE_DIFF_RECORDS, "the drivers differ");
        rkre_differ_skip(d, RKRE_DIFF_SUBMITS, "the drivers differ");
    }
    if (d->sides[0].too_scattered || d->sides[1].too_scattered) {
        rkre_differ_skip(d, RKRE_DIFF_INPUTS, "they lie in over a million pieces");
        rkre_differ_skip(d, RKRE_DIFF_OUTPUTS, "they lie in over a million pieces");
    }
}

static bool match_dictionaries(rkre_differ *d)
{
    const rkre_soc *a = rkre_dict_soc(d->sides[0].dict), *b = rkre_dict_soc(d->sides[1].dict);
    if (rkre_soc_same(a, b))
        return true;
    size_t count;
    const rkre_field *fields = rkre_dict_fields(d->sides[0].dict, &count);
    if (!(d->counterparts = calloc(count + 1, sizeof *d->counterparts)))
        return false;
    for (size_t i = 0; i < count; i++)
        d->counterparts[i] = rkre_dict_field(d->sides[1].dict, fields[i].full_name, NULL);
    rkre_differ_skip(d, RKRE_DIFF_FIELDS, "some exist on one SoC only");
    d->places[0] = d->places[1] = (rkre_diff_place){-1, -1, -1, 0, NULL};
    rkre_text_puts(&d->name, "soc");
    rkre_text_puts(&d->values[0], a->name);
    rkre_text_puts(&d->values[1], b->name);
    rkre_differ_report(d, RKRE_DIFF_TASKS, NULL, -1);
    return true;
}

static int read_side(rkre_differ *d, int side, rkre_reader *reader, const rkre_dict *dict)
{
    rkre_outline *outline = &d->sides[side];
    bool contents =
        rkre_differ_wants(d, RKRE_DIFF_INPUTS) || rkre_differ_wants(d, RKRE_DIFF_OUTPUTS);
    if (rkre_outline_read(outline, reader, dict, contents, d->options->layers[side], d->err) < 0)
        return -1;
    d->totals->submits[side] = outline->submit_count;
    d->totals->tasks[side] = outline->task_count;
    d->totals->traffic[side] = outline->traffic;
    d->unknown |= outline->unknown;
    if (!(d->partners[side] = calloc(outline->buffer_count + 1, sizeof *d->partners[side])))
        return rkre_fail_memory(d->err);
    for (size_t i = 0; i < outline->buffer_count; i++)
        d->partners[side][i] = RKRE_NONE;
    return 0;
}

static bool is_program_of_layers(const rkre_differ *d, int side)
{
    const rkre_outline *network = &d->sides[!side];
    return !d->options->layers[side] && d->options->layers[!side] &&
           2 * d->sides[side].task_count <= network->chosen.tasks + network->task_count;
}

/* Where the totals of the chosen layers can be held against the other side's, they are given. */
static void narrow_to_layers(rkre_differ *d)
{
    const bool *const *layers = d->options->layers;
    d->layers_alone = is_program_of_layers(d, 0) || is_program_of_layers(d, 1);
    for (int side = 0; side < 2; side++) {
        if (!layers[side] || !(d->layers_alone || layers[!side]))
            continue;
        d->totals->traffic[side] = d->sides[side].chosen;
        d->totals->tasks[side] = d->sides[side].chosen.tasks;
        d->totals->submits[side] = d->sides[side].chosen_submits;
    }
}

static int compare(rkre_differ *d, rkre_reader *const readers[2], const rkre_dict *const dicts[2])
{
    if (read_side(d, 0, readers[0], dicts[0]) < 0 || read_side(d, 1, readers[1], dicts[1]) < 0)
        return -1;
    d->same_driver = d->sides[0].driver == d->sides[1].driver || d->unknown & RKRE_UNKNOWN_DRIVER;
    note_unknown_parts(d);
    if (!match_dictionaries(d))
        return rkre_fail_memory(d->err);
    rkre_differ_find_roles(d);
    narrow_to_layers(d);
    rkre_differ_match(d);
    return d->status;
}

int rkre_diff(rkre_reader *const readers[2], const rkre_dict *const dicts[2],
              const rkre_diff_options *options, rkre_diff_totals *totals, rkre_error *err)
{
    *totals = (rkre_diff_totals){0};
    rkre_differ d = {.options = options, .totals = totals, .err = err};
    int result = compare(&d, readers, dicts);
    for (int side = 0; side < 2; side++) {
        rkre_outline_free(&d.sides[side]);
        free(d.partners[side]);
        rkre_map_free(&d.roles[side]);
        rkre_text_free(&d.values[side]);
    }
    free(d.counterparts);
    rkre_map_free(&d.compared);
    rkre_text_free(&d.name);
    rkre_text_free(&d.detail);
    return result;
}
