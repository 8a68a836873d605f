/* What is generated from a dictionary: the ISA reference, a C header and rules-ng XML. */
#ifndef RKRE_DICT_DOC_DOC_H
#define RKRE_DICT_DOC_DOC_H

#include "core/text.h"
#include "dict/formulas.h"

/* A rule of lint. Strings are never NULL. */
typedef struct rkre_doc_hazard {
    const char *name, *rule, *effect, *source;
    const rkre_register *const *registers; /* those that it concerns */
    size_t register_count;
} rkre_doc_hazard;

/* One task, with its trailer. */
typedef struct rkre_doc_example {
    const char *heading, *title;
    uint64_t *words;
    size_t word_count;
} rkre_doc_example;

/* An operator other than GEMM. dict/doc/NAME.md opens its chapter. */
typedef struct rkre_doc_operator {
    const char *name;
    rkre_formulas *formulas;
    rkre_doc_example examples[4]; /* those with no words are left out */
} rkre_doc_operator;

/* All but `dict` may be absent. report/reference.h gathers them from the folders above this one. */
typedef struct rkre_doc {
    const rkre_dict *dict;
    const rkre_formulas *gemm;
    const json_t *seen; /* a seen.json */
    const rkre_doc_hazard *hazards;
    size_t hazard_count;
    const char *example_title;
    const uint64_t *example; /* one task, with its trailer */
    size_t example_words;
    const rkre_doc_operator *operators;
    size_t operator_count;
} rkre_doc;

void rkre_doc_markdown(const rkre_doc *doc, rkre_text *text);
/* A whole page that needs no other file. */
void rkre_doc_html(const rkre_doc *doc, rkre_text *text);
/* The reference as an element, with its style and script, for a page that has page.css. */
void rkre_doc_html_part(const rkre_doc *doc, rkre_text *text);
void rkre_doc_header(const rkre_dict *dict, rkre_text *text);
void rkre_doc_xml(const rkre_dict *dict, rkre_text *text);

#endif
