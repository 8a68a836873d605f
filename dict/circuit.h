/* Many formulas compiled into one straight run of operations. Constants are folded, what formulas
 * have in common is computed once, and a run redoes only what its changed inputs reach. Fixing a
 * variable is binding its name to a constant. */
#ifndef RKRE_DICT_CIRCUIT_H
#define RKRE_DICT_CIRCUIT_H

#include "dict/formula.h"

enum {
    RKRE_CIRCUIT_MAX_INPUTS = 32,
    RKRE_CIRCUIT_MAX_NODES = 65536,
};

typedef struct rkre_circuit rkre_circuit;

/* The inputs are nodes 0 to input_count - 1. Order them from the one that changes least often. */
rkre_circuit *rkre_circuit_create(size_t input_count, rkre_error *err);
void rkre_circuit_free(rkre_circuit *circuit);

/* Each gives a node, or -1. A product with a constant 0 is 0, even of an undefined value. */
int rkre_circuit_constant(rkre_circuit *circuit, int64_t value, rkre_error *err);
int rkre_circuit_select(rkre_circuit *circuit, int condition, int a, int b, rkre_error *err);
/* `bindings` has a node for each of the formula's names. */
int rkre_circuit_formula(rkre_circuit *circuit, const rkre_formula *formula, const int *bindings,
                         rkre_error *err);

/* The last input that `node` depends on; -1 for a constant. */
int rkre_circuit_level(const rkre_circuit *circuit, int node);
/* Runs compute only the nodes that were kept, and what those need. */
void rkre_circuit_keep(rkre_circuit *circuit, int node);

/* Ends the building. Gives the value of every node; the caller sets those of the inputs. */
int64_t *rkre_circuit_finish(rkre_circuit *circuit, rkre_error *err);
/* Brings the values up to date, given that the inputs before `first_changed` are as they were in
 * the last run. */
void rkre_circuit_run(rkre_circuit *circuit, size_t first_changed);

#endif
