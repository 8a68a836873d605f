/* The formulas of an operator's tasks: NAME.json, which `rkre learn` writes, and NAME-written.json,
 * which adds what no vendor program shows. docs/dictionary.md gives their JSON.
 *
 *     rkre_formulas *formulas;
 *     if (rkre_formulas_load(dict, "gemm", &formulas, err) > 0)
 *         entry = rkre_formulas_entry(formulas, field);
 */
#ifndef RKRE_DICT_FORMULAS_H
#define RKRE_DICT_FORMULAS_H

#include <jansson.h>

#include "dict/dict.h"
#include "dict/formula.h"
#include "dict/signature.h"

/* The file of formulas that were learned over labels which are no operator's. */
#define RKRE_CUSTOM_FORMULAS "custom"

typedef enum rkre_operand_id {
    RKRE_OPERAND_A,
    RKRE_OPERAND_B,    /* the packed weights, or a second input */
    RKRE_OPERAND_C,    /* the result */
    RKRE_OPERAND_BIAS, /* with any scales of the channels */
    RKRE_OPERAND_RESIDUAL,
    RKRE_OPERAND_SCRATCH, /* between the passes of a program */
    RKRE_OPERANDS,
    RKRE_NO_OPERAND = RKRE_OPERANDS,
} rkre_operand_id;

/* Strings are never NULL; an absent one is "". */
typedef struct rkre_formula_entry {
    const rkre_field *field; /* NULL for a named value */
    const char *name;        /* the field's full name, or the value's */
    /* The field's stored number or, with an operand, the byte offset into that. A learned entry
     * whose formula is null has no text and no formula. */
    const char *text;
    rkre_formula *formula;
    rkre_operand_id operand;
    /* Where this holds, the entry replaces the field's plain one; its references to fields still
     * give their plain values. NULL for a plain entry. */
    rkre_formula *when;
    const char *when_text;
    bool learned;           /* its "origin"; otherwise written */
    rkre_evidence evidence; /* its members "source", "oracle", "confidence" and "note" */
    const json_t *json;     /* the whole entry, with any other evidence */
} rkre_formula_entry;

typedef struct rkre_formulas {
    const rkre_dict *dict;
    uint16_t *order; /* the offsets that the body writes */
    size_t order_count;
    uint32_t enable_mask;
    /* The plain entries, one per field and in the order of the dictionary's fields; then named
     * values and entries with a condition, where a later one wins. A field with no entry is 0. */
    rkre_formula_entry *entries;
    size_t entry_count, plain_count;
    json_t *learned, *written; /* the two files, with today's names of fields; NULL when absent */
    bool borrowed; /* `learned` is the built-in file, beside the registers of a folder */
} rkre_formulas;

/* Reads the files beside the registers of `dict`, which must outlive the result. For a file that a
 * folder lacks, the built-in one stands in. 1 when loaded, 0 when there are no formulas of that
 * name, -1 on error; `err` has a message in both of the latter cases. */
int rkre_formulas_load(const rkre_dict *dict, const char *name, rkre_formulas **formulas,
                       rkre_error *err);
void rkre_formulas_free(rkre_formulas *formulas);

/* The plain entry of `field`, or NULL. */
const rkre_formula_entry *rkre_formulas_entry(const rkre_formulas *formulas,
                                              const rkre_field *field);
/* The plain formula of `field` in the written file, even if a learned one stands; or NULL. */
const char *rkre_formulas_written(const rkre_formulas *formulas, const rkre_field *field);
/* The named value, or NULL. */
const rkre_formula_entry *rkre_formulas_value(const rkre_formulas *formulas, const char *name);
/* "a", "b", "c", "bias" and so on. */
const char *rkre_operand_id_name(rkre_operand_id operand);

bool rkre_signature_has(const rkre_signature *signature, const char *variable);
/* Whether a learned file is the operator's: it has its labels and, unless those come from a graph,
 * uses its variables alone. */
bool rkre_signature_owns(const rkre_signature *signature, const json_t *file);

#endif
