#include "synth/gemm/print.h"

#include <ctype.h>
#include <inttypes.h>

#include "core/word.h"

enum {
    MAX_RUNS_SHOWN = 16,
    LINE_WIDTH = 100,
};

static const char *layout_words(const rkre_gemm *gemm)
{
    if (gemm->ac_native)
        return gemm->b_native ? "native" : "native A and C";
    return gemm->b_native ? "native B" : "row-major";
}

void rkre_synth_title(const rkre_synth *synth, rkre_text *text)
{
    const rkre_gemm *gemm = &synth->plan.layout.gemm;
    rkre_text_printf(text, "%s GEMM %ux%ux%u", rkre_dtype_name(gemm->in), gemm->m, gemm->k,
                     gemm->n);
    if (gemm->out != rkre_gemm_sum_type(gemm->in))
        rkre_text_printf(text, " to %s", rkre_dtype_name(gemm->out));
    rkre_text_printf(text, ", %s, %s", layout_words(gemm), gemm->soc->title);
}

static void describe_operand(const rkre_layout *layout, rkre_gemm_operand operand, rkre_text *text)
{
    const rkre_gemm *gemm = &layout->gemm;
    rkre_dtype type = operand == RKRE_GEMM_C ? layout->written : gemm->in;
    uint32_t width = operand == RKRE_GEMM_C ? layout->n : layout->k;
    uint32_t atom = operand == RKRE_GEMM_C ? RKRE_C_ATOM_BYTES : gemm->soc->atom_bytes;
    uint32_t lanes = atom * 8 / rkre_dtype_bits(type);
    rkre_text_puts(text, rkre_dtype_name(type));
    if (layout->slices > 1)
        rkre_text_printf(text, "[%u]", layout->slices);
    if (operand == RKRE_GEMM_B)
        rkre_text_printf(text, "[%u][%u][%u][%u]", layout->n / layout->group,
                         layout->k / layout->channel_group, layout->group, layout->channel_group);
    else if (gemm->ac_native)
        rkre_text_printf(text, "[%u][%u][%u]", width / lanes, layout->rows, lanes);
    else
        rkre_text_printf(text, "[%u][%u]", layout->rows, width);
}

static const char *index_words(const rkre_layout *layout, rkre_gemm_operand operand)
{
    if (operand == RKRE_GEMM_B)
        return "[n / G][k / Kg][n % G][k % Kg]";
    if (layout->gemm.ac_native)
        return operand == RKRE_GEMM_A ? "[k / C2][m][k % C2]" : "[n / C2][m][n % C2]";
    return operand == RKRE_GEMM_A ? "[m][k]" : "[m][n]";
}

static void list_operands(const rkre_synth *synth, const char *margin, bool json, rkre_text *text)
{
    const rkre_layout *layout = &synth->plan.layout;
    for (int operand = 0; operand < RKRE_GEMM_OPERANDS; operand++) {
        const char *name = rkre_gemm_operand_name(operand);
        if (json)
            rkre_text_printf(text, "{\"kind\":\"layout\",\"buffer\":\"%s\",\"array\":\"", name);
        else
            rkre_text_printf(text, "%s%s: ", margin, name);
        describe_operand(layout, operand, text);
        rkre_text_printf(text,
                         json ? "\",\"index\":\"%s%s\",\"bytes\":%" PRIu64 "}\n"
                              : " as %s%s, %" PRIu64 " bytes\n",
                         layout->slices > 1 ? "[slice]" : "", index_words(layout, operand),
                         rkre_layout_size(layout, operand));
    }
}

static void list_tiles_json(const rkre_plan *plan, rkre_text *text)
{
    for (const rkre_part *part = plan->parts; part < plan->parts + plan->part_count; part++) {
        for (size_t i = part->first_task; i < part->first_task + part->task_count; i++) {
            const rkre_tile *tile = &plan->tiles[i];
            rkre_text_printf(text,
                             "{\"kind\":\"tile\",\"task\":%zu,\"core\":%u,\"slice\":%u,\"m0\":%u,"
                             "\"n0\":%u,\"tile_m\":%u,\"tile_lines\":%u,\"tile_n\":%u}\n",
                             i, part->core, part->slice, part->first_row + tile->m0,
                             part->first_column + tile->n0, tile->m, tile->lines, tile->n);
        }
    }
}

static bool same_size(const rkre_tile *a, const rkre_tile *b)
{
    return a->m == b->m && a->n == b->n && a->lines == b->lines;
}

static void print_run(const rkre_plan *plan, const rkre_part *part, size_t first, size_t last,
                      rkre_text *text)
{
    const rkre_tile *tile = &plan->tiles[first];
    rkre_text_printf(text, "  task %zu", first);
    if (last > first)
        rkre_text_printf(text, " to %zu", last);
    if (plan->cores > 1)
        rkre_text_printf(text, ", core %u", part->core);
    if (plan->layout.slices > 1)
        rkre_text_printf(text, ", slice %u", part->slice);
    rkre_text_puts(text, ": ");
    if (tile->lines > 1)
        rkre_text_printf(text, "%u lines of ", tile->lines);
    rkre_text_printf(text, "%u x %u of C%s, from [%u, %u]\n", tile->m, tile->n,
                     last > first ? " each" : "", part->first_row + tile->m0,
                     part->first_column + tile->n0);
}

/* Neighbouring tiles of one size make one line. */
static void list_tiles(const rkre_plan *plan, rkre_text *text)
{
    const rkre_part *part = plan->parts;
    size_t first = 0;
    for (unsigned shown = 0; first < plan->tile_count && shown < MAX_RUNS_SHOWN; shown++) {
        part += first == part->first_task + part->task_count;
        size_t last = first, end = part->first_task + part->task_count;
        while (last + 1 < end && same_size(&plan->tiles[first], &plan->tiles[last + 1]))
            last++;
        print_run(plan, part, first, last, text);
        first = last + 1;
    }
    if (first < plan->tile_count)
        rkre_text_printf(text, "  and %zu more, which --json lists\n", plan->tile_count - first);
}

static void list_variables(const rkre_emitter *emitter, size_t task, bool json, rkre_text *text)
{
    rkre_text_printf(text, json ? "{\"kind\":\"variables\",\"of_task\":%zu" : "Task %zu\n ", task);
    size_t line_start = text->length;
    const char *name;
    int64_t value;
    for (size_t i = 0; (name = rkre_emitter_variable(emitter, i, &value)); i++) {
        if (!json && text->length - line_start > LINE_WIDTH - 24) {
            rkre_text_puts(text, "\n ");
            line_start = text->length;
        }
        rkre_text_printf(text, json ? ",\"%s\":%" PRId64 : " %s=%" PRId64, name, value);
    }
    rkre_text_puts(text, json ? "}\n" : "\n");
}

static void print_field(const rkre_gemm_entry *entry, int64_t value, rkre_text *text)
{
    rkre_text_printf(text, "  0x%04x ", entry->field->offset);
    rkre_text_safe(text, entry->field->full_name);
    rkre_text_printf(text, " = %s%s%" PRId64, rkre_gemm_operand_name(entry->operand),
                     entry->operand == RKRE_GEMM_NO_OPERAND ? "" : " + ", value);
    rkre_text_printf(text, "  (%s: ", entry->learned ? "learned" : "written");
    rkre_text_safe(text, entry->text);
    if (entry->when) {
        rkre_text_puts(text, "; when ");
        rkre_text_safe(text, entry->when_text);
    }
    rkre_text_puts(text, ")\n");
}

static void print_field_json(const rkre_gemm_entry *entry, int64_t value, rkre_text *text)
{
    rkre_text_printf(
        text, "{\"kind\":\"field\",\"register\":\"0x%04x\",\"field\":", entry->field->offset);
    rkre_text_json(text, entry->field->full_name);
    rkre_text_printf(text, ",\"value\":%" PRId64 ",\"origin\":\"%s\",\"formula\":", value,
                     entry->learned ? "learned" : "written");
    rkre_text_json(text, entry->text);
    if (entry->operand != RKRE_GEMM_NO_OPERAND)
        rkre_text_printf(text, ",\"buffer\":\"%s\"", rkre_gemm_operand_name(entry->operand));
    if (entry->when) {
        rkre_text_puts(text, ",\"when\":");
        rkre_text_json(text, entry->when_text);
    }
    rkre_text_puts(text, "}\n");
}

static bool is_written(const rkre_gemm_dict *formulas, uint16_t offset)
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
        const rkre_gemm_entry *entry = rkre_emitter_source(synth->emitter, &fields[i], &value);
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
        list_operands(synth, "", true, text);
        list_tiles_json(&synth->plan, text);
    } else {
        rkre_text_puts(text, "Buffers\n");
        list_operands(synth, "  ", false, text);
        rkre_text_puts(text, "Plan\n");
        list_tiles(&synth->plan, text);
    }
    list_variables(synth->emitter, task, json, text);
    list_fields(synth, json, text);
    return 0;
}

static void define_operand(const rkre_synth *synth, rkre_gemm_operand operand, rkre_text *text)
{
    const rkre_gemm_dict *formulas = synth->formulas;
    int name = toupper((unsigned char)*rkre_gemm_operand_name(operand));
    rkre_text_printf(text, "#define GEMM_%c_ADDRESS 0x%08xu\n#define GEMM_%c_BYTES %" PRIu64 "u\n",
                     name, synth->addresses.operands[operand], name,
                     rkre_layout_size(&synth->plan.layout, operand));
    for (size_t word = formulas->order_count; word-- > 0;) {
        const rkre_register *reg = rkre_dict_at(synth->dict, formulas->order[word]);
        const rkre_gemm_entry *entry =
            reg && reg->address ? rkre_gemm_dict_entry(formulas, reg->address) : NULL;
        if (entry && entry->operand == operand) {
            rkre_text_printf(text, "#define GEMM_%c_WORD %zu\n", name, word);
            return;
        }
    }
}

static void define_tasks(const rkre_synth *synth, rkre_text *text)
{
    rkre_text_printf(text,
                     "#define GEMM_REGCMD_ADDRESS 0x%08xu\n#define GEMM_TASKS %zu\n"
                     "#define GEMM_BODY_WORDS %zu\n#define GEMM_ENABLE_MASK 0x%x\n"
                     "#define GEMM_INT_MASK 0x%x\n#define GEMM_CORE_TASKS {",
                     synth->addresses.regcmd, synth->plan.tile_count, synth->formulas->order_count,
                     synth->formulas->enable_mask, RKRE_INT_DPU);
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
    rkre_text_puts(text, "/* Made by rkre synth: ");
    rkre_synth_title(synth, text);
    rkre_text_puts(text, ".\n *\n");
    list_operands(synth, " * ", false, text);
    rkre_text_puts(text, " *\n"
                         " * To move an operand, add (new address - GEMM_x_ADDRESS) << 16 to word\n"
                         " * GEMM_x_WORD of every task. To move the program, do the same to word\n"
                         " * GEMM_BODY_WORDS, the link, of every task where that is not 0. */\n"
                         "#include <stdint.h>\n\n");
    define_tasks(synth, text);
    for (int operand = 0; operand < RKRE_GEMM_OPERANDS; operand++)
        define_operand(synth, operand, text);
    rkre_text_printf(text, "\nstatic const uint64_t gemm_regcmd[GEMM_TASKS][%zu] = {\n",
                     synth->stride);
    for (size_t task = 0; task < synth->plan.tile_count; task++)
        print_task_words(synth, synth->words + task * synth->stride, text);
    rkre_text_puts(text, "};\n");
}
