#include "dict/formula.h"

#include <stdlib.h>
#include <string.h>

#include "core/util.h"

/* The parsing functions return the index of a term, or -1. */
typedef struct parser {
    const char *text, *at;
    rkre_formula *formula;
    size_t term_capacity, name_capacity;
    unsigned depth;
    rkre_error *err;
} parser;

enum {
    LEVEL_COMPARE,
    LEVEL_AND,
    LEVEL_SHIFT,
    LEVEL_SUM,
    LEVEL_PRODUCT,
    LEVEL_OPERAND,
};

/* A symbol comes before those that are a prefix of it. */
static const struct infix {
    const char *symbol;
    unsigned level;
    rkre_operator op;
} infixes[] = {
    {"<<", LEVEL_SHIFT, RKRE_TERM_SHIFT_LEFT},
    {">>", LEVEL_SHIFT, RKRE_TERM_SHIFT_RIGHT},
    {"==", LEVEL_COMPARE, RKRE_TERM_EQUAL},
    {"!=", LEVEL_COMPARE, RKRE_TERM_NOT_EQUAL},
    {"<=", LEVEL_COMPARE, RKRE_TERM_LESS_EQUAL},
    {">=", LEVEL_COMPARE, RKRE_TERM_GREATER_EQUAL},
    {"<", LEVEL_COMPARE, RKRE_TERM_LESS},
    {">", LEVEL_COMPARE, RKRE_TERM_GREATER},
    {"&", LEVEL_AND, RKRE_TERM_AND},
    {"+", LEVEL_SUM, RKRE_TERM_ADD},
    {"-", LEVEL_SUM, RKRE_TERM_SUBTRACT},
    {"*", LEVEL_PRODUCT, RKRE_TERM_MULTIPLY},
    {"/", LEVEL_PRODUCT, RKRE_TERM_DIVIDE},
    {"%", LEVEL_PRODUCT, RKRE_TERM_MODULO},
};

static const struct function {
    const char *name;
    rkre_operator op;
    bool repeats; /* takes any number of arguments from two */
} functions[] = {
    {"min", RKRE_TERM_MIN, true},
    {"max", RKRE_TERM_MAX, true},
    {"ceil_div", RKRE_TERM_CEIL_DIV, false},
    {"align", RKRE_TERM_ALIGN, false},
    {"select", RKRE_TERM_SELECT, false},
};

static int parse_level(parser *p, unsigned level);

static int refuse(const parser *p, const char *cause)
{
    return rkre_fail(p->err, "column %td: %s", p->at - p->text + 1, cause);
}

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool starts_name(char c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_';
}

static size_t word_length(const char *text)
{
    size_t length = 0;
    while (starts_name(text[length]) || is_digit(text[length]) || text[length] == '.')
        length++;
    return length;
}

static bool word_is(const char *word, size_t length, const char *name)
{
    return strncmp(word, name, length) == 0 && name[length] == '\0';
}

static char peek(parser *p)
{
    p->at += strspn(p->at, " \t\r\n");
    return *p->at;
}

static bool accept(parser *p, char c)
{
    if (peek(p) != c)
        return false;
    p->at++;
    return true;
}

static int add_term(parser *p, rkre_term term)
{
    rkre_formula *formula = p->formula;
    if (formula->term_count == RKRE_FORMULA_MAX_TERMS)
        return rkre_fail(p->err, "more than %d terms", RKRE_FORMULA_MAX_TERMS);
    if (!RKRE_RESERVE(formula->terms, p->term_capacity, formula->term_count + 1))
        return rkre_fail_memory(p->err);
    formula->terms[formula->term_count] = term;
    return (int)formula->term_count++;
}

static int add_binary(parser *p, rkre_operator op, int a, int b)
{
    if (a < 0 || b < 0)
        return -1;
    return add_term(p, (rkre_term){.op = op, .a = (uint32_t)a, .b = (uint32_t)b});
}

static int parse_number(parser *p)
{
    char digits[32] = "";
    size_t length = word_length(p->at);
    int64_t value;
    if (length < sizeof digits)
        memcpy(digits, p->at, length);
    if (!rkre_parse_int(digits, &value) || value < 0)
        return refuse(p, "expected a decimal or 0x number below 2^63");
    p->at += length;
    return add_term(p, (rkre_term){.op = RKRE_TERM_NUMBER, .value = value});
}

static int add_name(parser *p, const char *word, size_t length)
{
    rkre_formula *formula = p->formula;
    size_t index = 0;
    while (index < formula->name_count && !word_is(word, length, formula->names[index]))
        index++;
    if (index == formula->name_count) {
        char **name = RKRE_PUSH(formula->names, formula->name_count, p->name_capacity);
        if (!name || !(*name = strndup(word, length)))
            return rkre_fail_memory(p->err);
    }
    return add_term(p, (rkre_term){.op = RKRE_TERM_NAME, .value = (int64_t)index});
}

static int parse_next_argument(parser *p)
{
    if (!accept(p, ','))
        return refuse(p, "expected a comma and another argument");
    return parse_level(p, LEVEL_COMPARE);
}

static int parse_arguments(parser *p, const struct function *function)
{
    int first = parse_level(p, LEVEL_COMPARE);
    int second = first < 0 ? -1 : parse_next_argument(p);
    if (second < 0)
        return -1;
    if (function->op == RKRE_TERM_SELECT) {
        int third = parse_next_argument(p);
        if (third < 0)
            return -1;
        return add_term(p, (rkre_term){function->op, first, second, third, 0});
    }
    int result = add_binary(p, function->op, first, second);
    while (result >= 0 && function->repeats && peek(p) == ',')
        result = add_binary(p, function->op, result, parse_next_argument(p));
    return result;
}

static int close_bracket(parser *p, int term)
{
    if (term >= 0 && !accept(p, ')'))
        return refuse(p, "expected a closing bracket");
    return term;
}

static int parse_name_or_call(parser *p)
{
    const char *word = p->at;
    size_t length = word_length(word);
    p->at += length;
    if (!accept(p, '('))
        return add_name(p, word, length);
    for (size_t i = 0; i < RKRE_COUNT(functions); i++)
        if (word_is(word, length, functions[i].name))
            return close_bracket(p, parse_arguments(p, &functions[i]));
    p->at = word;
    return refuse(p, "unknown function; there are min, max, ceil_div, align and select");
}

static int parse_negation(parser *p)
{
    int zero = add_term(p, (rkre_term){.op = RKRE_TERM_NUMBER});
    if (zero < 0)
        return -1;
    return add_binary(p, RKRE_TERM_SUBTRACT, zero, parse_level(p, LEVEL_OPERAND));
}

static int parse_operand(parser *p)
{
    if (accept(p, '('))
        return close_bracket(p, parse_level(p, LEVEL_COMPARE));
    if (accept(p, '-'))
        return parse_negation(p);
    if (is_digit(peek(p)))
        return parse_number(p);
    if (starts_name(peek(p)))
        return parse_name_or_call(p);
    return refuse(p, "expected a number, a name or an opening bracket");
}

static const struct infix *next_infix(parser *p, unsigned level)
{
    peek(p);
    for (size_t i = 0; i < RKRE_COUNT(infixes); i++)
        if (strncmp(p->at, infixes[i].symbol, strlen(infixes[i].symbol)) == 0)
            return infixes[i].level == level ? &infixes[i] : NULL;
    return NULL;
}

static int parse_level(parser *p, unsigned level)
{
    if (level == LEVEL_OPERAND) {
        if (p->depth == RKRE_FORMULA_MAX_DEPTH)
            return rkre_fail(p->err, "nested deeper than %d", RKRE_FORMULA_MAX_DEPTH);
        p->depth++;
        int operand = parse_operand(p);
        p->depth--;
        return operand;
    }
    int left = parse_level(p, level + 1);
    const struct infix *infix;
    for (unsigned count = 0; left >= 0 && (infix = next_infix(p, level)); count++) {
        /* C and Python read a < b < c differently. */
        if (level == LEVEL_COMPARE && count > 0)
            return refuse(p, "a second comparison needs brackets");
        p->at += strlen(infix->symbol);
        left = add_binary(p, infix->op, left, parse_level(p, level + 1));
    }
    return left;
}

static int parse_all(parser *p)
{
    if (strnlen(p->text, RKRE_FORMULA_MAX_LENGTH + 1) > RKRE_FORMULA_MAX_LENGTH)
        return rkre_fail(p->err, "longer than %d characters", RKRE_FORMULA_MAX_LENGTH);
    if (parse_level(p, LEVEL_COMPARE) < 0)
        return -1;
    return peek(p) ? refuse(p, "expected an operator or the end") : 0;
}

rkre_formula *rkre_formula_parse(const char *text, rkre_error *err)
{
    parser p = {.text = text, .at = text, .formula = calloc(1, sizeof *p.formula), .err = err};
    if (!p.formula) {
        (void)rkre_fail_memory(err);
        return NULL;
    }
    if (parse_all(&p) < 0) {
        rkre_formula_free(p.formula);
        return NULL;
    }
    return p.formula;
}

void rkre_formula_free(rkre_formula *formula)
{
    if (!formula)
        return;
    for (size_t i = 0; i < formula->name_count; i++)
        free(formula->names[i]);
    free(formula->names);
    free(formula->terms);
    free(formula);
}

int64_t rkre_formula_eval(const rkre_formula *formula, const int64_t *values)
{
    int64_t results[RKRE_FORMULA_MAX_TERMS];
    int64_t result = RKRE_UNDEFINED;
    for (size_t i = 0; i < formula->term_count; i++) {
        const rkre_term *term = &formula->terms[i];
        if (term->op == RKRE_TERM_NUMBER)
            result = term->value;
        else if (term->op == RKRE_TERM_NAME)
            result = values[term->value];
        else if (term->op == RKRE_TERM_SELECT)
            result = rkre_operator_select(results[term->a], results[term->b], results[term->c]);
        else
            result = rkre_operator_apply(term->op, results[term->a], results[term->b]);
        results[i] = result;
    }
    return result;
}
