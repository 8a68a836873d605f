/* What the families of messages share. */
#ifndef RKRE_LINT_EXPLAIN_MESSAGE_H
#define RKRE_LINT_EXPLAIN_MESSAGE_H

#include "core/lines.h"
#include "core/util.h"
#include "lint/explain.h"

/* One message of the log, being explained. */
typedef struct log_message {
    const char *text;   /* from its marker on */
    const char *before; /* what stood just before the marker, such as a device's name */
    const rkre_soc *soc;
    const char *dict_folder;
    rkre_dict *dicts[RKRE_MAX_SOCS]; /* loaded when first needed */
    rkre_explanation *out;
} log_message;

typedef struct log_kind {
    const char *marker; /* found in any case; NULL ends a table */
    const char *name;
    /* False when the text turns out to be something else. NULL when the strings say it all. */
    bool (*explain)(log_message *message);
    const char *summary, *cause, *fix;
} log_kind;

extern const log_kind rkre_job_messages[], rkre_compiler_messages[], rkre_setup_messages[];

rkre_explanation *rkre_explained_add(rkre_explained *explained, const char *kind, uint64_t line);
/* Starts a note and gives its text, to be added to until the next one starts. */
rkre_text *rkre_explain_note(rkre_explanation *out, const char *label);
#define EXPLAIN_NOTE(out, label, ...) rkre_text_printf(rkre_explain_note(out, label), __VA_ARGS__)
/* Record decoded values for JSON. Messages with the same values count as repeats. */
void rkre_explain_int(rkre_explanation *out, const char *name, int64_t value);
void rkre_explain_string(rkre_explanation *out, const char *name, const char *value);
/* Reads "key: N" or "key = N" from the message and records it as `name`. */
bool rkre_explain_take(log_message *message, const char *key, const char *name, int64_t *value);
bool rkre_explanation_failed(const rkre_explanation *out);

/* Notes on a job that stopped after `counter` tasks: the hazards that give this. */
void rkre_explain_stall(rkre_explanation *out, int64_t counter);

#endif
