#include "synth/gemm/compile.h"

#include <stdlib.h>
#include <string.h>

enum {
    NOT_STARTED = -1,
    STARTED = -2,
    MAX_REFERENCE_DEPTH = 128,
};

typedef struct compiler {
    const rkre_gemm_dict *formulas;
    const int64_t *variables;
    rkre_circuit *circuit;
    rkre_entry_nodes *nodes;
    unsigned depth;
    rkre_error *err;
} compiler;

const char *rkre_variable_name(rkre_gemm_variable variable)
{
    static const char *const names[RKRE_VARIABLE_COUNT] = {
        [RKRE_VAR_K] = "k",
        [RKRE_VAR_N] = "n",
        [RKRE_VAR_FOLD_WIDTH] = "fold_width",
        [RKRE_VAR_M] = "m",
        [RKRE_VAR_TASKS] = "tasks",
        [RKRE_VAR_FULL_M] = "full_m",
        [RKRE_VAR_FOLD_BANKS] = "fold_banks",
        [RKRE_VAR_TILE_M] = "tile_m",
        [RKRE_VAR_TILE_LINES] = "tile_lines",
        [RKRE_VAR_TILE_N] = "tile_n",
        [RKRE_VAR_M0] = "m0",
        [RKRE_VAR_N0] = "n0",
        [RKRE_VAR_TASK] = "task",
        [RKRE_VAR_DTYPE] = "dtype",
        [RKRE_VAR_BITS] = "bits",
        [RKRE_VAR_AC_NATIVE] = "ac_native",
        [RKRE_VAR_B_NATIVE] = "b_native",
        [RKRE_VAR_CORE_MASK] = "core_mask",
        [RKRE_VAR_FOLDED] = "folded",
        [RKRE_VAR_IN_TYPE] = "in_type",
        [RKRE_VAR_OUT_TYPE] = "out_type",
        [RKRE_VAR_OUT_BITS] = "out_bits",
        [RKRE_VAR_OUT_SCALE] = "out_scale",
        [RKRE_VAR_OUT_SHIFT] = "out_shift",
        [RKRE_VAR_OUT_OFFSET] = "out_offset",
    };
    return names[variable];
}

static int compile_entry(compiler *c, const rkre_gemm_entry *entry);

static int bind(compiler *c, const rkre_gemm_entry *user, const char *name)
{
    for (int variable = 0; variable < RKRE_VARIABLE_COUNT; variable++) {
        if (strcmp(name, rkre_variable_name(variable)) != 0)
            continue;
        if (variable < RKRE_INPUT_COUNT)
            return variable;
        return rkre_circuit_constant(c->circuit, c->variables[variable], c->err);
    }
    const rkre_field *field =
        strchr(name, '.') ? rkre_dict_field(c->formulas->dict, name, NULL) : NULL;
    if (!field)
        return rkre_fail(c->err, "the formula of %s uses %s, which is no variable and no field",
                         user->field->full_name, name);
    const rkre_gemm_entry *entry = rkre_gemm_dict_entry(c->formulas, field);
    return entry ? compile_entry(c, entry) : rkre_circuit_constant(c->circuit, 0, c->err);
}

static int compile_formula(compiler *c, const rkre_gemm_entry *entry, const rkre_formula *formula)
{
    int *bindings = calloc(formula->name_count + 1, sizeof *bindings);
    if (!bindings)
        return rkre_fail_memory(c->err);
    int node = 0;
    for (size_t i = 0; node >= 0 && i < formula->name_count; i++)
        node = bindings[i] = bind(c, entry, formula->names[i]);
    if (node >= 0)
        node = rkre_circuit_formula(c->circuit, formula, bindings, c->err);
    free(bindings);
    return node;
}

static int compile_entry(compiler *c, const rkre_gemm_entry *entry)
{
    rkre_entry_nodes *nodes = &c->nodes[entry - c->formulas->entries];
    const char *name = entry->field->full_name;
    if (nodes->value == STARTED)
        return rkre_fail(c->err, "the formula of %s depends on itself", name);
    if (nodes->value != NOT_STARTED)
        return nodes->value;
    if (!entry->formula)
        return rkre_fail(c->err, "the dictionary has no formula for %s; learn from more captures",
                         name);
    if (c->depth == MAX_REFERENCE_DEPTH)
        return rkre_fail(c->err, "references to fields run deeper than %d at %s",
                         MAX_REFERENCE_DEPTH, name);
    nodes->value = STARTED;
    c->depth++;
    nodes->value = compile_formula(c, entry, entry->formula);
    c->depth--;
    if (nodes->value >= 0 && entry->when &&
        (nodes->condition = compile_formula(c, entry, entry->when)) < 0)
        return -1;
    return nodes->value;
}

int rkre_gemm_compile(const rkre_gemm_dict *formulas, const int64_t variables[RKRE_VARIABLE_COUNT],
                      rkre_circuit *circuit, rkre_entry_nodes *nodes, rkre_error *err)
{
    compiler c = {formulas, variables, circuit, nodes, 0, err};
    for (size_t i = 0; i < formulas->entry_count; i++)
        nodes[i] = (rkre_entry_nodes){NOT_STARTED, -1};
    for (size_t i = 0; i < formulas->entry_count; i++)
        if (compile_entry(&c, &formulas->entries[i]) < 0)
            return -1;
    return 0;
}
