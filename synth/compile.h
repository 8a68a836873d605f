/* Compiles the formulas of a task over the variables that a plan supplies. */
#ifndef RKRE_SYNTH_COMPILE_H
#define RKRE_SYNTH_COMPILE_H

#include "dict/circuit.h"
#include "synth/op.h"

/* The nodes of one entry of the dictionary. */
typedef struct rkre_entry_nodes {
    int value;
    int condition; /* -1 for a plain entry */
} rkre_entry_nodes;

/* Adds every entry to `circuit`, whose inputs are the signature's. */
int rkre_compile(const rkre_formulas *formulas, const rkre_signature *signature,
                 const int64_t *constants, rkre_circuit *circuit, rkre_entry_nodes *nodes,
                 rkre_error *err);

#endif
