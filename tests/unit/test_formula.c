#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "core/text.h"
#include "core/util.h"
#include "dict/circuit.h"

/* Every name is 10. */
static int64_t value_of(const char *text)
{
    static const int64_t values[] = {10, 10, 10, 10};
    rkre_error err;
    rkre_formula *formula = rkre_formula_parse(text, &err);
    if (!formula)
        fail_msg("%s: %s", text, err.text);
    int64_t value = rkre_formula_eval(formula, values);
    rkre_formula_free(formula);
    return value;
}

static void assert_refused(const char *text, const char *message)
{
    rkre_error err;
    assert_null(rkre_formula_parse(text, &err));
    if (!strstr(err.text, message))
        fail_msg("%.40s: '%s' lacks '%s'", text, err.text, message);
}

static void test_values_are_pythons(void **state)
{
    static const struct {
        const char *text;
        int64_t value;
    } cases[] = {
        {"1 + 2 * 3", 7},      {"7 - 2 - 1", 4},
        {"-7 / 2", -4},        {"7 / -2", -4},
        {"-7 % 4", 1},         {"7 % -4", -1},
        {"1 << 2 + 1", 8},     {"-9 >> 1", -5},
        {"6 & 3 == 2", 1},     {"m >= 10", 1},
        {"m != 10", 0},        {"0x10 * A_B.C9", 160},
        {"010", 10},           {"min(m, 12, 3)", 3},
        {"max(-1, -m)", -1},   {"ceil_div(-7, 2)", -3},
        {"ceil_div(m, 4)", 3}, {"align(m, 4)", 12},
        {"align(12, 4)", 12},  {"select(m < 3, 1 / 0, 5)", 5},
    };
    (void)state;
    for (size_t i = 0; i < RKRE_COUNT(cases); i++)
        if (value_of(cases[i].text) != cases[i].value)
            fail_msg("%s gave %lld", cases[i].text, (long long)value_of(cases[i].text));
}

static void test_faults_are_undefined(void **state)
{
    static const char *const cases[] = {
        "m / 0",
        "m % 0",
        "align(m, 0)",
        "ceil_div(m, 0)",
        "1 << 63",
        "1 << -1",
        "0x7fffffffffffffff + 1",
        "0x7fffffffffffffff * m",
        "1 / 0 == 1 / 0",
        "select(1 / 0, 1, 1)",
        "(-0x7fffffffffffffff - 1) / -1",
    };
    (void)state;
    for (size_t i = 0; i < RKRE_COUNT(cases); i++)
        assert_true(value_of(cases[i]) == RKRE_UNDEFINED);
}

static void test_mistakes_name_their_column(void **state)
{
    (void)state;
    assert_refused("", "column 1: expected a number");
    assert_refused("m + * 2", "column 5: expected a number");
    assert_refused("(m + 1", "column 7: expected a closing bracket");
    assert_refused("m 2", "column 3: expected an operator");
    assert_refused("1 + floor(m)", "column 5: unknown function");
    assert_refused("select(m, 1)", "expected a comma");
    assert_refused("align(1, 2, 3)", "expected a closing bracket");
    assert_refused("1 < m < 3", "a second comparison");
    assert_refused("1.5", "expected a decimal");
    assert_refused("99999999999999999999", "expected a decimal");
}

static void assert_repeat_refused(const char *part, int count, const char *message)
{
    rkre_text text = {0};
    for (int i = 0; i < count; i++)
        rkre_text_puts(&text, part);
    rkre_text_puts(&text, "1");
    assert_refused(text.bytes, message);
    rkre_text_free(&text);
}

static void test_limits(void **state)
{
    (void)state;
    assert_repeat_refused("(", 100, "nested deeper than 64");
    assert_repeat_refused("-", 100, "nested deeper than 64");
    assert_repeat_refused("1+", 1000, "more than 1024 terms");
    assert_repeat_refused(" ", 5000, "longer than 4096");
}

static void test_circuit_folds_and_reruns(void **state)
{
    (void)state;
    rkre_formula *formula = rkre_formula_parse("select(fixed, slow / 4 * fast, 7)", NULL);
    rkre_circuit *circuit = rkre_circuit_create(2, NULL);
    int off[] = {rkre_circuit_constant(circuit, 0, NULL), 0, 1};
    int on[] = {rkre_circuit_constant(circuit, 1, NULL), 0, 1};
    int constant = rkre_circuit_formula(circuit, formula, off, NULL);
    int product = rkre_circuit_formula(circuit, formula, on, NULL);
    assert_int_equal(rkre_circuit_level(circuit, constant), -1);
    assert_int_equal(rkre_circuit_formula(circuit, formula, on, NULL), product);
    rkre_circuit_keep(circuit, product);
    int64_t *values = rkre_circuit_finish(circuit, NULL);
    values[0] = -9;
    values[1] = 2;
    rkre_circuit_run(circuit, 0);
    assert_int_equal(values[constant], 7);
    assert_int_equal(values[product], -6);
    values[1] = 5;
    rkre_circuit_run(circuit, 1);
    assert_int_equal(values[product], -15);
    rkre_circuit_free(circuit);
    rkre_formula_free(formula);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_values_are_pythons),
        cmocka_unit_test(test_faults_are_undefined),
        cmocka_unit_test(test_mistakes_name_their_column),
        cmocka_unit_test(test_limits),
        cmocka_unit_test(test_circuit_folds_and_reruns),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
