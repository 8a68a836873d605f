/* Fitting many columns at once: the easy ones first, so that their results can serve as variables
 * for the hard ones. */
#ifndef RKRE_LEARN_FIT_H
#define RKRE_LEARN_FIT_H

#include "learn/frame.h"
#include "learn/solve/solver.h"

typedef enum rkre_fit_state {
    RKRE_FIT_OPEN,
    RKRE_FIT_CONSTANT,
    RKRE_FIT_SOLVED,
    RKRE_FIT_NONE,          /* nothing believable fits */
    RKRE_FIT_CONTRADICTORY, /* samples with the same variables have different values */
    RKRE_FIT_ABANDONED,     /* the limit on work was reached */
} rkre_fit_state;

typedef struct rkre_fit {
    /* The caller sets these, and owns them. */
    const char *name;         /* by which other formulas may refer to it; NULL if they may not */
    const int64_t *values;    /* by row */
    const int64_t *as_signed; /* another reading of the same bits to try, or NULL */
    rkre_rows rows;

    rkre_fit_state state;
    rkre_answer answer;
    bool is_signed;
    /* The rows that the search did not see, and how many of them its formula got right. If not all,
     * the answer comes from a second search, which saw them. */
    size_t held_back, held_right;
    /* Among layers, a formula may miss some rows, and is never searched for again. The caller frees
     * both. */
    rkre_rows outliers;
    int64_t *predicted; /* by row, as other formulas see it */

    int evidence;
    bool sees_all;
    unsigned searched; /* the passes made so far, over these variables */
    uint64_t searched_over;
    struct rkre_fit *same_as; /* an earlier fit with the same values */
} rkre_fit;

static inline bool rkre_fit_misses(const rkre_fit *fit, size_t row)
{
    return fit->outliers.bits && rkre_rows_has(fit->outliers, row);
}

static inline const int64_t *rkre_fit_target(const rkre_fit *fit)
{
    return fit->is_signed ? fit->as_signed : fit->values;
}

typedef void rkre_fit_progress(void *context, size_t settled, size_t total);

typedef struct rkre_fitter {
    rkre_frame *frame;
    rkre_solver *solver; /* over the frame's useful variables */
    rkre_fit_progress *progress;
    void *context;
    /* For each variable that is a fit, its formula. */
    const rkre_expr *definitions[RKRE_MAX_VARIABLES];
} rkre_fitter;

int rkre_fit_all(rkre_fitter *fitter, rkre_fit *fits, size_t count, rkre_error *err);

#endif
