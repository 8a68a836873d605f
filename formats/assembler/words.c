/* The lines of a listing that stand for words. */
#include <inttypes.h>
#include <string.h>

#include "core/digits.h"
#include "formats/assembler/assembler.h"

char *rkre_asm_token(char **rest)
{
    char *token = *rest + strspn(*rest, " ");
    if (!*token)
        return NULL;
    *rest = token + strcspn(token, " ");
    if (**rest)
        *(*rest)++ = '\0';
    return token;
}

int rkre_asm_number(const char *text, int64_t least, int64_t most, int64_t *value, rkre_error *err)
{
    if (!text)
        return rkre_fail(err, "a number is missing");
    if (!rkre_parse_int(text, value))
        return rkre_fail(err, "'%.40s' is not a number", text);
    if (*value < least || *value > most)
        return rkre_fail(err, "%.40s is not between %" PRId64 " and %" PRId64, text, least, most);
    return 0;
}

int rkre_asm_address(const rkre_assembler *assembler, const char *text, int64_t *address,
                     rkre_error *err)
{
    if (strncasecmp(text, "buf", strlen("buf")) != 0)
        return rkre_asm_number(text, 0, INT64_MAX, address, err);
    uint64_t id = UINT64_MAX;
    const char *end = rkre_digits(text + strlen("buf"), 10, &id);
    const rkre_buffer *buffer =
        id > UINT32_MAX ? NULL : rkre_memory_buffer(assembler->importer.memory, (uint32_t)id);
    int64_t offset = 0;
    if (!buffer || (*end && *end != '+') || buffer->address > INT64_MAX / 2)
        return rkre_fail(err, "'%.40s' names no buffer that a .buffer line has declared", text);
    if (*end && rkre_asm_number(end + 1, 0, INT64_MAX / 2, &offset, err) < 0)
        return -1;
    *address = (int64_t)buffer->address + offset;
    return 0;
}

bool rkre_enum_by_name(const rkre_field *field, const char *name, uint32_t *bits)
{
    for (size_t i = 0; i < field->value_count; i++) {
        if (strcasecmp(field->values[i].name, name) == 0) {
            *bits = field->values[i].value;
            return true;
        }
    }
    return false;
}

static int field_bits(const rkre_assembler *assembler, const rkre_field *field, const char *text,
                      uint32_t *bits, rkre_error *err)
{
    int64_t number = 0, most = field->mask >> field->low;
    if (rkre_enum_by_name(field, text, bits))
        return 0;
    if (field->kind == RKRE_FIELD_ADDRESS) {
        if (rkre_asm_address(assembler, text, &number, err) < 0)
            return -1;
        if (!rkre_field_encode(field, number, bits))
            return rkre_fail(err, "0x%" PRIx64 " is not a multiple of %u below 4 GiB", number,
                             field->scale);
        return 0;
    }
    int64_t least = field->kind == RKRE_FIELD_SIGNED ? -(most + 1) / 2 : 0;
    if (rkre_asm_number(text, least, most, &number, err) < 0)
        return -1;
    *bits = (uint32_t)number;
    return 0;
}

static int set_field(const rkre_assembler *assembler, const rkre_register *reg, char *token,
                     uint32_t *value, rkre_error *err)
{
    char *text = strchr(token, '=');
    *text++ = '\0';
    const rkre_field *field = NULL;
    uint32_t bits = 0;
    if (reg && reg->alias && assembler->by_aliases)
        field = rkre_register_field(reg->alias, token);
    if (!field && (!reg || !(field = rkre_register_field(reg, token))))
        return rkre_fail(err, "%s has no field '%.40s'", reg ? reg->name : "this register", token);
    if (field_bits(assembler, field, text, &bits, err) < 0)
        return rkre_fail_in(err, "%s", field->full_name);
    *value = rkre_field_set(field, *value, bits);
    return 0;
}

static int read_value(const rkre_assembler *assembler, const char *text, uint32_t *value,
                      rkre_error *err)
{
    int64_t number = 0;
    bool symbolic = strncasecmp(text, "buf", strlen("buf")) == 0;
    if (symbolic ? rkre_asm_address(assembler, text, &number, err) < 0
                 : rkre_asm_number(text, INT32_MIN, UINT32_MAX, &number, err) < 0)
        return -1;
    if (number > UINT32_MAX)
        return rkre_fail(err, "%.40s does not fit in 32 bits", text);
    *value = (uint32_t)number;
    return 0;
}

/* By name, or by any offset that a target reaches. */
static int read_register(rkre_assembler *assembler, const char *name, uint16_t *offset,
                         rkre_error *err)
{
    int64_t number = 0;
    if (!name)
        return rkre_fail(err, "a register is missing");
    if (!rkre_parse_int(name, &number)) {
        const rkre_dict *dict = assembler->importer.dict;
        const rkre_register *reg = assembler->by_aliases ? rkre_dict_alias(dict, name) : NULL;
        if (!reg && !(reg = rkre_dict_register(dict, name, err)))
            return -1;
        number = reg->offset;
    }
    if (number < 0 || number > UINT16_MAX || rkre_offset_target((uint16_t)number) == 0)
        return rkre_fail(err, "no target reaches %.40s; write the word out with .word", name);
    *offset = (uint16_t)number;
    return 0;
}

static int add_write(rkre_assembler *assembler, uint16_t offset, uint32_t value, rkre_error *err)
{
    uint64_t word = rkre_word(rkre_offset_target(offset), offset, value);
    return rkre_importer_add_word(&assembler->importer, word, err);
}

static int defer(rkre_assembler *assembler, uint16_t offset, rkre_error *err)
{
    if (offset != RKRE_OFFSET_LINK && offset != RKRE_OFFSET_AMOUNT)
        return rkre_fail(err, "only the link and the amount of a trailer can be 'next'");
    uint32_t *word =
        offset == RKRE_OFFSET_LINK ? &assembler->plan.link_word : &assembler->plan.amount_word;
    if (*word)
        return rkre_fail(err, "the task has this 'next' already");
    *word = (uint32_t)assembler->importer.word_count + 1;
    return 0;
}

/* "REGISTER [VALUE] [FIELD=VALUE]...": fields replace their bits of the value. */
static int read_write(rkre_assembler *assembler, const char *name, char *rest, rkre_error *err)
{
    uint16_t offset = 0;
    uint32_t value = 0;
    if (read_register(assembler, name, &offset, err) < 0)
        return -1;
    char *token = rkre_asm_token(&rest);
    if (!token)
        return rkre_fail(err, "%.40s needs a value or some fields", name);
    if (!strchr(token, '=')) {
        if (strcasecmp(token, "next") == 0 ? defer(assembler, offset, err) < 0
                                           : read_value(assembler, token, &value, err) < 0)
            return -1;
        token = rkre_asm_token(&rest);
    }
    const rkre_register *reg = rkre_dict_at(assembler->importer.dict, offset);
    for (; token; token = rkre_asm_token(&rest)) {
        if (!strchr(token, '='))
            return rkre_fail(err, "expected FIELD=VALUE, with no spaces, at '%.40s'", token);
        if (set_field(assembler, reg, token, &value, err) < 0)
            return -1;
    }
    return add_write(assembler, offset, value, err);
}

static int read_table(rkre_assembler *assembler, char *rest, rkre_error *err)
{
    uint16_t offset = 0;
    uint32_t value = 0;
    if (read_register(assembler, rkre_asm_token(&rest), &offset, err) < 0)
        return -1;
    for (const char *token; (token = rkre_asm_token(&rest));)
        if (read_value(assembler, token, &value, err) < 0 ||
            add_write(assembler, offset, value, err) < 0)
            return -1;
    return 0;
}

static int read_raw(const char *text, uint64_t *word, rkre_error *err)
{
    const char *digits = text && strncasecmp(text, "0x", 2) == 0 ? text + 2 : "";
    size_t count = strspn(digits, "0123456789abcdefABCDEF");
    if (count == 0 || count > 16 || digits[count])
        return rkre_fail(err, ".word needs 0x and up to 16 hex digits");
    *word = rkre_leading_number(digits, 16);
    return 0;
}

int rkre_asm_words(rkre_assembler *assembler, const char *first, char *rest, rkre_error *err)
{
    uint64_t word = 0;
    int64_t enable = 0;
    if (first[0] != '.')
        return read_write(assembler, first, rest, err);
    if (strcasecmp(first, ".table") == 0)
        return read_table(assembler, rest, err);
    if (strcasecmp(first, ".word") == 0) {
        if (read_raw(rkre_asm_token(&rest), &word, err) < 0)
            return -1;
    } else if (strcasecmp(first, ".start") == 0) {
        if (rkre_asm_number(rkre_asm_token(&rest), 0, UINT32_MAX, &enable, err) < 0)
            return -1;
        word = rkre_word(RKRE_TARGET_START, RKRE_OFFSET_START, (uint32_t)enable);
    } else if (strcasecmp(first, ".marker") == 0) {
        word = rkre_word(RKRE_TARGET_MARKER, 0, 0);
    } else if (strcasecmp(first, ".nop") != 0) {
        return rkre_fail(err, "there is no directive '%.40s'", first);
    }
    if (rkre_asm_token(&rest))
        return rkre_fail(err, "too much follows %s", first);
    return rkre_importer_add_word(&assembler->importer, word, err);
}
