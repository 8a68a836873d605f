/* Reading the question. dict/lookup_text.c gives the answer. */
#include "dict/lookup.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "core/digits.h"
#include "core/util.h"
#include "core/word.h"

#define HEX_DIGITS "0123456789abcdefABCDEF"

static bool is_hex(const char *text)
{
    return text[0] && text[strspn(text, HEX_DIGITS)] == '\0';
}

/* Printing drops a word's leading zeros, but an offset never has as many as nine digits. */
static bool parse_word(const char *text, uint64_t *word)
{
    const char *digits = strncasecmp(text, "0x", 2) == 0 ? text + 2 : text;
    if (!is_hex(digits) || strlen(digits) <= 8 || strlen(digits) > 16)
        return false;
    *word = rkre_leading_number(digits, 16);
    return true;
}

static int start_from_word(const rkre_dict *dict, uint64_t word, rkre_lookup *lookup,
                           rkre_error *err)
{
    uint16_t target = rkre_word_target(word), offset = rkre_word_offset(word);
    *lookup = (rkre_lookup){
        .has_word = true, .word = word, .has_value = true, .value = rkre_word_value(word)};
    if (word == 0 || target == RKRE_TARGET_MARKER || target == RKRE_TARGET_START)
        return 0;
    lookup->reg = rkre_dict_at(dict, offset);
    if (!lookup->reg)
        return rkre_fail(err, "the word writes 0x%04x, where the %s has no known register", offset,
                         rkre_dict_soc(dict)->title);
    return 0;
}

static bool names_a_field(const rkre_dict *dict, const char *name)
{
    size_t count;
    const rkre_field *fields = rkre_dict_fields(dict, &count);
    for (size_t i = 0; i < count; i++)
        if (strcasecmp(fields[i].name, name) == 0)
            return true;
    return strchr(name, '.') != NULL;
}

int rkre_lookup_start(const rkre_dict *dict, const char *subject, rkre_lookup *lookup,
                      rkre_error *err)
{
    uint64_t word;
    if (parse_word(subject, &word))
        return start_from_word(dict, word, lookup, err);
    /* Dumps print offsets as four hex digits. */
    char offset[8];
    if (is_hex(subject) && strlen(subject) == 4) {
        snprintf(offset, sizeof offset, "0x%s", subject);
        subject = offset;
    }
    *lookup = (rkre_lookup){.reg = rkre_dict_register(dict, subject, err)};
    if (lookup->reg)
        return 0;
    if (!names_a_field(dict, subject))
        return -1;
    lookup->field = rkre_dict_field(dict, subject, err);
    if (!lookup->field)
        return -1;
    lookup->reg = lookup->field->reg;
    return 0;
}

/* Dumps print hex with no prefix. That shows in a letter or a leading zero; the rest is decimal. */
static bool parse_number(const char *text, int64_t *number)
{
    bool bare_hex = is_hex(text) && (text[0] == '0' || text[strspn(text, "0123456789")]);
    if (!bare_hex)
        return rkre_parse_int(text, number);
    uint64_t bits = UINT64_MAX;
    rkre_digits(text, 16, &bits);
    *number = bits > INT64_MAX ? INT64_MAX : (int64_t)bits;
    return true;
}

static int parse_field_bits(const rkre_field *field, const char *text, uint32_t *bits,
                            rkre_error *err)
{
    for (size_t i = 0; i < field->value_count; i++) {
        if (strcasecmp(field->values[i].name, text) == 0) {
            *bits = field->values[i].value;
            return 0;
        }
    }
    int64_t number, span = INT64_C(1) << field->width;
    if (!rkre_parse_int(text, &number))
        return rkre_fail(err, "'%.40s' is not a value of %s", text, field->name);
    bool fits = number < span && number >= (field->kind == RKRE_FIELD_SIGNED ? -span / 2 : 0);
    *bits = (uint32_t)number;
    /* An address is given as it is shown: in bytes. */
    if (field->kind == RKRE_FIELD_ADDRESS)
        fits = rkre_field_encode(field, number, bits);
    if (!fits)
        return rkre_fail(err, "%.40s does not fit the %u bits of %s", text, field->width,
                         field->name);
    return 0;
}

static int set_field(rkre_lookup *lookup, const char *name, size_t length, rkre_error *err)
{
    char field_name[64];
    uint32_t bits;
    snprintf(field_name, sizeof field_name, "%.*s", (int)RKRE_MIN(length, 63), name);
    const rkre_field *field = rkre_register_field(lookup->reg, field_name);
    if (!field)
        return rkre_fail(err, "%s has no field '%s'", lookup->reg->name, field_name);
    if (parse_field_bits(field, name + length + 1, &bits, err) < 0)
        return -1;
    lookup->value = rkre_field_set(field, lookup->value, bits);
    lookup->has_value = true;
    return 0;
}

int rkre_lookup_set(rkre_lookup *lookup, const char *setting, rkre_error *err)
{
    const char *equals = strchr(setting, '=');
    if (equals && lookup->reg)
        return set_field(lookup, setting, (size_t)(equals - setting), err);
    if (lookup->has_value)
        return rkre_fail(err, "'%.40s': the value is given already", setting);
    int64_t number;
    if (!parse_number(setting, &number))
        return rkre_fail(err, "'%.40s' is neither a number nor FIELD=NUMBER", setting);
    if (number < INT32_MIN || number > UINT32_MAX)
        return rkre_fail(err, "%.40s does not fit a register's 32 bits", setting);
    lookup->value = (uint32_t)number;
    lookup->has_value = true;
    return 0;
}
