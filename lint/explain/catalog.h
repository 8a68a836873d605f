/* What explain knows: the facts that a log can state, its messages and their causes. It is
 * lint/explain/messages.json, after the user's own files. docs/explain.md gives the format. */
#ifndef RKRE_LINT_EXPLAIN_CATALOG_H
#define RKRE_LINT_EXPLAIN_CATALOG_H

#include <jansson.h>
#include <regex.h>

#include "core/text.h"

typedef struct log_message log_message;

/* One marker of a fact or a message. */
typedef struct log_matcher {
    json_t *entry;
    char *marker; /* in lower case */
    bool is_fact;
    regex_t *pattern, *except;             /* each may be NULL */
    bool (*decoder)(log_message *message); /* may be NULL */
} log_matcher;

/* A zeroed one is empty. */
typedef struct rkre_catalog {
    json_t *files, *causes;
    log_matcher *matchers; /* in the order of the files */
    size_t count, capacity;
} rkre_catalog;

/* Adds the file at `path`, or with NULL the built-in one. */
int rkre_catalog_add(rkre_catalog *catalog, const char *path, rkre_error *err);
void rkre_catalog_free(rkre_catalog *catalog);

/* Item `index` of a member that is a string or a list of strings; NULL past its end. */
const char *rkre_entry_item(const json_t *entry, const char *key, size_t index);

/* Whether `facts` meet a condition such as "rkllm and driver_version<0.9.7". A fact that is not
 * known meets none. -1 if that is no condition. */
int rkre_condition_holds(const char *condition, const json_t *facts);
/* Whether the entry's "when" and "unless" let it through. */
bool rkre_entry_applies(const json_t *entry, const json_t *facts);
/* Appends `template` with each {name} filled in. A [[part]] is left out if a fact in it is not
 * known. */
void rkre_fill_template(rkre_text *text, const char *template, const json_t *facts);

#endif
