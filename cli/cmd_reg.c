#include "cli/cli.h"
#include "dict/lookup.h"

static void list_registers(const rkre_dict *dict, bool json, rkre_text *text)
{
    size_t count;
    const rkre_register *registers = rkre_dict_registers(dict, &count);
    for (const rkre_register *reg = registers; reg < registers + count; reg++) {
        if (json) {
            rkre_lookup_json(&(rkre_lookup){.reg = reg}, text);
            continue;
        }
        rkre_text_printf(text, "0x%04x ", reg->offset);
        rkre_text_safe(text, reg->name);
        for (size_t i = 0; i < reg->field_count; i++) {
            rkre_text_puts(text, i ? " " : ": ");
            rkre_text_safe(text, reg->fields[i].name);
        }
        rkre_text_puts(text, "\n");
    }
}

static int answer(const cli_args *args, const rkre_dict *dict, rkre_text *text, rkre_error *err)
{
    bool json = cli_flag(args, "json");
    if (args->operand_count == 0) {
        list_registers(dict, json, text);
        return 0;
    }
    rkre_lookup lookup;
    if (rkre_lookup_start(dict, args->operands[0], &lookup, err) < 0)
        return -1;
    for (int i = 1; i < args->operand_count; i++)
        if (rkre_lookup_set(&lookup, args->operands[i], err) < 0)
            return -1;
    if (json)
        rkre_lookup_json(&lookup, text);
    else
        rkre_lookup_text(&lookup, text);
    return 0;
}

static int run(const cli_args *args, rkre_error *err)
{
    rkre_dict *dict = cli_dict(args, err);
    if (!dict)
        return -1;
    rkre_text text = {0};
    int status = answer(args, dict, &text, err) < 0 ? -1 : cli_print(&text, err);
    rkre_text_free(&text);
    rkre_dict_free(dict);
    return status;
}

const cli_command cmd_reg = {
    .name = "reg",
    .summary = "look up a register, and decode or build its value",
    .usage = "[NAME|OFFSET|WORD] [VALUE] [FIELD=NUMBER]...",
    .description = "Shows a register or one field: its bits, meaning, evidence and disputes. With\n"
                   "the register's VALUE, or a whole 64-bit WORD, it decodes that; FIELD=NUMBER\n"
                   "sets a field first. With no operand it lists every register.",
    .example = "rkre reg 0x1040 0xb1\n"
               "rkre reg 0201000000b11040\n"
               "rkre reg CBUF_CON0 DATA_BANK=4 WEIGHT_BANK=8\n"
               "rkre reg --soc rk3576 FEATURE_BASE_ADDR",
    .common = CLI_JSON | CLI_SOC | CLI_DICT,
    .max_operands = CLI_MANY,
    .run = run,
};
