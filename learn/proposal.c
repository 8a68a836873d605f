#include "learn/proposal.h"

#include <stdio.h>
#include <string.h>

#include "core/file.h"
#include "core/json.h"
#include "core/util.h"
#include "dict/formulas.h"
#include "dict/rename.h"
#include "dict/save.h"
#include "dict/store.h"
#include "learn/regmap.h"

enum {
    ENOUGH_HELD_BACK = 20
};

const char *rkre_learned_trouble(const rkre_learned *learned)
{
    switch (learned->fit->state) {
    case RKRE_FIT_CONTRADICTORY:
        return "samples with the same labels differ; a label is missing, or it is noise";
    case RKRE_FIT_ABANDONED:
        return "the search reached its limit on work";
    default:
        return "no formula is clearly shorter than the values; more samples may help";
    }
}

/* Builds an object, and remembers if memory ran out on the way. */
typedef struct builder {
    json_t *object;
    bool failed;
} builder;

static void put(builder *b, const char *key, json_t *value)
{
    b->failed |= json_object_set_new(b->object, key, value) < 0;
}

static json_t *built(builder *b)
{
    if (!b->failed)
        return b->object;
    json_decref(b->object);
    return NULL;
}

static json_t *ranges(const rkre_table *table, uint64_t variables)
{
    builder b = {json_object(), false};
    for (size_t v = 0; v < table->variable_count; v++) {
        const rkre_variable *variable = &table->variables[v];
        if (variables >> v & 1)
            put(&b, variable->name,
                json_pack("[II]", (json_int_t)variable->min, (json_int_t)variable->max));
    }
    return built(&b);
}

static json_t *rival_list(const rkre_learned *learned)
{
    json_t *list = json_array();
    for (size_t i = 0; i < learned->rival_count; i++)
        if (json_array_append_new(list, json_string(learned->rivals[i])) < 0) {
            json_decref(list);
            return NULL;
        }
    return list;
}

static void put_evidence(builder *b, const rkre_frame *frame, const rkre_learned *learned)
{
    const rkre_fit *fit = learned->fit;
    put(b, "samples", json_integer((json_int_t)rkre_rows_count(fit->rows)));
    if (!learned->formula)
        put(b, "trouble", json_string(rkre_learned_trouble(learned)));
    if (fit->state != RKRE_FIT_SOLVED)
        return;
    put(b, "held_back", json_integer((json_int_t)fit->held_back));
    put(b, "held_right", json_integer((json_int_t)fit->held_right));
    put(b, "range", ranges(&frame->table, learned->variables));
    put(b, "rivals", rival_list(learned));
    if (learned->is_curve_fit)
        put(b, "curve_fit", json_true());
    if (learned->is_general)
        put(b, "general", json_true());
    if (fit->is_signed)
        put(b, "signed", json_true());
    if (learned->defines && learned->variables >> rkre_frame_variable(frame, learned->defines) & 1)
        put(b, "defines", json_string(learned->defines));
}

static json_t *outlier_list(const rkre_frame *frame, const rkre_fit *fit)
{
    builder b = {json_array(), false};
    const rkre_samples *samples = frame->samples;
    RKRE_EACH_ROW (row, fit->outliers) {
        size_t task = frame->task_of[row];
        b.failed |=
            json_array_append_new(
                b.object,
                json_pack("{ss sI sI sI sb}", "layer", rkre_frame_capture(frame, row)->name, "task",
                          (json_int_t)(task - samples->jobs[samples->tasks[task].job].first_task),
                          "value", (json_int_t)rkre_fit_target(fit)[row], "predicted",
                          (json_int_t)fit->predicted[row], "held_back",
                          rkre_rows_has(frame->held_back, row))) < 0;
    }
    return built(&b);
}

json_t *rkre_learned_json(const rkre_learner *learner, const rkre_learned *learned)
{
    const rkre_field *field = learned->field;
    builder b = {json_object(), false};
    put(&b, "register", json_sprintf("0x%04x", field->offset));
    put(&b, "field", json_string(field->name));
    put(&b, "formula", learned->formula ? json_string(learned->formula) : json_null());
    put(&b, "name", json_string(field->full_name));
    put(&b, "bits", json_sprintf("%u:%u", field->low + field->width - 1, field->low));
    put(&b, "varies", json_boolean(learned->fit->state != RKRE_FIT_CONSTANT));
    if (learned->proposed)
        put(&b, "inferred", json_true());
    if (learned->buffer)
        put(&b, "buffer", json_string(learned->buffer));
    put_evidence(&b, rkre_learner_frame(learner), learned);
    if (learned->fit->outliers.bits)
        put(&b, "outliers", outlier_list(rkre_learner_frame(learner), learned->fit));
    return built(&b);
}

static const char *confidence(const rkre_learned *learned)
{
    const rkre_fit *fit = learned->fit;
    if (fit->state == RKRE_FIT_CONSTANT)
        return rkre_rows_count(fit->rows) >= 5 * ENOUGH_HELD_BACK ? "high" : "medium";
    if (!fit->held_back || !learned->formula || learned->is_curve_fit)
        return "low";
    if (learned->is_general)
        return "medium";
    return fit->held_right == fit->held_back && fit->held_back >= ENOUGH_HELD_BACK ? "high"
                                                                                   : "medium";
}

static bool is_operand(const char *buffer)
{
    for (int operand = 0; operand < RKRE_OPERANDS; operand++)
        if (strcmp(buffer, rkre_operand_id_name(operand)) == 0)
            return true;
    return false;
}

static json_t *formula_entry(const rkre_frame *frame, const rkre_learned *learned)
{
    builder b = {json_object(), false};
    put(&b, "field", json_string(learned->field->full_name));
    put(&b, "formula", learned->formula ? json_string(learned->formula) : json_null());
    if (learned->buffer)
        put(&b, "buffer", json_string(learned->buffer));
    put(&b, "at", rkre_field_place(learned->field));
    put(&b, "origin", json_string("learned"));
    put(&b, "source", json_string(frame->samples->source));
    put(&b, "oracle", json_string(rkre_oracle_name(rkre_samples_oracle(frame->samples))));
    put(&b, "confidence", json_string(confidence(learned)));
    put_evidence(&b, frame, learned);
    return built(&b);
}

/* A field with no entry is 0. An offset into a buffer with no role is of no use to synth. */
static bool needs_entry(const rkre_learned *learned)
{
    if (learned->buffer)
        return is_operand(learned->buffer);
    return !learned->formula || strcmp(learned->formula, "0") != 0;
}

/* A layer has labels that a request lacks, such as its toolkit. Synthesis cannot use a formula that
 * depends on them. There, and where none was found, it takes the written one. */
static bool suits_requests(const rkre_frame *frame, const rkre_learned *learned)
{
    for (size_t v = 0; v < frame->own_count; v++)
        if ((learned->variables & ~frame->named) >> v & 1 &&
            !rkre_signature_has(frame->signature, frame->table.variables[v].name))
            return false;
    return learned->formula;
}

static json_t *formula_file(const rkre_learner *learner)
{
    const rkre_frame *frame = rkre_learner_frame(learner);
    const rkre_samples *samples = frame->samples;
    uint64_t labels = 0;
    for (size_t v = 0; v < frame->own_count; v++)
        labels |= (uint64_t)(frame->table.variables[v].kind == RKRE_VARIABLE_LABEL) << v;
    builder b = {json_pack("{si sO sI so s[] si s[]}", "format", RKRE_DICT_VERSION, "soc",
                           json_object_get(rkre_learner_registers(learner), "soc"), "captures",
                           (json_int_t)samples->capture_count, "range",
                           ranges(&frame->table, labels), "order", "enable_mask",
                           (int)samples->enable_mask, "fields"),
                 false};
    for (size_t i = 0; i < samples->order_count; i++)
        b.failed |= json_array_append_new(json_object_get(b.object, "order"),
                                          json_sprintf("0x%04x", samples->order[i])) < 0;
    /* Toolkits differ in what a body writes. */
    const rkre_formulas *known = rkre_learner_formulas(learner);
    if (samples->network_count && known) {
        json_object_del(b.object, "order");
        json_object_del(b.object, "enable_mask");
    }
    size_t count;
    const rkre_learned *fields = rkre_learner_fields(learner, &count);
    for (size_t i = 0; i < count; i++)
        if (known && fields[i].is_general && json_object_get(known->written, "values"))
            put(&b, "values", json_deep_copy(json_object_get(known->written, "values")));
    for (size_t i = 0; i < count; i++)
        if (needs_entry(&fields[i]) &&
            (!samples->network_count || suits_requests(frame, &fields[i])))
            b.failed |= json_array_append_new(json_object_get(b.object, "fields"),
                                              formula_entry(frame, &fields[i])) < 0;
    return built(&b);
}

int rkre_proposal_write(const rkre_learner *learner, const char *folder, rkre_error *err)
{
    const json_t *registers = rkre_learner_registers(learner);
    const char *soc = rkre_json_string(registers, "soc");
    json_t *formulas = formula_file(learner);
    const rkre_signature *signature = rkre_learner_frame(learner)->signature;
    bool is_operators = signature && rkre_signature_owns(signature, formulas);
    rkre_text paths[3] = {0};
    rkre_text_printf(&paths[0], "%s/%s", folder, rkre_soc_by_name(soc, NULL)->name);
    rkre_text_printf(&paths[1], "%s/registers.json", rkre_text_string(&paths[0]));
    rkre_text_printf(&paths[2], "%s/%s.json", rkre_text_string(&paths[0]),
                     is_operators ? signature->name : RKRE_CUSTOM_FORMULAS);
    int status = -1;
    if (!formulas || paths[0].failed || paths[1].failed || paths[2].failed)
        rkre_error_set(err, "out of memory");
    else if (rkre_file_make_folder(paths[0].bytes, err) == 0 &&
             rkre_dict_save(registers, paths[1].bytes, err) == 0)
        status = rkre_dict_save(formulas, paths[2].bytes, err);
    for (size_t i = 0; i < RKRE_COUNT(paths); i++)
        rkre_text_free(&paths[i]);
    json_decref(formulas);
    return status;
}
