/* The state of one comparison. A failure sticks in `status`, and later reports do nothing. */
#ifndef RKRE_DIFF_COMPARE_DIFFER_H
#define RKRE_DIFF_COMPARE_DIFFER_H

#include "diff/compare.h"
#include "diff/compare/outline.h"

typedef struct rkre_differ {
    rkre_outline sides[2];
    const rkre_diff_options *options;
    rkre_diff_totals *totals;
    rkre_error *err;
    int status;

    uint32_t unknown; /* on either side */
    bool same_driver;
    bool layers_alone; /* one side is a program for the layers that are chosen of the other */
    const rkre_field **counterparts; /* B's field for each of A's; NULL when the SoC is the same */
    uint32_t *partners[2];           /* of each buffer, or RKRE_NONE */
    rkre_map roles[2];               /* of the buffers that jobs use */
    rkre_map compared;               /* pairs of buffers and of snapshots that are done */

    /* The difference being put together. */
    rkre_diff_place places[2];
    rkre_text name, values[2], detail;
} rkre_differ;

bool rkre_differ_wants(const rkre_differ *d, rkre_diff_part part);
/* Whether `places` lie in a layer that is compared. */
bool rkre_differ_is_chosen(const rkre_differ *d);
/* Notes why a part is not compared in full. */
void rkre_differ_skip(rkre_differ *d, rkre_diff_part part, const char *why);
/* Reports and empties the texts. `offset` is a register's, or -1. */
void rkre_differ_report(rkre_differ *d, rkre_diff_part part, const rkre_field *field,
                        int32_t offset);
/* Reports two numbers, if they differ. */
void rkre_differ_numbers(rkre_differ *d, rkre_diff_part part, const char *name, int64_t a,
                         int64_t b, bool hex);
void rkre_differ_out_of_memory(rkre_differ *d);

/* Aligns everything, and calls the two below. */
void rkre_differ_match(rkre_differ *d);
/* `retiled` when the tasks stand for groups of different sizes, whose links must differ. */
void rkre_differ_tasks(rkre_differ *d, const rkre_outline_task *const tasks[2], bool retiled);
void rkre_differ_submits(rkre_differ *d, const rkre_outline_submit *const submits[2]);

void rkre_differ_find_roles(rkre_differ *d);
/* Whether two buffers that these tasks use alike are counterparts. They become so on first sight.
 */
bool rkre_differ_pair(rkre_differ *d, const uint32_t buffers[2],
                      const rkre_outline_task *const tasks[2]);
/* Sizes, syncs and contents. */
void rkre_differ_memory(rkre_differ *d, const rkre_outline_submit *const submits[2]);

#endif
