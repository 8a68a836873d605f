/* The formula parser, and the circuit against the plain evaluator. */
#include <stdlib.h>
#include <string.h>

#include "core/util.h"
#include "dict/circuit.h"

enum {
    INPUTS = 4
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Every other name is an input; the rest are fixed, which makes the circuit fold them. */
static void compare(const rkre_formula *formula, uint64_t seed)
{
    int64_t values[RKRE_FORMULA_MAX_TERMS], inputs[INPUTS];
    int bindings[RKRE_FORMULA_MAX_TERMS];
    rkre_circuit *circuit = rkre_circuit_create(INPUTS, NULL);
    for (size_t i = 0; i < INPUTS; i++)
        inputs[i] = (int64_t)rkre_random(&seed) >> rkre_random(&seed) % 64;
    for (size_t i = 0; i < formula->name_count; i++) {
        values[i] = i % 2 ? (int64_t)(rkre_random(&seed) % 5) : inputs[i / 2 % INPUTS];
        bindings[i] =
            i % 2 ? rkre_circuit_constant(circuit, values[i], NULL) : (int)(i / 2 % INPUTS);
    }
    int node = rkre_circuit_formula(circuit, formula, bindings, NULL);
    rkre_circuit_keep(circuit, node);
    int64_t *results = rkre_circuit_finish(circuit, NULL);
    memcpy(results, inputs, sizeof inputs);
    rkre_circuit_run(circuit, 0);
    int64_t expected = rkre_formula_eval(formula, values);
    if (expected != RKRE_UNDEFINED && results[node] != expected)
        abort();
    rkre_circuit_free(circuit);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size);
    rkre_error err;
    rkre_formula *formula = rkre_formula_parse(text, &err);
    if (formula)
        compare(formula, size);
    rkre_formula_free(formula);
    free(text);
    return 0;
}
