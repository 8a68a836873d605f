/* The output of Mesa's rocket decode.py: "EMIT(REG_CNA_CBUF_CON0, CNA_CBUF_CON0_DATA_BANK(1));".
 * It has names in place of numbers, so the words are rebuilt with the dictionary. */
#include <ctype.h>
#include <string.h>

#include "core/digits.h"
#include "formats/import/importer.h"

static const char NAME_CHARACTERS[] =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_";

typedef struct emit_text {
    const rkre_dict *dict;
    bool has_target; /* a warning has given the true target of the next word */
    uint16_t target;
    rkre_text statement; /* an EMIT that goes on over several lines */
} emit_text;

bool rkre_emit_recognizes(const char *line)
{
    return strstr(line, "EMIT(REG_") != NULL;
}

/* Without the fields that only our dictionary names. */
static uint32_t named_by_mesa(const rkre_register *reg)
{
    uint32_t mask = 0;
    for (const rkre_field *field = reg->fields; field < reg->fields + reg->field_count; field++)
        for (size_t i = 0; i < field->evidence_count; i++)
            mask |= strcmp(field->evidence[i].source, "Mesa") == 0 ? field->mask : 0;
    return mask;
}

/* Mesa numbers the runs of reserved bits from the top. */
static uint32_t reserved_mask(const rkre_register *reg, unsigned long number)
{
    uint32_t mask = 0, named = named_by_mesa(reg);
    for (uint32_t bit = 1U << 31; bit; bit >>= 1) {
        if (!(named & bit))
            mask |= bit;
        else if (mask && number-- == 0)
            return mask;
        else
            mask = 0;
    }
    return number == 0 ? mask : 0;
}

static uint32_t field_mask(const rkre_register *reg, const char *name)
{
    /* Mesa knows only bit 0 of the enable bitmap, and takes the rest for reserved. */
    if (reg->offset == RKRE_OFFSET_START && strcmp(name, "RESERVED_0") == 0)
        return ~1U;
    for (size_t i = 0; i < reg->field_count; i++)
        if (strcmp(reg->fields[i].name, name) == 0)
            return reg->fields[i].mask;
    if (strncmp(name, "RESERVED_", strlen("RESERVED_")) == 0)
        return reserved_mask(reg, rkre_leading_number(name + strlen("RESERVED_"), 10));
    return 0;
}

static char *trim(char *text)
{
    size_t length = strlen(text);
    while (length > 0 && text[length - 1] == ' ')
        text[--length] = '\0';
    return text + strspn(text, " ");
}

/* "0x400", "REGISTER_FIELD(12)", or "REGISTER_FIELD" for a flag that is set. */
static int add_term(const rkre_register *reg, char *term, uint32_t *value, rkre_error *err)
{
    int64_t number = 1;
    if (rkre_parse_int(term, &number) && number >= INT32_MIN && number <= UINT32_MAX) {
        *value |= (uint32_t)number;
        return 0;
    }
    char *argument = term + strspn(term, NAME_CHARACTERS), *close = strchr(argument, ')');
    bool has_argument = *argument == '(' && close && !close[1];
    if (has_argument)
        *argument = *close = '\0';
    if (has_argument ? !rkre_parse_int(trim(argument + 1), &number) : *argument != '\0')
        return rkre_fail(err, "the value of %.80s is not a plain number", term);

    size_t prefix = strlen(reg->name);
    bool ours = strncmp(term, reg->name, prefix) == 0 && term[prefix] == '_';
    uint32_t mask = ours ? field_mask(reg, term + prefix + 1) : 0;
    if (!mask)
        return rkre_fail(err, "%.80s is not a field of %s", term, reg->name);
    uint32_t unit = mask & -mask;
    if (number > (int64_t)(mask / unit) || number < -(int64_t)(mask / unit))
        return rkre_fail(err, "%lld does not fit in %s", (long long)number, term);
    *value |= (uint32_t)number * unit & mask;
    return 0;
}

static int add_emit(rkre_importer *importer, emit_text *text, char *statement, rkre_error *err)
{
    char *name = statement + strlen("EMIT("), *terms = strchr(name, ',');
    char *close = strrchr(statement, ')');
    if (!terms || !close || close < terms)
        return rkre_fail(err, "expected EMIT(REGISTER, VALUE);");
    *terms++ = *close = '\0';
    const rkre_register *reg = rkre_dict_register(text->dict, trim(name), err);
    if (!reg)
        return -1;
    uint32_t value = 0;
    while (terms)
        if (add_term(reg, trim(strsep(&terms, "|")), &value, err) < 0)
            return -1;

    uint16_t target = rkre_offset_target(reg->offset);
    if (text->has_target)
        target = text->target;
    else if (reg->offset == RKRE_OFFSET_START) /* the warnings were filtered out */
        target = RKRE_TARGET_START;
    else if (reg->offset == 0 && value == 0)
        target = 0;
    text->has_target = false;
    return rkre_importer_add_word(importer, rkre_word(target, reg->offset, value), err);
}

/* A register that Mesa lacks prints as "target offset value"; large numbers come out negative. */
static int add_unnamed(rkre_importer *importer, emit_text *text, const char *line, rkre_error *err)
{
    uint64_t numbers[3];
    const char *end = line;
    for (size_t i = 0; i < RKRE_COUNT(numbers); i++)
        if (!(end = rkre_signed_digits(end, 16, &numbers[i])) || !strchr(" ,;", *end))
            return 0;
    uint64_t word = rkre_word((uint16_t)numbers[0], (uint16_t)numbers[1], (uint32_t)numbers[2]);
    if (!rkre_word_is_sound(word | 1ULL << 48))
        return 0;
    text->has_target = false;
    return rkre_importer_add_word(importer, word, err);
}

static bool is_closed(const char *statement)
{
    long depth = 0;
    for (; *statement; statement++)
        depth += (*statement == '(') - (*statement == ')');
    return depth <= 0;
}

static int read_line(rkre_importer *importer, void *state, char *line, rkre_error *err)
{
    enum {
        LONGEST_STATEMENT = 4096
    };
    emit_text *text = state;
    const char *warning = strstr(line, "WARNING: target "), *emit = strstr(line, "EMIT(REG_");
    if (text->statement.length && (emit || text->statement.length > LONGEST_STATEMENT))
        return rkre_fail(err, "the EMIT before this line has no closing bracket");
    if (warning) {
        const char *number = warning + strlen("WARNING: target ");
        text->has_target = true;
        text->target =
            (uint16_t)rkre_leading_number(strncmp(number, "0x-", 3) ? number : number + 2, 16);
        return 0;
    }
    if (!emit && !text->statement.length)
        return add_unnamed(importer, text, rkre_line_message(line), err);
    const char *comment = strstr(line, "//");
    if (comment && emit && comment < emit)
        return 0;

    const char *part = emit ? emit : rkre_line_message(line);
    rkre_text_add(&text->statement, part, strcspn(part, ";/"));
    if (text->statement.failed)
        return rkre_fail_memory(err);
    if (!is_closed(text->statement.bytes))
        return 0;
    int status = add_emit(importer, text, text->statement.bytes, err);
    rkre_text_reset(&text->statement);
    return status;
}

int rkre_emit_import(rkre_importer *importer, rkre_error *err)
{
    /* The names are the RK3588's, whichever chip the words were for. */
    emit_text text = {.dict = rkre_importer_load(importer, rkre_soc_default(), err)};
    rkre_importer_describe(importer, "emit", RKRE_UNKNOWN_BUT_WORDS, false);
    int status = text.dict ? rkre_importer_each_line(importer, read_line, &text, err) : -1;
    if (status == 0 && text.statement.length)
        status = rkre_fail(err, "the last EMIT has no closing bracket");
    rkre_text_free(&text.statement);
    if (status < 0)
        return -1;

    /* Without its warning, a marker reads as the zero word before the start word. */
    for (size_t i = 1; i < importer->word_count; i++)
        if (rkre_word_is_start(importer->words[i]) && importer->words[i - 1] == 0)
            importer->header->unknown |= RKRE_UNKNOWN_TRAILERS;
    return rkre_importer_cut_unsorted(importer, err);
}
