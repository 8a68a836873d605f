/* A capture in memory, from which smaller captures with only some of its tasks are built. */
#ifndef RKRE_FUZZ_SUBSET_H
#define RKRE_FUZZ_SUBSET_H

#include "core/reader.h"
#include "dict/dict.h"

/* One task that runs on one core. */
typedef struct rkre_unit {
    size_t event; /* its submit's place in the capture */
    uint32_t submit, core;
    rkre_task *task;                /* in the capture; its words may be edited between builds */
    bool last;                      /* of its core's range */
    const struct rkre_layer *layer; /* or NULL */
} rkre_unit;

typedef struct rkre_superset {
    rkre_capture capture;
    rkre_unit *units; /* in the order of submits, cores and tasks */
    size_t unit_count, unit_capacity;
} rkre_superset;

/* `source` starts zeroed and is to be cleared on failure too. Close the reader after it. */
int rkre_superset_load(rkre_superset *source, rkre_reader *reader, rkre_error *err);
void rkre_superset_free(rkre_superset *source);

/* Builds a capture of the units that `keep` marks, which are at least one. Links that led to a
 * task left out are renewed; the others stay as they are, right or wrong. What earlier jobs wrote
 * becomes plain contents, and nothing is recorded of the last job's result. With `compact`, words
 * of a body that are zero go. */
int rkre_subset_build(const rkre_superset *source, const bool *keep, bool compact,
                      rkre_capture *out, rkre_error *err);
/* Drops the buffers and the contents that no task touches. */
int rkre_subset_trim(rkre_capture *capture, const rkre_dict *dict, rkre_error *err);

/* Whether the task ends in the usual four words. */
bool rkre_task_has_trailer(const rkre_task *task);

#endif
