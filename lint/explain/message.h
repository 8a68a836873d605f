/* What the scanner and the decoders of messages share. */
#ifndef RKRE_LINT_EXPLAIN_MESSAGE_H
#define RKRE_LINT_EXPLAIN_MESSAGE_H

#include "core/lines.h"
#include "core/util.h"
#include "lint/explain.h"

/* One message of the log, being explained. */
struct log_message {
    const char *text;    /* from its marker on */
    const char *before;  /* what stood just before the marker, such as a device's name */
    const rkre_soc *soc; /* the one that the log has named so far, or the default */
    const char *dict_folder;
    rkre_dict *dict; /* the last one that was needed */
    rkre_explanation *out;
};

/* Decoders read what data cannot, such as status bits. False when the text is something else. */
typedef bool log_decoder(log_message *message);
/* NULL when there is none of that name. */
log_decoder *rkre_explain_decoder(const char *name);
log_decoder rkre_explain_overflow;

rkre_explanation *rkre_explained_add(rkre_explained *explained, const char *kind, uint64_t line);
void rkre_explanation_free(rkre_explanation *out);
/* Starts a note and gives its text, to be added to until the next one starts. */
rkre_text *rkre_explain_note(rkre_explanation *out, const char *label);
#define EXPLAIN_NOTE(out, label, ...) rkre_text_printf(rkre_explain_note(out, label), __VA_ARGS__)
/* Record decoded values for JSON. Messages with the same values count as repeats. */
void rkre_explain_int(rkre_explanation *out, const char *name, int64_t value);
void rkre_explain_string(rkre_explanation *out, const char *name, const char *value);
/* Records a fact that causes can test, and that is not shown. */
void rkre_explain_fact(rkre_explanation *out, const char *name, int64_t value);
/* Reads "key: N" or "key = N" from the message and records it as `name`. */
bool rkre_explain_take(log_message *message, const char *key, const char *name, int64_t *value);
bool rkre_explanation_failed(const rkre_explanation *out);

/* Adds the notes on its causes, once `facts` holds all that the log says. */
int rkre_explain_causes(const rkre_catalog *catalog, rkre_explanation *out, rkre_error *err);

#endif
