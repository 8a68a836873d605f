/* The ISA reference as Markdown: its chapters, and the tables that cut across registers. */
#include <inttypes.h>
#include <string.h>

#include "core/assets.h"
#include "core/json.h"
#include "core/output.h"
#include "core/word.h"
#include "dict/doc/writer.h"
#include "dict/spell.h"

static bool starts_block(const rkre_doc_writer *w, const rkre_register *reg)
{
    return reg == w->registers || strcmp(reg->block, reg[-1].block) != 0;
}

static void put_block_table(const rkre_doc_writer *w)
{
    static const char *const jobs[RKRE_BLOCK_COUNT] = {
        [RKRE_BLOCK_PC] = "fetches the words",
        [RKRE_BLOCK_CNA] = "loads features and weights into the convolution buffer",
        [RKRE_BLOCK_MAC] = "takes part in a convolution",
        [RKRE_BLOCK_CORE] = "multiplies and accumulates",
        [RKRE_BLOCK_DPU] = "adds biases, applies activations, and writes the result",
        [RKRE_BLOCK_DPU_RDMA] = "reads the DPU's operands from memory",
        [RKRE_BLOCK_PPU] = "pools",
        [RKRE_BLOCK_PPU_RDMA] = "reads the PPU's input from memory",
    };
    rkre_text_puts(w->out,
                   "| Block | Offsets | Target | Enable bit | Job |\n|---|---|---|---|---|");
    for (const rkre_register *reg = w->registers; reg < w->registers + w->register_count; reg++) {
        unsigned block = reg->offset >> 12;
        if (!starts_block(w, reg) || block >= RKRE_BLOCK_COUNT)
            continue;
        rkre_text_puts(w->out, "\n| ");
        rkre_doc_put_text(w, reg->block);
        rkre_text_printf(w->out, " | `0x%x000` | `0x%04x` | ", block,
                         rkre_offset_target(reg->offset));
        if (block != RKRE_BLOCK_PC)
            rkre_text_printf(w->out, "`0x%02x`", rkre_block_enable((rkre_block)block));
        rkre_text_printf(w->out, " | %s |", jobs[block]);
    }
}

static bool is_named(const char *placeholder, const char *name)
{
    return strncmp(placeholder, name, strlen(name)) == 0;
}

/* What a chapter's {{name}} stands for. */
static void put_placeholder(const rkre_doc_writer *w, const char *name)
{
    const rkre_soc *soc = rkre_dict_soc(w->doc->dict);
    rkre_text *out = w->out;
    if (is_named(name, "title"))
        rkre_text_puts(out, soc->title);
    else if (is_named(name, "atom"))
        rkre_text_int(out, soc->atom_bytes);
    else if (is_named(name, "tasks"))
        rkre_text_int(out, soc->max_tasks_per_kick);
    else if (is_named(name, "cores"))
        rkre_text_printf(out, "%" PRIu32 " core%s", soc->cores, rkre_plural(soc->cores));
    else if (is_named(name, "cbuf"))
        rkre_text_printf(out, "%" PRIu32 " banks of %" PRIu32 " KiB", soc->cbuf_banks,
                         soc->cbuf_bank_bytes / 1024);
    else if (is_named(name, "amount"))
        rkre_text_printf(out, soc->amount_scale > 1 ? "(n + 3) / %" PRIu32 : "n + 3",
                         soc->amount_scale);
    else if (is_named(name, "fetched"))
        rkre_text_printf(out, soc->amount_scale > 1 ? "(amount + 1) * %" PRIu32 : "amount + 1",
                         soc->amount_scale);
    else if (is_named(name, "blocks"))
        put_block_table(w);
}

static void put_chapters(const rkre_doc_writer *w, const char *path)
{
    const char *rest = rkre_asset(path, NULL), *open;
    if (!rest)
        return;
    while ((open = strstr(rest, "{{"))) {
        rkre_text_add(w->out, rest, (size_t)(open - rest));
        put_placeholder(w, open + 2);
        rest = strchr(open, '}') + 2;
    }
    rkre_text_puts(w->out, rest);
}

static void put_formula_chapter(const rkre_doc_writer *w)
{
    rkre_text_puts(
        w->out,
        "## GEMM formulas\n\nA line marked **GEMM** gives what a field holds in a GEMM task. A "
        "field without one is 0. **Learned** formulas were fitted to the vendor's programs by "
        "`rkre learn`; **written** ones cover what those programs do not show. How a GEMM is cut "
        "into tasks is a policy, and no part of them.\n\n"
        "| Variable | Meaning |\n|---|---|\n"
        "| `m`, `k`, `n` | the GEMM's size |\n"
        "| `dtype`, `bits` | the input's precision code, and the bits of an element |\n"
        "| `ac_native`, `b_native` | 1 where those operands have the native layout |\n"
        "| `tile_m`, `tile_n` | the size of the task's tile of C |\n"
        "| `m0`, `n0` | where that tile starts |\n"
        "| `full_m` | the largest `tile_m` of the job |\n"
        "| `fold_width`, `tile_lines` | when rows are folded into lines, their length, and how "
        "many the task has |\n"
        "| `task`, `tasks` | the task's position, and how many the core has |\n\n"
        "The few others, for further types, banks and cores, are in `docs/formulas.md` of "
        "rkre.\n\n");
}

static void put_hazards(const rkre_doc_writer *w)
{
    rkre_text_puts(w->out,
                   "## Hazards\n\nWhat hangs the NPU or spoils a result. `rkre lint` checks "
                   "each of these.\n\n| Name | Rule | If broken | Source | Registers |\n"
                   "|---|---|---|---|---|\n");
    for (size_t i = 0; i < w->doc->hazard_count; i++) {
        const rkre_doc_hazard *hazard = &w->doc->hazards[i];
        const char *cells[] = {hazard->rule, hazard->effect, hazard->source};
        rkre_text_printf(w->out, "| `%s` | ", hazard->name);
        for (size_t j = 0; j < 3; j++) {
            rkre_doc_put_text(w, cells[j]);
            rkre_text_puts(w->out, " | ");
        }
        for (size_t j = 0; j < hazard->register_count; j++) {
            rkre_doc_put_link(w, hazard->registers[j]->name);
            rkre_text_puts(w->out, " ");
        }
        rkre_text_puts(w->out, "|\n");
    }
    rkre_text_puts(w->out, "\n");
}

static bool is_disputed(const rkre_register *reg)
{
    for (size_t i = 0; i < reg->field_count; i++)
        if (reg->fields[i].dispute[0])
            return true;
    return reg->dispute[0] != '\0';
}

static void put_disputes(const rkre_doc_writer *w)
{
    int count = 0;
    rkre_text_puts(w->out, "## Disputes\n\n");
    for (const rkre_register *reg = w->registers; reg < w->registers + w->register_count; reg++) {
        if (!is_disputed(reg))
            continue;
        rkre_text_puts(w->out, count++ ? ",\n"
                                       : "Public sources contradict each other on these registers. "
                                         "Each one's section says what the evidence favours:\n");
        rkre_doc_put_link(w, reg->name);
    }
    rkre_text_puts(w->out, count ? ".\n\n" : "No source is known to disagree.\n\n");
}

static bool is_unproven(const rkre_field *field)
{
    return rkre_evidence_is_weak(field->evidence, field->evidence_count);
}

static void put_unknown_row(const rkre_doc_writer *w, const rkre_register *reg)
{
    size_t unproven = 0, guessed = 0;
    for (size_t i = 0; i < reg->field_count; i++) {
        unproven += is_unproven(&reg->fields[i]);
        guessed += reg->fields[i].inferred;
    }
    bool stray = reg->field_count && json_object_get(w->seen, reg->name);
    if (reg->field_count && !unproven && !guessed && !stray && !reg->inferred)
        return;
    rkre_text_printf(w->out, "| `0x%04x` | ", reg->offset);
    rkre_doc_put_link(w, reg->name);
    rkre_text_puts(w->out, reg->field_count ? " |" : " | the whole register");
    for (size_t i = 0; i < reg->field_count; i++)
        if (is_unproven(&reg->fields[i]))
            rkre_text_printf(w->out, " `%s`", reg->fields[i].name);
    rkre_text_puts(w->out, stray ? " bits outside its fields |" : " |");
    for (size_t i = 0; i < reg->field_count; i++)
        if (reg->fields[i].inferred && !is_unproven(&reg->fields[i]))
            rkre_text_printf(w->out, " `%s`", reg->fields[i].name);
    rkre_text_puts(w->out, " |\n");
}

static void put_unknowns(const rkre_doc_writer *w)
{
    rkre_text_puts(w->out, "## Still unknown\n\nA meaning is unproven while it rests on a name, an "
                           "analogy or a constant value. `rkre fuzz` on a board can settle one.\n\n"
                           "| Offset | Register | Meaning unproven | Only the name inferred |\n"
                           "|---|---|---|---|\n");
    for (size_t i = 0; i < w->register_count; i++)
        put_unknown_row(w, &w->registers[i]);
    rkre_text_puts(w->out, "\n");
}

static void put_block_heading(const rkre_doc_writer *w, const rkre_register *first)
{
    rkre_text_puts(w->out, "## ");
    rkre_doc_put_text(w, first->block);
    rkre_text_puts(w->out, " registers\n\n");
    const rkre_register *reg = first;
    do {
        rkre_text_printf(w->out, "- `0x%04x` ", reg->offset);
        rkre_doc_put_link(w, reg->name);
        rkre_text_puts(w->out, "\n");
    } while (++reg < w->registers + w->register_count && !starts_block(w, reg));
    rkre_text_puts(w->out, "\n");
}

static void put_body(const rkre_doc_writer *w)
{
    char layouts[64];
    snprintf(layouts, sizeof layouts, "dict/%s/layouts.md", rkre_dict_soc(w->doc->dict)->name);
    put_chapters(w, "dict/doc/chapters.md");
    put_chapters(w, layouts);
    if (w->doc->gemm)
        put_formula_chapter(w);
    if (w->doc->example_words)
        rkre_doc_put_example(w);
    for (size_t i = 0; i < w->doc->operator_count; i++)
        rkre_doc_put_operator(w, &w->doc->operators[i]);
    if (w->doc->hazard_count)
        put_hazards(w);
    put_disputes(w);
    put_unknowns(w);
    for (const rkre_register *reg = w->registers; reg < w->registers + w->register_count; reg++) {
        if (starts_block(w, reg))
            put_block_heading(w, reg);
        rkre_doc_put_register(w, reg);
    }
}

/* The title, and a link to each chapter of `body`. */
static void put_front(const rkre_doc_writer *w, const char *body)
{
    const rkre_soc *soc = rkre_dict_soc(w->doc->dict);
    size_t fields;
    rkre_dict_fields(w->doc->dict, &fields);
    rkre_text_printf(w->out,
                     "# %s NPU reference\n\n%zu registers and %zu fields, generated from the "
                     "dictionary by `rkre doc --soc %s`.\n",
                     soc->title, w->register_count, fields, soc->name);
    if (w->doc->seen)
        rkre_text_printf(w->out,
                         "The values seen, commonest first, are those of %" JSON_INTEGER_FORMAT
                         " tasks in %" JSON_INTEGER_FORMAT " files.\n",
                         rkre_json_integer(w->doc->seen, "tasks"),
                         rkre_json_integer(w->doc->seen, "files"));
    for (const char *line = body; *line; line = strchr(line, '\n') + 1) {
        char heading[128];
        if (strncmp(line, "## ", 3) != 0 || sscanf(line + 3, "%127[^\n]", heading) != 1)
            continue;
        rkre_text_puts(w->out, "\n- ");
        rkre_doc_put_link(w, heading);
    }
    rkre_text_puts(w->out, "\n\n");
}

/* False when out of memory. */
static bool fill_indexes(const rkre_doc_writer *w)
{
    bool good = w->names && w->seen;
    for (size_t i = 0; good && i < w->register_count; i++)
        good = json_object_set(w->names, w->registers[i].name, json_true()) == 0;
    const json_t *entries = json_object_get(w->doc->seen, "values");
    for (size_t i = 0; good && i < json_array_size(entries); i++) {
        json_t *entry = json_array_get(entries, i);
        const char *name = rkre_json_string(entry, "name");
        good = !name || json_object_set(w->seen, name, entry) == 0;
    }
    return good;
}

void rkre_doc_markdown(const rkre_doc *doc, rkre_text *text)
{
    rkre_text body = {0};
    rkre_doc_writer w = {.doc = doc, .out = &body, .names = json_object(), .seen = json_object()};
    w.registers = rkre_dict_registers(doc->dict, &w.register_count);
    body.failed = !fill_indexes(&w);
    put_body(&w);
    text->failed |= body.failed;
    if (!body.failed) {
        w.out = text;
        put_front(&w, body.bytes);
        rkre_text_add(text, body.bytes, body.length - 1); /* less the empty line at its end */
    }
    json_decref(w.names);
    json_decref(w.seen);
    rkre_text_free(&body);
}
