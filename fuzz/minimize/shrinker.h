/* What the parts of the minimizer share. */
#ifndef RKRE_FUZZ_MINIMIZE_SHRINKER_H
#define RKRE_FUZZ_MINIMIZE_SHRINKER_H

#include "core/util.h"
#include "fuzz/harness.h"
#include "fuzz/minimize.h"
#include "fuzz/subset.h"

typedef enum shrink_verdict {
    SHRINK_ERROR = -1,
    SHRINK_OTHER, /* it fails in another way, or no replay is left */
    SHRINK_SAME,
    SHRINK_CLEAN,
} shrink_verdict;

/* Bits of one word of the failing capture, which can be switched to another value. */
typedef struct shrink_edit {
    size_t unit;
    uint32_t word, reference;
    uint16_t offset;
    uint64_t mask, good, bad;
    const rkre_field *field;
    const char *part;
} shrink_edit;

typedef struct shrinker {
    const rkre_minimize_options *options;
    const rkre_dict *dict;
    const char *name;
    rkre_minimized *result;
    rkre_error *err;
    rkre_harness harness;

    /* The candidate is the units that `keep` marks, with their words as they stand. */
    rkre_superset source;
    bool *keep, compact;
    shrink_edit *edits;
    size_t edit_count, edit_capacity, culprit_capacity;

    /* The failure as first seen, and what the job should have left. */
    rkre_run_copy failing, expected, latest;
    size_t suspect;    /* the unit that the failure points at, or SIZE_MAX */
    rkre_span witness; /* of wrong output: some bytes that are wrong */
    bool unwritten;    /* no task claims to write them */
} shrinker;

/* judge.c */
int rkre_shrink_open(shrinker *s);
/* Runs the whole of `reader`, and notes the first failure. */
int rkre_shrink_find_failure(shrinker *s, rkre_reader *reader);
/* Runs the candidate; `observe` sees each submit. Gives 0 when no replay is left, else 1. */
int rkre_shrink_replay(shrinker *s,
                       int (*observe)(void *, rkre_replayer *, const rkre_replayed *, rkre_error *),
                       void *context);
/* Runs the candidate, and leaves in `snapshot` the failing submit, or an earlier one that failed.
 */
int rkre_shrink_shoot(shrinker *s, rkre_run_copy *snapshot);
/* Lints the candidate. Gives the number of errors, or -1. */
long rkre_shrink_lint(shrinker *s, rkre_finding_sink *sink, void *context);
shrink_verdict rkre_shrink_judge(shrinker *s);
bool rkre_shrink_same_reason(const char *a, const char *b);
/* 1 when the verdict is SHRINK_SAME, 0 when it is not, -1 on error. */
int rkre_shrink_still_fails(shrinker *s);
/* Takes `s->failing` and `s->expected`, and works out the failure, its witness and its suspect. */
void rkre_shrink_diagnose(shrinker *s);

/* reduce.c. Whether the first `count` of `items` are enough: 1, 0, or -1 on error. */
typedef int shrink_test(shrinker *s, void *context, const size_t *items, size_t count);
/* Given items that are enough together, moves a few that are enough to the front, and gives their
 * number, or -1. It takes about log2(count) tests for each that is needed. */
long rkre_shrink_reduce(shrinker *s, size_t *items, size_t count, shrink_test *test, void *context);

/* The same, but first tries each of a few items alone. Fields that must agree with one another make
 * a prefix fail for new reasons, which misleads a bisection. Gives 0 when all are not enough. */
long rkre_shrink_reduce_fields(shrinker *s, size_t *items, size_t count, shrink_test *test,
                               void *context);

/* edits.c */
void rkre_shrink_switch(shrinker *s, const shrink_edit *edit, bool good);
/* Lists how the failing capture differs from `good`, task by task. */
int rkre_shrink_list_differences(shrinker *s, const rkre_superset *good, const char *good_name);
/* Lists how a unit differs from the most similar task near it. */
int rkre_shrink_list_from_sibling(shrinker *s, size_t unit);
int rkre_shrink_add_culprit(shrinker *s, const shrink_edit *edit);

/* against.c: finds the differences from a good capture that matter, and leaves only those bad. */
int rkre_shrink_against(shrinker *s, rkre_reader *good);

/* words.c */
int rkre_shrink_words(shrinker *s);

/* reproducer.c */
int rkre_shrink_write(shrinker *s);

#endif
