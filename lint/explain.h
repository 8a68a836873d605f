/* Explains the messages of librknnrt, rkllm, rknpu, rocket and the IOMMU in a pasted log. */
#ifndef RKRE_LINT_EXPLAIN_H
#define RKRE_LINT_EXPLAIN_H

#include "core/reader.h"
#include "dict/dict.h"
#include "lint/explain/catalog.h"

enum {
    RKRE_EXPLAIN_MAX_LOG = 256 << 20, /* bytes */
    RKRE_EXPLAIN_MAX_MESSAGES = 1000, /* distinct ones; further ones are only counted */
    RKRE_EXPLAIN_MAX_LOCATED = 16,    /* of those, how many are looked up in a capture */
};

typedef struct rkre_note {
    const char *label; /* "status", "cause", "fix" and so on; neighbours may share one */
    rkre_text text;
} rkre_note;

/* What a message says about where a job stopped. A part that it does not give is -1. */
typedef struct rkre_clue {
    int64_t counter, task_start, task_number, core, address;
    int64_t submit; /* known only when the message came from a capture */
} rkre_clue;

/* One message, however often it was repeated. Its texts may hold bytes of the log. */
typedef struct rkre_explanation {
    const char *kind; /* a stable name */
    uint64_t line, count;
    const json_t *entry; /* of the catalog; NULL for a capture's failure */
    rkre_text quote, summary;
    rkre_text members; /* what was decoded, as JSON members */
    json_t *facts;     /* those values, and what the rest of the log says */
    json_t *causes;    /* their names, the likeliest first */
    rkre_note *notes;
    size_t note_count, note_capacity;
    size_t first_guess; /* the notes from here on are those of `causes` */
    rkre_clue clue;
    bool failed; /* out of memory */
} rkre_explanation;

/* A zeroed one is empty. Add to the catalog before explaining a log. */
typedef struct rkre_explained {
    rkre_catalog catalog;
    rkre_explanation *items;
    size_t count, capacity;
    uint64_t left_out;
} rkre_explained;

/* What the user knows, which outranks the log. Each may be NULL. */
typedef struct rkre_explain_options {
    const rkre_soc *soc;
    const char *driver, *dict_folder;
} rkre_explain_options;

int rkre_explain_log(const void *log, size_t size, const rkre_explain_options *options,
                     rkre_explained *explained, rkre_error *err);
/* Adds the submits that the capture itself records as failed. */
int rkre_explain_failures(rkre_reader *reader, rkre_explained *explained, rkre_error *err);
/* Adds to each message about a job the task that it points at, and what lint finds there. */
int rkre_explain_locate(rkre_reader *reader, const rkre_dict *dict, rkre_explained *explained,
                        rkre_error *err);
void rkre_explained_free(rkre_explained *explained);

#endif
