#include "synth/print.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "core/output.h"
#include "core/word.h"

enum {
    MAX_RUNS_SHOWN = 16,
    LINE_WIDTH = 100,
};

void rkre_synth_title(const rkre_synth *synth, rkre_text *text)
{
    const rkre_request *request = &synth->plan.request;
    rkre_text_printf(text, "%s ", rkre_dtype_name(request->in));
    request->op->words->title(&synth->plan, text);
    rkre_text_printf(text, ", %s", request->soc->title);
}

/* Without a margin, in JSON. */
static void list_operands(const rkre_plan *plan, const char *margin, rkre_text *text)
{
    for (int operand = 0; operand < RKRE_OPERANDS; operand++) {
        if (!plan->bytes[operand])
            continue;
        rkre_text array = {0}, index = {0};
        plan->request.op->words->buffer(plan, operand, &array, &index);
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
                      keys[4], tile->size[1], keys[5], tile->size[2]);
    }
}

static bool are_alike(const rkre_plan *plan, const rkre_tile *a, const rkre_tile *b)
{
    return a->core == b->core && (plan->slices == 1 || a->origin[0] == b->origin[0]) &&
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
        plan->request.op->words->tile(plan, tile, last > first, text);
        rkre_text_puts(text, "\n");
        first = last + 1;
    }
    if (first < plan->tile_count)
        rkre_text_printf(text, "  and %zu more, which --json lists\n", plan->tile_count - first);
}

static void list_variables(const rkre_emitter *emitter, size_t task, rkre_text *text)
{
    rkre_text_printf(text, "Task %zu\n ", task);
    size_t line_start = text->length;
    const char *name;
    int64_t value;
    for (size_t i = 0; (name = rkre_emitter_variable(emitter, i, &value)); i++) {
        if (text->length - line_start > LINE_WIDTH - 24) {
            rkre_text_puts(text, "\n ");
            line_start = text->length;
        }
        rkre_text_printf(text, " %s=%" PRId64, name, value);
    }
    rkre_text_puts(text, "\n");
}

static void list_variables_json(const rkre_emitter *emitter, size_t task, rkre_text *text)
{
    rkre_begin_object(text, NULL);
    rkre_put(text, "kind", "variables", "of_task", task);
    const char *name;
    int64_t value;
    for (size_t i = 0; (name = rkre_emitter_variable(emitter, i, &value)); i++)
        rkre_put(text, name, value);
    rkre_end_line(text);
}

static void print_field(const rkre_formula_entry *entry, int64_t value, rkre_text *text)
{
    rkre_text_printf(text, "  0x%04x ", entry->field->offset);
    rkre_text_safe(text, entry->field->full_name);
    rkre_text_printf(text, " = %s%s%" PRId64, rkre_operand_id_name(entry->operand),
                     entry->operand == RKRE_NO_OPERAND ? "" : " + ", value);
    rkre_text_printf(text, "  (%s: ", entry->learned ? "learned" : "written");
    rkre_text_safe(text, entry->text);
    if (entry->when) {
        rkre_text_puts(text, "; when ");
        rkre_text_safe(text, entry->when_text);
    }
    rkre_text_puts(text, ")\n");
}

static void print_field_json(const rkre_formula_entry *entry, int64_t value, rkre_text *text)
{
    rkre_put_line(text, "kind", "field", "register", rkre_hex(entry->field->offset, 4), "field",
                  entry->name, "value", value, "origin", entry->learned ? "learned" : "written",
                  "formula", entry->text, "buffer",
                  RKRE_IF(entry->operand != RKRE_NO_OPERAND, rkre_operand_id_name(entry->operand)),
                  "when", RKRE_IF(entry->when, entry->when_text));
}

static bool is_written(const rkre_formulas *formulas, uint16_t offset)
{
    for (size_t i = 0; i < formulas->order_count; i++)
        if (formulas->order[i] == offset)
            return true;
    return false;
}

static void list_fields(const rkre_synth *synth, bool json, rkre_text *text)
{
    size_t count;
    const rkre_field *fields = rkre_dict_fields(synth->dict, &count);
    for (size_t i = 0; i < count; i++) {
        if (!is_written(synth->formulas, fields[i].offset))
            continue;
        int64_t value;
        const rkre_formula_entry *entry = rkre_emitter_source(synth->emitter, &fields[i], &value);
        if (entry && json)
            print_field_json(entry, value, text);
        else if (entry)
            print_field(entry, value, text);
    }
    if (!json)
        rkre_text_puts(text, "  Every other field is 0.\n");
}

int rkre_synth_explain(const rkre_synth *synth, size_t task, bool json, rkre_text *text,
                       rkre_error *err)
{
    if (rkre_emitter_visit(synth->emitter, &synth->plan, task, err) < 0)
        return -1;
    if (json) {
        list_operands(&synth->plan, NULL, text);
        list_tiles_json(&synth->plan, text);
        list_variables_json(synth->emitter, task, text);
    } else {
        rkre_text_puts(text, "Buffers\n");
        list_operands(&synth->plan, "  ", text);
        rkre_text_puts(text, "Plan\n");
        list_tiles(&synth->plan, text);
        list_variables(synth->emitter, task, text);
    }
    list_fields(synth, json, text);
    return 0;
}

typedef struct macro_name {
    char letters[32];
} macro_name;

static macro_name upper_case(const char *name)
{
    macro_name macro = {""};
    for (size_t i = 0; name[i] && i + 1 < sizeof macro.letters; i++)
        macro.letters[i] = (char)toupper((unsigned char)name[i]);
    return macro;
}

static void define_operand(const rkre_synth *synth, const char *op, rkre_operand_id operand,
                           rkre_text *text)
{
    const rkre_formulas *formulas = synth->formulas;
    macro_name own = upper_case(rkre_operand_id_name(operand));
    const char *name = own.letters;
    rkre_text_printf(text, "#define %s_%s_ADDRESS 0x%08xu\n#define %s_%s_BYTES %" PRIu64 "u\n", op,
                     name, synth->addresses.operands[operand], op, name,
                     synth->plan.bytes[operand]);
    for (size_t word = formulas->order_count; word-- > 0;) {
        const rkre_register *reg = rkre_dict_at(synth->dict, formulas->order[word]);
        const rkre_formula_entry *entry =
            reg && reg->address ? rkre_formulas_entry(formulas, reg->address) : NULL;
        if (entry && entry->operand == operand) {
            rkre_text_printf(text, "#define %s_%s_WORD %zu\n", op, name, word);
            return;
        }
    }
}

static void define_tasks(const rkre_synth *synth, const char *op, rkre_text *text)
{
    rkre_text_printf(text,
                     "#define %s_REGCMD_ADDRESS 0x%08xu\n#define %s_TASKS %zu\n"
                     "#define %s_BODY_WORDS %zu\n#define %s_ENABLE_MASK 0x%x\n"
                     "#define %s_INT_MASK 0x%x\n#define %s_CORE_TASKS {",
                     op, synth->addresses.regcmd, op, synth->plan.tile_count, op,
                     synth->formulas->order_count, op, synth->formulas->enable_mask, op,
                     rkre_int_mask_of(synth->formulas->enable_mask), op);
    for (uint32_t core = 0; core < synth->plan.cores; core++) {
        size_t first, count = rkre_plan_core_tasks(&synth->plan, core, &first);
        rkre_text_printf(text, "%s%zu", core ? ", " : "", count);
    }
    rkre_text_puts(text, "}\n");
}

static void print_task_words(const rkre_synth *synth, const uint64_t *words, rkre_text *text)
{
    rkre_text_puts(text, "    {\n");
    for (size_t i = 0; i < synth->formulas->order_count + RKRE_TRAILER_WORDS; i++) {
        const rkre_register *reg = rkre_dict_at(synth->dict, rkre_word_offset(words[i]));
        bool named = reg && rkre_word_target(words[i]) == rkre_offset_target(reg->offset);
        rkre_text_puts(text, "        0x");
        rkre_text_hex(text, words[i], 16);
        rkre_text_printf(text, named ? ", /* %s */\n" : ",\n", named ? reg->name : "");
    }
    rkre_text_puts(text, "    },\n");
}

void rkre_synth_c_array(const rkre_synth *synth, rkre_text *text)
{
    const char *name = synth->plan.request.op->name;
    macro_name own = upper_case(name);
    const char *op = own.letters;
    rkre_text_puts(text, "/* Made by rkre synth: ");
    rkre_synth_title(synth, text);
    rkre_text_puts(text, ".\n *\n");
    list_operands(&synth->plan, " * ", text);
    rkre_text_printf(text,
                     " *\n"
                     " * To move an operand, add (new address - %s_x_ADDRESS) << 16 to word\n"
                     " * %s_x_WORD of every task. To move the program, do the same to word\n"
                     " * %s_BODY_WORDS, the link, of every task where that is not 0. */\n"
                     "#include <stdint.h>\n\n",
                     op, op, op);
    define_tasks(synth, op, text);
    for (int operand = 0; operand < RKRE_OPERANDS; operand++)
        if (synth->plan.bytes[operand])
            define_operand(synth, op, operand, text);
    rkre_text_printf(text, "\nstatic const uint64_t %s_regcmd[%s_TASKS][%zu] = {\n", name, op,
                     synth->stride);
    for (size_t task = 0; task < synth->plan.tile_count; task++)
        print_task_words(synth, synth->words + task * synth->stride, text);
    rkre_text_puts(text, "};\n");
}
