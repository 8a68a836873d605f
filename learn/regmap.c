#include "learn/regmap.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/digits.h"
#include "core/json.h"
#include "core/util.h"
#include "core/word.h"
#include "dict/save.h"
#include "dict/store.h"
#include "learn/address.h"
#include "learn/analogy.h"

typedef struct mapper {
    json_t *file;
    const rkre_frame *frame;
    rkre_solver *solver;
    rkre_rows rows; /* that use the register in hand */
    rkre_analogy *analogy;
    json_t *like_file;
    const char *like_title;
} mapper;

unsigned rkre_regmap_offset(const json_t *reg)
{
    const json_t *offset = json_object_get(reg, "offset");
    return json_is_integer(offset)
               ? (unsigned)json_integer_value(offset)
               : (unsigned)rkre_leading_number(rkre_json_text(reg, "offset"), 0);
}

uint32_t rkre_regmap_mask(const json_t *field)
{
    const char *bits = rkre_json_text(field, "bits"), *colon = strchr(bits, ':');
    uint64_t high = rkre_leading_number(bits, 10);
    uint64_t low = colon ? rkre_leading_number(colon + 1, 10) : high;
    return rkre_bit_mask((rkre_bit_range){low % 32, high % 32});
}

json_t *rkre_regmap_register(const json_t *file, unsigned offset)
{
    size_t index;
    json_t *reg;
    json_array_foreach (json_object_get(file, "registers"), index, reg)
        if (rkre_regmap_offset(reg) == offset)
            return reg;
    return NULL;
}

int rkre_regmap_insert_register(json_t *file, json_t *reg)
{
    json_t *list = json_object_get(file, "registers");
    size_t at = json_array_size(list);
    while (at > 0 && rkre_regmap_offset(json_array_get(list, at - 1)) > rkre_regmap_offset(reg))
        at--;
    return json_array_insert_new(list, at, reg);
}

int rkre_regmap_insert_field(json_t *reg, json_t *field)
{
    if (!json_object_get(reg, "fields"))
        json_object_set_new(reg, "fields", json_array());
    json_t *list = json_object_get(reg, "fields");
    size_t at = json_array_size(list);
    while (at > 0 && rkre_regmap_mask(json_array_get(list, at - 1)) < rkre_regmap_mask(field))
        at--;
    return json_array_insert_new(list, at, field);
}

rkre_oracle rkre_samples_oracle(const rkre_samples *samples)
{
    return samples->from_vendor ? RKRE_ORACLE_VENDOR : RKRE_ORACLE_MODEL;
}

static json_t *bits_text(rkre_bit_range range)
{
    return range.low == range.high ? json_sprintf("%u", range.low)
                                   : json_sprintf("%u:%u", range.high, range.low);
}

/* Takes over `note`. */
static json_t *evidence(const mapper *m, const char *confidence, json_t *note)
{
    const rkre_samples *samples = m->frame->samples;
    return json_pack("[{ss ss ss so}]", "source", samples->source, "oracle",
                     rkre_oracle_name(rkre_samples_oracle(samples)), "confidence", confidence,
                     "note", note);
}

static const char *block_name(uint16_t offset)
{
    static const char *const names[RKRE_BLOCK_COUNT] = {"PC",  "CNA",      "MAC", "CORE",
                                                        "DPU", "DPU_RDMA", "PPU", "PPU_RDMA"};
    return offset >> 12 < RKRE_BLOCK_COUNT ? names[offset >> 12] : "UNKNOWN";
}

static json_t *new_register(const mapper *m, const rkre_track *track, const rkre_register *like)
{
    json_t *name, *note;
    if (like) {
        name = json_string(like->name);
        note = like->offset == track->offset
                   ? json_sprintf("named after the %s's register at this offset", m->like_title)
                   : json_sprintf("holds what the %s has at 0x%04x", m->like_title, like->offset);
    } else {
        name = json_sprintf("%s_%04X", block_name(track->offset), track->offset);
        note = json_string("written by its programs");
    }
    json_t *reg = json_pack(
        "{so so ss sb ss so s[]}", "offset", json_sprintf("0x%04x", track->offset), "name", name,
        "block", like ? like->block : block_name(track->offset), "inferred", 1, "meaning",
        like ? like->meaning : "Unknown.", "evidence", evidence(m, "low", note), "fields");
    if (reg && like && like->port && json_object_set_new(reg, "port", json_true()) < 0) {
        json_decref(reg);
        return NULL;
    }
    return reg;
}

static json_t *like_evidence(const mapper *m, const rkre_track *track, const rkre_like_field *like)
{
    if (like->field->kind == RKRE_FIELD_ADDRESS && track->in_body) {
        rkre_address_target pointer =
            rkre_address_target_find(m->frame, track, like->field->mask, m->rows);
        if (pointer.moved)
            return evidence(m, "high", json_string("moves with its buffer"));
    }
    if (like->basis == RKRE_LIKE_VALUES)
        return evidence(m, "medium", json_sprintf("varies as it does on the %s", m->like_title));
    if (like->basis == RKRE_LIKE_PLACE)
        return evidence(m, "low", json_sprintf("the %s's place, with other values", m->like_title));
    return json_array();
}

static int add_like_field(const mapper *m, json_t *reg, const rkre_track *track,
                          const rkre_like_field *like)
{
    json_t *field = json_deep_copy(rkre_dict_json_find(m->like_file, like->field->full_name));
    json_object_del(field, "dispute");
    json_object_del(field, "evidence");
    rkre_bit_range range = {like->low, like->low + like->field->width - 1};
    int failed = json_object_set_new(field, "bits", bits_text(range));
    if (like->basis == RKRE_LIKE_PLACE)
        failed |= json_object_set_new(
            field, "meaning", json_sprintf("On the %s: %s", m->like_title, like->field->meaning));
    failed |= json_object_set_new(field, "inferred", json_true());
    failed |= json_object_set_new(field, "evidence", like_evidence(m, track, like));
    if (json_array_size(json_object_get(field, "evidence")) == 0)
        json_object_del(field, "evidence");
    return failed | rkre_regmap_insert_field(reg, field);
}

static json_t *address_field(const mapper *m, rkre_address_target pointer)
{
    return json_pack("{ss ss ss ss ss sb so}", "name", "ADDRESS", "bits", "31:0", "kind", "address",
                     "access", pointer.written ? "write" : "read", "meaning",
                     "An address in a buffer.", "inferred", 1, "evidence",
                     evidence(m, "high", json_string("moves with its buffer")));
}

static json_t *unknown_field(const mapper *m, rkre_bit_range range)
{
    return json_pack("{so so ss ss sb so}", "name", json_sprintf("UNKNOWN_%u", range.low), "bits",
                     bits_text(range), "kind", "bits", "meaning", "Unknown.", "inferred", 1,
                     "evidence", evidence(m, "low", json_string("bounds from how the bits move")));
}

static int add_unknown_fields(const mapper *m, json_t *reg, const rkre_track *track,
                              rkre_error *err)
{
    uint32_t claimed = 0, ever_set = 0;
    size_t index;
    json_t *field;
    json_array_foreach (json_object_get(reg, "fields"), index, field)
        claimed |= rkre_regmap_mask(field);
    RKRE_EACH_ROW (row, m->rows)
        ever_set |= rkre_frame_value(m->frame, track, row);
    if (!(ever_set & ~claimed))
        return 0;
    rkre_address_target pointer = {0};
    if (!claimed)
        pointer = rkre_address_target_find(m->frame, track, UINT32_MAX, m->rows);
    if (pointer.moved)
        return rkre_regmap_insert_field(reg, address_field(m, pointer)) ? rkre_fail_memory(err) : 0;
    rkre_bit_range ranges[32];
    int count = rkre_bounds_propose(m->frame, m->solver, track, m->rows, ~claimed, ranges, err);
    for (int i = 0; i < count; i++)
        if (rkre_regmap_insert_field(reg, unknown_field(m, ranges[i])) < 0)
            return rkre_fail_memory(err);
    return count < 0 ? -1 : 0;
}

static int map_track(mapper *m, const rkre_track *track, rkre_error *err)
{
    const rkre_register *like = m->analogy ? rkre_analogy_register(m->analogy, track) : NULL;
    if (!track->in_body && !like)
        return 0;
    rkre_frame_rows_of(m->frame, track, m->rows);
    json_t *reg = rkre_regmap_register(m->file, track->offset);
    if (!reg && rkre_regmap_insert_register(m->file, reg = new_register(m, track, like)) < 0)
        return rkre_fail_memory(err);
    rkre_like_field fields[32];
    size_t count = like ? rkre_analogy_fields(m->analogy, track, fields) : 0;
    for (size_t i = 0; i < count; i++)
        if (add_like_field(m, reg, track, &fields[i]) < 0)
            return rkre_fail_memory(err);
    return track->in_body ? add_unknown_fields(m, reg, track, err) : 0;
}

static int open_like(mapper *m, const rkre_dict *like, rkre_error *err)
{
    rkre_dict_file file;
    if (rkre_dict_file_load(rkre_dict_soc(like), rkre_dict_folder(like), "registers.json", &file,
                            err) <= 0)
        return -1;
    m->like_file = file.json;
    m->like_title = rkre_dict_soc(like)->title;
    m->analogy = rkre_analogy_create(m->frame, like, err);
    return m->analogy ? 0 : -1;
}

int rkre_regmap_complete(json_t *file, const rkre_dict *like, const rkre_frame *frame,
                         rkre_solver *solver, rkre_error *err)
{
    mapper m = {file, frame, solver, .rows = rkre_rows_create(frame->table.row_count)};
    if (!m.rows.bits)
        return rkre_fail_memory(err);
    int status = like ? open_like(&m, like, err) : 0;
    for (size_t i = 0; i < frame->samples->track_count && status == 0; i++)
        status = map_track(&m, &frame->samples->tracks[i], err);
    rkre_analogy_free(m.analogy);
    json_decref(m.like_file);
    free(m.rows.bits);
    return status;
}
