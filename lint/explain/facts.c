/* Conditions on what a log says, and texts that quote it. */
#include <stdio.h>
#include <string.h>

#include "lint/explain/catalog.h"

static const char NAME_LETTERS[] =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-";

typedef struct word {
    char text[64];
} word;

static bool take_word(const char **at, word *out)
{
    int length = (int)strspn(*at, NAME_LETTERS);
    snprintf(out->text, sizeof out->text, "%.*s", length, *at);
    *at += length;
    return length > 0 && length < (int)sizeof out->text;
}

/* NULL when it is not known. A number is spelled in `room`. */
static const char *fact_text(const json_t *facts, const char *name, word *room)
{
    const json_t *fact = json_object_get(facts, name);
    if (!json_is_integer(fact))
        return json_string_value(fact);
    snprintf(room->text, sizeof room->text, "%lld", (long long)json_integer_value(fact));
    return room->text;
}

static int term_holds(const char **at, const json_t *facts)
{
    word name, wanted, room;
    if (!take_word(at, &name))
        return -1;
    const char *fact = fact_text(facts, name.text, &room), *sign = *at;
    size_t length = strspn(sign, "<>=!");
    if (!length)
        return fact != NULL;
    *at += length;
    bool known_sign = length == 1 ? sign[0] != '!' : length == 2 && sign[1] == '=';
    if (!known_sign || !take_word(at, &wanted))
        return -1;
    if (!fact)
        return false;
    /* This orders numbers and versions alike. */
    int order = strverscmp(fact, wanted.text);
    if (sign[0] == '!')
        return order != 0;
    return memchr(sign, order < 0 ? '<' : order > 0 ? '>' : '=', length) != NULL;
}

int rkre_condition_holds(const char *condition, const json_t *facts)
{
    static const char AND[] = " and ";
    bool all = true;
    for (const char *at = condition;; at += strlen(AND)) {
        int holds = term_holds(&at, facts);
        if (holds < 0)
            return -1;
        all &= holds;
        if (strncmp(at, AND, strlen(AND)) != 0)
            return *at ? -1 : all;
    }
}

static bool any_holds(const json_t *entry, const char *key, const json_t *facts)
{
    const char *condition;
    for (size_t i = 0; (condition = rkre_entry_item(entry, key, i)); i++)
        if (rkre_condition_holds(condition, facts) > 0)
            return true;
    return false;
}

bool rkre_entry_applies(const json_t *entry, const json_t *facts)
{
    return (!json_object_get(entry, "when") || any_holds(entry, "when", facts)) &&
           !any_holds(entry, "unless", facts);
}

void rkre_fill_template(rkre_text *text, const char *template, const json_t *facts)
{
    size_t part = text->length;
    bool lacking = false;
    for (const char *at = template; *at;) {
        const char *end = at + 1;
        word name, room;
        if (strncmp(at, "[[", 2) == 0) {
            part = text->length;
            lacking = false;
            end++;
        } else if (strncmp(at, "]]", 2) == 0) {
            if (lacking && text->bytes)
                text->bytes[text->length = part] = '\0';
            end++;
        } else if (*at == '{' && take_word(&end, &name) && *end == '}') {
            const char *fact = fact_text(facts, name.text, &room);
            lacking |= !fact;
            rkre_text_puts(text, fact ? fact : "?");
            end++;
        } else {
            rkre_text_add(text, at, (size_t)(end - at));
        }
        at = end;
    }
}
