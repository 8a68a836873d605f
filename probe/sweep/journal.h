/* What a sweep has tried. Each shard appends to a file of its own in the sweep's folder and reads
 * all of them, so folders merge by copying. docs/no-board.md gives the format. */
#ifndef RKRE_PROBE_SWEEP_JOURNAL_H
#define RKRE_PROBE_SWEEP_JOURNAL_H

#include "core/journal.h"
#include "core/map.h"
#include "probe/probe.h"

enum {
    RKRE_SWEEP_JOURNAL_VERSION = 1,
    /* In place of an rkre_probe_end: started on a board, and never heard of again. */
    RKRE_SWEEP_IN_FLIGHT = RKRE_PROBE_END_COUNT,
};

typedef struct rkre_sweep_journal {
    rkre_journal file;
    json_t *settings;
    rkre_map ends; /* by the hash of a point's name */
} rkre_sweep_journal;

/* `settings` is the text of a JSON object. A journal of other settings in the folder is an error,
 * as is another process that writes this one. Free it afterwards, on failure too. */
int rkre_sweep_journal_open(rkre_sweep_journal *journal, const char *folder, const char *file,
                            const char *settings, rkre_error *err);
void rkre_sweep_journal_free(rkre_sweep_journal *journal);

#endif
