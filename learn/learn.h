/* Learns a formula for each field from labelled captures. docs/learn.md says how, and how well. */
#ifndef RKRE_LEARN_LEARN_H
#define RKRE_LEARN_LEARN_H

#include <jansson.h>

#include "learn/fit.h"

/* What these point to must outlive the learner. A zeroed one is the default. */
typedef struct rkre_learn_options {
    const rkre_signature *signature; /* of the operator that the captures may be of */
    /* Maps the registers afresh, with names from this other chip's dictionary. */
    const rkre_dict *like;
    const char *const *ignored_labels; /* ends with NULL */
    rkre_fit_progress *progress;
    void *context;
} rkre_learn_options;

/* A field of a register that the tasks write. */
typedef struct rkre_learned {
    const rkre_field *field;
    bool proposed;       /* the dictionary did not have it */
    const char *buffer;  /* for an address: what its values are offsets into; else NULL */
    const char *defines; /* the tile variable that was read from it, or NULL */
    char *formula;       /* NULL where none fits; the fit's state says why */
    bool is_curve_fit;   /* too involved for a rule that someone wrote down */
    /* The search found only a curve fit, and the dictionary's written formula holds on every
     * sample. That is then `formula`. */
    bool is_general;
    char *rivals[RKRE_RIVALS];
    size_t rival_count;
    uint64_t variables; /* of the frame's table, on which the formula depends, a bit each */
    const rkre_fit *fit;
} rkre_learned;

typedef struct rkre_learner rkre_learner;

/* `dict` must outlive the learner. `options` may be NULL. */
rkre_learner *rkre_learner_create(const rkre_dict *dict, const rkre_learn_options *options,
                                  rkre_error *err);
void rkre_learner_free(rkre_learner *learner);

/* Reads a capture to its end. This discards the results of an earlier solve. */
int rkre_learner_add(rkre_learner *learner, rkre_reader *reader, rkre_error *err);
/* The same for a network that only tests the formulas. */
int rkre_learner_hold_back(rkre_learner *learner, rkre_reader *reader, rkre_error *err);
int rkre_learner_solve(rkre_learner *learner, rkre_error *err);

/* The rest are for after a solve. Fields come by rising offset, and highest bits first. */
const rkre_learned *rkre_learner_fields(const rkre_learner *learner, size_t *count);
/* The samples: rows, their variables, and the capture of each. A fit's values are by row. */
const rkre_frame *rkre_learner_frame(const rkre_learner *learner);
/* The dictionary's formulas of the operator, or NULL. */
const rkre_formulas *rkre_learner_formulas(const rkre_learner *learner);
/* The dictionary's registers.json, with what was proposed. */
const json_t *rkre_learner_registers(const rkre_learner *learner);

/* How many fields have a rival that disagrees with their formula for a one-task job with these
 * labels. A capture there would decide between them. */
size_t rkre_learner_doubt(const rkre_learner *learner, const rkre_label *labels, size_t count);

#endif
