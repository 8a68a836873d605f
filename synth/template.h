/* The body of a task, as one file of formulas gives it: compiled for some constants, and filled in
 * for each task's inputs. One caller at a time. */
#ifndef RKRE_SYNTH_TEMPLATE_H
#define RKRE_SYNTH_TEMPLATE_H

#include "core/word.h"
#include "synth/plan.h"

typedef struct rkre_template rkre_template;

/* Leaves out the registers of `end` and later blocks. `formulas` must outlive the result. */
rkre_template *rkre_template_create(const rkre_formulas *formulas, const rkre_signature *signature,
                                    const int64_t *constants, rkre_block end, rkre_error *err);
void rkre_template_free(rkre_template *body);
/* Whether it was created with these. */
bool rkre_template_is(const rkre_template *body, const rkre_signature *signature,
                      const int64_t *constants, rkre_block end);
size_t rkre_template_length(const rkre_template *body);
const rkre_formulas *rkre_template_formulas(const rkre_template *body);

/* Computes a task. Fails if a field cannot hold its value. */
int rkre_template_compute(rkre_template *body, const int32_t *inputs, rkre_error *err);
/* Writes the words of that task. `bases` has an address for each buffer that the formulas name. */
int rkre_template_put(const rkre_template *body, const uint32_t *bases, uint64_t *words,
                      rkre_error *err);

/* A word that points into a buffer. Adding `bytes / scale << shift` to it moves it by `bytes`. */
typedef struct rkre_pointer {
    size_t word;
    rkre_operand_id buffer;
    unsigned scale, shift;
} rkre_pointer;

/* Gives their number. A NULL template has none. */
size_t rkre_template_pointers(const rkre_template *body, const rkre_pointer **pointers);

/* These two speak of the task that was computed last. The name and value of each variable, then of
 * each named value, by `index` from 0; NULL after the last. */
const char *rkre_template_variable(const rkre_template *body, size_t index, int64_t *value);
/* The entry that gave the field its value, or NULL when none did. */
const rkre_formula_entry *rkre_template_source(const rkre_template *body, const rkre_field *field,
                                               int64_t *value);

#endif
