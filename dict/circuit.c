#include "dict/circuit.h"

#include <stdlib.h>

#include "core/map.h"
#include "core/util.h"

typedef struct gate {
    uint16_t op, out, a, b, c;
} gate;

typedef struct node {
    gate gate;
    int level;
    unsigned depth; /* the longest chain of gates that ends here */
    bool kept;
    int64_t constant;
} node;

struct rkre_circuit {
    size_t input_count;
    node *nodes; /* operands come before their use */
    size_t node_count, node_capacity;
    rkre_map by_value, by_gate;
    int64_t *values;
    gate *gates;                               /* by level */
    size_t start[RKRE_CIRCUIT_MAX_INPUTS + 1]; /* of each level's gates, then their end */
};

static int add_node(rkre_circuit *circuit, node added, rkre_error *err)
{
    if (circuit->node_count == RKRE_CIRCUIT_MAX_NODES)
        return rkre_fail(err, "the formulas have more than %d terms", RKRE_CIRCUIT_MAX_NODES);
    if (!RKRE_RESERVE(circuit->nodes, circuit->node_capacity, circuit->node_count + 1))
        return rkre_fail_memory(err);
    added.gate.out = (uint16_t)circuit->node_count;
    circuit->nodes[circuit->node_count] = added;
    return (int)circuit->node_count++;
}

static int add_once(rkre_circuit *circuit, rkre_map *known, uint64_t key, node added,
                    rkre_error *err)
{
    const uint64_t *found = rkre_map_get(known, key);
    if (found)
        return (int)*found;
    int index = add_node(circuit, added, err);
    if (index >= 0 && !rkre_map_put(known, key, (uint64_t)index))
        return rkre_fail_memory(err);
    return index;
}

rkre_circuit *rkre_circuit_create(size_t input_count, rkre_error *err)
{
    if (input_count > RKRE_CIRCUIT_MAX_INPUTS) {
        rkre_error_set(err, "more than %d variables", RKRE_CIRCUIT_MAX_INPUTS);
        return NULL;
    }
    rkre_circuit *circuit = calloc(1, sizeof *circuit);
    if (!circuit) {
        (void)rkre_fail_memory(err);
        return NULL;
    }
    circuit->input_count = input_count;
    for (size_t i = 0; i < input_count; i++) {
        if (add_node(circuit, (node){.gate.op = RKRE_TERM_NAME, .level = (int)i}, err) < 0) {
            rkre_circuit_free(circuit);
            return NULL;
        }
    }
    return circuit;
}

void rkre_circuit_free(rkre_circuit *circuit)
{
    if (!circuit)
        return;
    rkre_map_free(&circuit->by_value);
    rkre_map_free(&circuit->by_gate);
    free(circuit->nodes);
    free(circuit->values);
    free(circuit->gates);
    free(circuit);
}

int rkre_circuit_constant(rkre_circuit *circuit, int64_t value, rkre_error *err)
{
    node added = {.gate.op = RKRE_TERM_NUMBER, .level = -1, .constant = value};
    return add_once(circuit, &circuit->by_value, (uint64_t)value, added, err);
}

int rkre_circuit_level(const rkre_circuit *circuit, int index)
{
    return circuit->nodes[index].level;
}

static int add_gate(rkre_circuit *circuit, rkre_operator op, int a, int b, int c, rkre_error *err)
{
    if (a < 0 || b < 0 || c < 0)
        return -1;
    const node *nodes = circuit->nodes;
    node added = {
        .gate = {.op = op, .a = (uint16_t)a, .b = (uint16_t)b, .c = (uint16_t)c},
        .level = RKRE_MAX(nodes[a].level, RKRE_MAX(nodes[b].level, nodes[c].level)),
        .depth = 1 + RKRE_MAX(nodes[a].depth, RKRE_MAX(nodes[b].depth, nodes[c].depth)),
    };
    uint64_t key = (uint64_t)op << 48 | (uint64_t)a << 32 | (uint64_t)b << 16 | (uint64_t)c;
    return add_once(circuit, &circuit->by_gate, key, added, err);
}

int rkre_circuit_select(rkre_circuit *circuit, int condition, int a, int b, rkre_error *err)
{
    if (condition < 0 || a < 0 || b < 0)
        return -1;
    const node *test = &circuit->nodes[condition];
    if (test->level >= 0)
        return add_gate(circuit, RKRE_TERM_SELECT, condition, a, b, err);
    if (test->constant == RKRE_UNDEFINED)
        return condition;
    return test->constant ? a : b;
}

static int add_with_constant(rkre_circuit *circuit, rkre_operator op, int a, int b, rkre_error *err)
{
    int64_t value = circuit->nodes[b].constant;
    bool adds = op == RKRE_TERM_ADD || op == RKRE_TERM_SUBTRACT;
    bool scales = op == RKRE_TERM_MULTIPLY || op == RKRE_TERM_DIVIDE || op == RKRE_TERM_CEIL_DIV;
    if ((value == 0 && adds) || (value == 1 && scales))
        return a;
    if (value == 0 && (op == RKRE_TERM_MULTIPLY || op == RKRE_TERM_AND))
        return b;
    bool power_of_two = value > 0 && (value & (value - 1)) == 0;
    if (power_of_two && op == RKRE_TERM_DIVIDE) {
        op = RKRE_TERM_SHIFT_RIGHT;
        b = rkre_circuit_constant(circuit, __builtin_ctzll((uint64_t)value), err);
    } else if (power_of_two && op == RKRE_TERM_MODULO) {
        op = RKRE_TERM_AND;
        b = rkre_circuit_constant(circuit, value - 1, err);
    }
    return add_gate(circuit, op, a, b, b, err);
}

static int add_binary(rkre_circuit *circuit, rkre_operator op, int a, int b, rkre_error *err)
{
    const node *left = &circuit->nodes[a], *right = &circuit->nodes[b];
    if (left->level < 0 && right->level < 0) {
        int64_t value = rkre_operator_apply(op, left->constant, right->constant);
        return rkre_circuit_constant(circuit, value, err);
    }
    bool commutes = op == RKRE_TERM_ADD || op == RKRE_TERM_MULTIPLY || op == RKRE_TERM_AND;
    if (commutes && left->level < right->level)
        return add_binary(circuit, op, b, a, err);
    if (right->level < 0)
        return add_with_constant(circuit, op, a, b, err);
    return add_gate(circuit, op, a, b, b, err);
}

int rkre_circuit_formula(rkre_circuit *circuit, const rkre_formula *formula, const int *bindings,
                         rkre_error *err)
{
    int nodes[RKRE_FORMULA_MAX_TERMS];
    int last = 0;
    for (size_t i = 0; last >= 0 && i < formula->term_count; i++) {
        const rkre_term *term = &formula->terms[i];
        if (term->op == RKRE_TERM_NUMBER)
            last = rkre_circuit_constant(circuit, term->value, err);
        else if (term->op == RKRE_TERM_NAME)
            last = bindings[term->value];
        else if (term->op == RKRE_TERM_SELECT)
            last =
                rkre_circuit_select(circuit, nodes[term->a], nodes[term->b], nodes[term->c], err);
        else
            last = add_binary(circuit, term->op, nodes[term->a], nodes[term->b], err);
        nodes[i] = last;
    }
    return last;
}

void rkre_circuit_keep(rkre_circuit *circuit, int index)
{
    circuit->nodes[index].kept = true;
}

static bool runs(const node *candidate)
{
    return candidate->kept && candidate->level >= 0 && candidate->gate.op != RKRE_TERM_NAME;
}

/* Gates of one depth do not wait for each other, so the processor overlaps them. */
static int compare_gates(const void *left, const void *right, void *context)
{
    const node *nodes = context;
    const gate *a = left, *b = right;
    if (nodes[a->out].depth != nodes[b->out].depth)
        return nodes[a->out].depth < nodes[b->out].depth ? -1 : 1;
    return a->op != b->op ? a->op - b->op : a->out - b->out;
}

int64_t *rkre_circuit_finish(rkre_circuit *circuit, rkre_error *err)
{
    node *nodes = circuit->nodes;
    circuit->values = calloc(circuit->node_count + 1, sizeof *circuit->values);
    circuit->gates = calloc(circuit->node_count + 1, sizeof *circuit->gates);
    if (!circuit->values || !circuit->gates) {
        (void)rkre_fail_memory(err);
        return NULL;
    }
    for (size_t i = circuit->node_count; i-- > 0;) {
        const gate *own = &nodes[i].gate;
        circuit->values[i] = nodes[i].constant;
        if (runs(&nodes[i]))
            nodes[own->a].kept = nodes[own->b].kept = nodes[own->c].kept = true;
    }
    size_t count = 0;
    for (size_t level = 0; level < circuit->input_count; level++) {
        for (size_t i = 0; i < circuit->node_count; i++)
            if (runs(&nodes[i]) && nodes[i].level == (int)level)
                circuit->gates[count++] = nodes[i].gate;
        qsort_r(circuit->gates + circuit->start[level], count - circuit->start[level], sizeof(gate),
                compare_gates, nodes);
        circuit->start[level + 1] = count;
    }
    return circuit->values;
}

void rkre_circuit_run(rkre_circuit *circuit, size_t first_changed)
{
    int64_t *values = circuit->values;
    const gate *end = circuit->gates + circuit->start[circuit->input_count];
    for (const gate *at = circuit->gates + circuit->start[first_changed]; at < end; at++) {
        if (at->op == RKRE_TERM_SELECT)
            values[at->out] = rkre_operator_select(values[at->a], values[at->b], values[at->c]);
        else
            values[at->out] = rkre_operator_apply(at->op, values[at->a], values[at->b]);
    }
}
