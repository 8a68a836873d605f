#include "synth/compile.h"

#include <stdlib.h>
#include <string.h>

enum {
    NOT_STARTED = -1,
    STARTED = -2,
    MAX_REFERENCE_DEPTH = 128,
};

typedef struct compiler {
    const rkre_formulas *formulas;
    const rkre_signature *signature;
    const int64_t *constants;
    rkre_circuit *circuit;
    rkre_entry_nodes *nodes;
    unsigned depth;
    rkre_error *err;
} compiler;

static int compile_entry(compiler *c, const rkre_formula_entry *entry);

static int bind(compiler *c, const rkre_formula_entry *user, const char *name)
{
    size_t inputs = c->signature->input_count;
    for (size_t i = 0; i < c->signature->variable_count; i++)
        if (strcmp(name, c->signature->variables[i]) == 0)
            return i < inputs ? (int)i
                              : rkre_circuit_constant(c->circuit, c->constants[i - inputs], c->err);
    const rkre_formula_entry *value = rkre_formulas_value(c->formulas, name);
    if (value)
        return compile_entry(c, value);
    const rkre_field *field =
        strchr(name, '.') ? rkre_dict_field(c->formulas->dict, name, NULL) : NULL;
    if (!field)
        return rkre_fail(c->err, "the formula of %s uses %s, which is no variable and no field",
                         user->name, name);
    const rkre_formula_entry *entry = rkre_formulas_entry(c->formulas, field);
    return entry ? compile_entry(c, entry) : rkre_circuit_constant(c->circuit, 0, c->err);
}

static int compile_formula(compiler *c, const rkre_formula_entry *entry,
                           const rkre_formula *formula)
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

static int compile_entry(compiler *c, const rkre_formula_entry *entry)
{
    rkre_entry_nodes *nodes = &c->nodes[entry - c->formulas->entries];
    const char *name = entry->name;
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

int rkre_compile(const rkre_formulas *formulas, const rkre_signature *signature,
                 const int64_t *constants, rkre_circuit *circuit, rkre_entry_nodes *nodes,
                 rkre_error *err)
{
    compiler c = {formulas, signature, constants, circuit, nodes, 0, err};
    for (size_t i = 0; i < formulas->entry_count; i++)
        nodes[i] = (rkre_entry_nodes){NOT_STARTED, -1};
    for (size_t i = 0; i < formulas->entry_count; i++)
        if (compile_entry(&c, &formulas->entries[i]) < 0)
            return -1;
    return 0;
}
