/* The reference's chapters on the operators other than GEMM: formulas, and synthesized examples. */
#ifndef RKRE_REPORT_OPERATORS_H
#define RKRE_REPORT_OPERATORS_H

#include "dict/doc/doc.h"

/* A zeroed one is empty. */
typedef struct rkre_operator_chapters {
    rkre_doc_operator operators[3];
    size_t count; /* that the dictionary has formulas for */
} rkre_operator_chapters;

/* Free `chapters` afterwards, on failure too. */
int rkre_operator_chapters_gather(rkre_operator_chapters *chapters, const rkre_dict *dict,
                                  rkre_error *err);
void rkre_operator_chapters_free(rkre_operator_chapters *chapters);

#endif
