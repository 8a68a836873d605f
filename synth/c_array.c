/* A synthesized program as a C header. */
#include <ctype.h>
#include <inttypes.h>

#include "synth/print.h"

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

/* Its tasks are all alike, and have one word for each buffer. */
static bool is_uniform(const rkre_plan *plan)
{
    return !plan->forms[0].has_dpu;
}

static void define_operand(const rkre_synth *synth, const char *op, rkre_operand_id operand,
                           rkre_text *text)
{
    const rkre_plan *plan = &synth->plan;
    macro_name own = upper_case(rkre_operand_id_name(operand));
    const char *name = own.letters;
    rkre_text_printf(text, "#define %s_%s_ADDRESS 0x%08xu\n#define %s_%s_BYTES %" PRIu64 "u\n", op,
                     name, synth->addresses.operands[operand], op, name, plan->bytes[operand]);
    rkre_pointer at;
    size_t word = SIZE_MAX;
    for (size_t i = 0; rkre_emitter_pointer(synth->emitter, plan, plan->tiles, i, &at); i++)
        word = at.buffer == operand ? at.word : word;
    if (is_uniform(plan) && word != SIZE_MAX)
        rkre_text_printf(text, "#define %s_%s_WORD %zu\n", op, name, word);
}

static void define_tasks(const rkre_synth *synth, const char *op, rkre_text *text)
{
    const rkre_plan *plan = &synth->plan;
    const rkre_task_shape *shape = rkre_emitter_shape(synth->emitter, plan->tiles);
    rkre_text_printf(text, "#define %s_REGCMD_ADDRESS 0x%08xu\n#define %s_TASKS %zu\n", op,
                     synth->addresses.regcmd, op, plan->tile_count);
    if (is_uniform(plan))
        rkre_text_printf(text,
                         "#define %s_BODY_WORDS %u\n#define %s_ENABLE_MASK 0x%x\n"
                         "#define %s_INT_MASK 0x%x\n",
                         op, shape->body_words, op, shape->enable_mask, op,
                         rkre_int_mask_of(shape->enable_mask));
    else
        rkre_text_printf(text, "#define %s_PINGPONG %d\n", op, !rkre_plan_loads_tables(plan));
    rkre_text_printf(text, "#define %s_CORE_TASKS {", op);
    for (uint32_t core = 0; core < plan->cores; core++) {
        size_t first, count = rkre_plan_core_tasks(plan, core, &first);
        rkre_text_printf(text, "%s%zu", core ? ", " : "", count);
    }
    rkre_text_puts(text, "}\n");
}

static void put_words(const rkre_synth *synth, const uint64_t *words, size_t count,
                      const char *margin, rkre_text *text)
{
    for (size_t i = 0; i < count; i++) {
        const rkre_register *reg = rkre_dict_at(synth->dict, rkre_word_offset(words[i]));
        bool named = reg && rkre_word_target(words[i]) == rkre_offset_target(reg->offset);
        rkre_text_printf(text, "%s0x", margin);
        rkre_text_hex(text, words[i], 16);
        rkre_text_printf(text, named ? ", /* %s */\n" : ",\n", named ? reg->name : "");
    }
}

static void put_uniform(const rkre_synth *synth, const char *op, rkre_text *text)
{
    const rkre_plan *plan = &synth->plan;
    const rkre_task_shape *shape = rkre_emitter_shape(synth->emitter, plan->tiles);
    rkre_text_printf(text, "\nstatic const uint64_t %s_regcmd[%s_TASKS][%u] = {\n",
                     plan->request.op->name, op, shape->stride);
    for (size_t task = 0; task < plan->tile_count; task++) {
        rkre_text_puts(text, "    {\n");
        put_words(synth, synth->words + task * shape->stride,
                  shape->body_words + RKRE_TRAILER_WORDS, "        ", text);
        rkre_text_puts(text, "    },\n");
    }
    rkre_text_puts(text, "};\n");
}

static void put_varied(const rkre_synth *synth, const char *op, rkre_text *text)
{
    const rkre_plan *plan = &synth->plan;
    const char *name = plan->request.op->name;
    rkre_text pointers = {0};
    rkre_text_printf(
        text,
        "\nstatic const struct {\n    uint32_t word, body_words, enable_mask, int_mask;\n"
        "} %s_tasks[%s_TASKS] = {\n",
        name, op);
    for (size_t task = 0, word = 0; task < plan->tile_count; task++) {
        const rkre_tile *tile = &plan->tiles[task];
        const rkre_task_shape *shape = rkre_emitter_shape(synth->emitter, tile);
        rkre_text_printf(text, "    {%zu, %u, 0x%x, 0x%x},\n", word, shape->body_words,
                         shape->enable_mask, rkre_int_mask_of(shape->enable_mask));
        rkre_pointer at;
        for (size_t i = 0; rkre_emitter_pointer(synth->emitter, plan, tile, i, &at); i++)
            rkre_text_printf(&pointers, "    {%zu, %s_%s_ADDRESS},\n", word + at.word, op,
                             upper_case(rkre_operand_id_name(at.buffer)).letters);
        if (synth->words[word + shape->body_words])
            rkre_text_printf(&pointers, "    {%zu, %s_REGCMD_ADDRESS},\n", word + shape->body_words,
                             op);
        word += shape->stride;
    }
    rkre_text_printf(
        text,
        "};\n\nstatic const struct {\n    uint32_t word, buffer;\n} %s_pointers[] = {\n"
        "%s};\n\nstatic const uint64_t %s_regcmd[%zu] = {\n",
        name, rkre_text_string(&pointers), name, synth->word_count);
    text->failed |= pointers.failed;
    rkre_text_free(&pointers);
    put_words(synth, synth->words, synth->word_count, "    ", text);
    rkre_text_puts(text, "};\n");
}

void rkre_synth_c_array(const rkre_synth *synth, rkre_text *text)
{
    const rkre_plan *plan = &synth->plan;
    macro_name own = upper_case(plan->request.op->name);
    const char *op = own.letters;
    rkre_text_puts(text, "/* Made by rkre synth: ");
    rkre_synth_title(synth, text);
    rkre_text_puts(text, ".\n *\n");
    rkre_synth_list_buffers(plan, " * ", text);
    if (is_uniform(plan))
        rkre_text_printf(text,
                         " *\n"
                         " * To move an operand, add (new address - %s_x_ADDRESS) << 16 to word\n"
                         " * %s_x_WORD of every task. To move the program, do the same to word\n"
                         " * %s_BODY_WORDS, the link, of every task where that is not 0. */\n",
                         op, op, op);
    else
        rkre_text_printf(
            text,
            " *\n"
            " * To move a buffer or the program, add (new address - old address) << 16\n"
            " * to each word that %s_pointers lists with its old address. */\n",
            plan->request.op->name);
    rkre_text_puts(text, "#include <stdint.h>\n\n");
    define_tasks(synth, op, text);
    for (int operand = 0; operand < RKRE_OPERANDS; operand++)
        if (plan->bytes[operand])
            define_operand(synth, op, operand, text);
    (is_uniform(plan) ? put_uniform : put_varied)(synth, op, text);
}
