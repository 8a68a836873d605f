/* Gathers what the ISA reference shows: formulas, values seen, lint's rules and an example. */
#ifndef RKRE_REPORT_REFERENCE_H
#define RKRE_REPORT_REFERENCE_H

#include "dict/doc/doc.h"

typedef struct rkre_reference rkre_reference;

/* `dict` must outlive the result. `seen`, which may be NULL, replaces the dictionary's seen.json.
 */
rkre_reference *rkre_reference_open(const rkre_dict *dict, json_t *seen, rkre_error *err);
void rkre_reference_free(rkre_reference *reference);
const rkre_doc *rkre_reference_doc(const rkre_reference *reference);

#endif
