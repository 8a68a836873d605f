/* The formulas of a GEMM task: gemm.json, which `rkre learn` writes, and gemm-written.json, which
 * adds what no vendor program shows. docs/gemm.md gives their JSON and their variables. */
#ifndef RKRE_DICT_GEMM_H
#define RKRE_DICT_GEMM_H

#include <jansson.h>

#include "dict/dict.h"
#include "dict/formula.h"

typedef enum rkre_gemm_operand {
    RKRE_GEMM_A,
    RKRE_GEMM_B, /* the packed weights */
    RKRE_GEMM_C,
    RKRE_GEMM_OPERANDS,
    RKRE_GEMM_NO_OPERAND = RKRE_GEMM_OPERANDS,
} rkre_gemm_operand;

/* Strings are never NULL; an absent one is "". */
typedef struct rkre_gemm_entry {
    const rkre_field *field;
    /* The field's stored number or, with an operand, the byte offset into that. A learned entry
     * whose formula is null has no text and no formula. */
    const char *text;
    rkre_formula *formula;
    rkre_gemm_operand operand;
    /* Where this holds, the entry replaces the field's plain one; its references to fields still
     * give their plain values. NULL for a plain entry. */
    rkre_formula *when;
    const char *when_text;
    bool learned;           /* its "origin"; otherwise written */
    rkre_evidence evidence; /* its members "source", "oracle", "confidence" and "note" */
    const json_t *json;     /* the whole entry, with any other evidence */
} rkre_gemm_entry;

typedef struct rkre_gemm_dict {
    const rkre_dict *dict;
    uint16_t *order; /* the offsets that the body writes */
    size_t order_count;
    uint32_t enable_mask;
    /* The plain entries, one per field and in the order of the dictionary's fields; then those with
     * a condition, where a later one wins. A field with no entry is 0. */
    rkre_gemm_entry *entries;
    size_t entry_count, plain_count;
    json_t *learned, *written; /* the two files; NULL when absent */
} rkre_gemm_dict;

/* Reads the files beside the registers of `dict`, which must outlive the result. A folder with no
 * gemm-written.json has the built-in one, less the entries for fields that `dict` lacks. 1 when
 * loaded, 0 when the SoC or the folder has no formulas, -1 on error; `err` has a message in both of
 * the latter cases. */
int rkre_gemm_dict_load(const rkre_dict *dict, rkre_gemm_dict **gemm, rkre_error *err);
void rkre_gemm_dict_free(rkre_gemm_dict *gemm);

/* The plain entry of `field`, or NULL. */
const rkre_gemm_entry *rkre_gemm_dict_entry(const rkre_gemm_dict *gemm, const rkre_field *field);
/* "a", "b" or "c". */
const char *rkre_gemm_operand_name(rkre_gemm_operand operand);

#endif
