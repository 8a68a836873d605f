#include "synth/print.h"

#include <inttypes.h>
#include <string.h>

#include "core/output.h"
#include "synth/dpu/dpu.h"

enum {
    MAX_RUNS_SHOWN = 16,
    LINE_WIDTH = 100,
};

static void put_stages(const rkre_fused *fused, rkre_text *text)
{
    const rkre_activation *activation = &fused->activation;
    double low, high;
    rkre_text_printf(text, "%s%s%s", fused->bias ? ", bias" : "", fused->scales ? ", scales" : "",
                     fused->residual ? ", residual" : "");
    if (!activation->function)
        return;
    rkre_text_printf(text, ", %s", activation->function->name);
    if (rkre_activation_range(activation, &low, &high))
        rkre_text_printf(text, " from %g to %g", low, high);
}

void rkre_synth_title(const rkre_synth *synth, rkre_text *text)
{
    const rkre_request *request = &synth->plan.request;
    rkre_text_printf(text, "%s ", rkre_dtype_name(request->in));
    request->op->words->title(&synth->plan, text);
    put_stages(&request->fused, text);
    rkre_text_printf(text, ", %s", request->soc->title);
}

void rkre_synth_list_buffers(const rkre_plan *plan, const char *margin, rkre_text *text)
{
    for (int operand = 0; operand < RKRE_OPERANDS; operand++) {
        if (!plan->bytes[operand])
            continue;
        rkre_text array = {0}, index = {0};
        if (operand <= RKRE_OPERAND_C)
            plan->request.op->words->buffer(plan, operand, &array, &index);
        else
            rkre_dpu_buffer_words(plan, operand, &array, &index);
        if (margin)
            rkre_text_printf(text, "%s%s: %s as %s, %" PRIu64 " bytes\n", margin,
                             rkre_operand_id_name(operand), rkre_text_string(&array),
                             rkre_text_string(&index), plan->bytes[operand]);
        else
            rkre_put_line(text, "kind", "layout", "buffer", rkre_operand_id_name(operand), "array",
                          &array, "index", &index, "bytes", plan->bytes[operand]);
        rkre_text_free(&array);
        rkre_text_free(&index);
    }
}

static void list_tiles_json(const rkre_plan *plan, rkre_text *text)
{
    const char *const *keys = plan->request.op->words->tile_keys;
    for (size_t i = 0; i < plan->tile_count; i++) {
        const rkre_tile *tile = &plan->tiles[i];
        rkre_put_line(text, "kind", "tile", "task", i, "core", tile->core, keys[0], tile->origin[0],
                      keys[1], tile->origin[1], keys[2], tile->origin[2], keys[3], tile->size[0],
                      keys[4], tile->size[1], keys[5], tile->size[2], "purpose",
                      RKRE_IF(plan->forms[tile->form].purpose, plan->forms[tile->form].purpose));
    }
}

static bool are_alike(const rkre_plan *plan, const rkre_tile *a, const rkre_tile *b)
{
    return a->core == b->core && a->form == b->form &&
           (plan->slices == 1 || a->origin[0] == b->origin[0]) &&
           memcmp(a->size, b->size, sizeof a->size) == 0;
}

/* Neighbouring tiles of one size make one line. */
static void list_tiles(const rkre_plan *plan, rkre_text *text)
{
    size_t first = 0;
    for (unsigned shown = 0; first < plan->tile_count && shown < MAX_RUNS_SHOWN; shown++) {
        const rkre_tile *tile = &plan->tiles[first];
        size_t last = first;
        while (last + 1 < plan->tile_count && are_alike(plan, tile, &plan->tiles[last + 1]))
            last++;
        rkre_text_printf(text, last > first ? "  task %zu to %zu" : "  task %zu", first, last);
        if (plan->cores > 1)
            rkre_text_printf(text, ", core %u", tile->core);
        const rkre_form *form = &plan->forms[tile->form];
        if (form->purpose)
            rkre_text_printf(text, " %s", form->purpose);
        if (!form->loads_tables)
            plan->request.op->words->tile(plan, tile, last > first, text);
        rkre_text_puts(text, "\n");
        first = last + 1;
    }
    if (first < plan->tile_count)
        rkre_text_printf(text, "  and %zu more, which --json lists\n", plan->tile_count - first);
}

static void list_variables(const rkre_template *body, rkre_text *text)
{
    rkre_text_puts(text, " ");
    size_t line_start = text->length;
    const char *name;
    int64_t value;
    for (size_t i = 0; (name = rkre_template_variable(body, i, &value)); i++) {
        if (text->length - line_start > LINE_WIDTH - 24) {
            rkre_text_puts(text, "\n ");
            line_start = text->length;
        }
        rkre_text_puts(text, " ");
        rkre_text_safe(text, name);
        rkre_text_printf(text, "=%" PRId64, value);
    }
    rkre_text_puts(text, "\n");
}

static void list_variables_json(const rkre_template *body, size_t task, rkre_text *text)
{
    rkre_begin_object(text, NULL);
    rkre_put(text, "kind", "variables", "of_task", task);
    const char *name;
    int64_t value;
    for (size_t i = 0; (name = rkre_template_variable(body, i, &value)); i++)
        rkre_put(text, name, value);
    rkre_end_line(text);
}

static void print_field(const rkre_formula_entry *entry, rkre_operand_id buffer, int64_t value,
                        rkre_text *text)
{
    rkre_text_printf(text, "  0x%04x ", entry->field->offset);
    rkre_text_safe(text, entry->field->full_name);
    rkre_text_printf(text, " = %s%s%" PRId64, rkre_operand_id_name(buffer),
                     buffer == RKRE_NO_OPERAND ? "" : " + ", value);
    rkre_text_printf(text, "  (%s: ", entry->learned ? "learned" : "written");
    rkre_text_safe(text, entry->text);
    if (entry->when) {
        rkre_text_puts(text, "; when ");
        rkre_text_safe(text, entry->when_text);
    }
    rkre_text_puts(text, ")\n");
}

static void print_field_json(const rkre_formula_entry *entry, rkre_operand_id buffer, int64_t value,
                             rkre_text *text)
{
    rkre_put_line(text, "kind", "field", "register", rkre_hex(entry->field->offset, 4), "field",
                  entry->name, "value", value, "origin", entry->learned ? "learned" : "written",
                  "formula", entry->text, "buffer",
                  RKRE_IF(buffer != RKRE_NO_OPERAND, rkre_operand_id_name(buffer)), "when",
                  RKRE_IF(entry->when, entry->when_text));
}

/* `form` is given for the DPU's formulas, which call buffers by other names. */
static void explain_body(const rkre_template *body, const rkre_form *form, size_t task, bool json,
                         rkre_text *text)
{
    size_t count;
    const rkre_field *fields = rkre_dict_fields(rkre_template_formulas(body)->dict, &count);
    if (json)
        list_variables_json(body, task, text);
    else
        list_variables(body, text);
    for (size_t i = 0; i < count; i++) {
        int64_t value;
        const rkre_formula_entry *entry = rkre_template_source(body, &fields[i], &value);
        if (!entry)
            continue;
        rkre_operand_id buffer = entry->operand;
        if (form && buffer != RKRE_NO_OPERAND)
            buffer = form->buffers[buffer];
        (json ? print_field_json : print_field)(entry, buffer, value, text);
    }
}

int rkre_synth_explain(const rkre_synth *synth, size_t task, bool json, rkre_text *text,
                       rkre_error *err)
{
    const rkre_plan *plan = &synth->plan;
    if (task >= plan->tile_count)
        return rkre_fail(err, "no task %zu: the last is %zu", task, plan->tile_count - 1);
    const rkre_tile *tile = &plan->tiles[task];
    const rkre_task_shape *shape = rkre_emitter_shape(synth->emitter, tile);
    if (rkre_emitter_visit(synth->emitter, tile, err) < 0)
        return -1;
    if (json) {
        rkre_synth_list_buffers(plan, NULL, text);
        list_tiles_json(plan, text);
    } else {
        rkre_text_puts(text, "Buffers\n");
        rkre_synth_list_buffers(plan, "  ", text);
        rkre_text_puts(text, "Plan\n");
        list_tiles(plan, text);
        rkre_text_printf(text, "Task %zu\n", task);
    }
    if (shape->head)
        explain_body(shape->head, NULL, task, json, text);
    if (shape->head && shape->dpu && !json)
        rkre_text_puts(text, "Its stages\n");
    if (shape->dpu)
        explain_body(shape->dpu, &plan->forms[tile->form], task, json, text);
    if (!json)
        rkre_text_puts(text, plan->forms[tile->form].loads_tables
                                 ? "  Every other field is 0, and the tables follow.\n"
                                 : "  Every other field is 0.\n");
    return 0;
}
