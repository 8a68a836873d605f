/* Building the explanation of one message. */
#include <stdlib.h>

#include "core/output.h"
#include "lint/explain/message.h"

rkre_explanation *rkre_explained_add(rkre_explained *explained, const char *kind, uint64_t line)
{
    rkre_explanation *out = RKRE_PUSH(explained->items, explained->count, explained->capacity);
    if (out)
        *out = (rkre_explanation){.kind = kind,
                                  .line = line,
                                  .count = 1,
                                  .facts = json_object(),
                                  .causes = json_array(),
                                  .clue = {-1, -1, -1, -1, -1, -1}};
    return out;
}

void rkre_explanation_free(rkre_explanation *out)
{
    for (size_t i = 0; i < out->note_count; i++)
        rkre_text_free(&out->notes[i].text);
    free(out->notes);
    rkre_text_free(&out->quote);
    rkre_text_free(&out->summary);
    rkre_text_free(&out->members);
    json_decref(out->facts);
    json_decref(out->causes);
}

void rkre_explained_free(rkre_explained *explained)
{
    for (size_t i = 0; i < explained->count; i++)
        rkre_explanation_free(&explained->items[i]);
    free(explained->items);
    rkre_catalog_free(&explained->catalog);
    *explained = (rkre_explained){0};
}

rkre_text *rkre_explain_note(rkre_explanation *out, const char *label)
{
    rkre_note *note = RKRE_PUSH(out->notes, out->note_count, out->note_capacity);
    if (!note) {
        out->failed = true;
        return &out->summary;
    }
    note->label = label;
    return &note->text;
}

void rkre_explain_fact(rkre_explanation *out, const char *name, int64_t value)
{
    out->failed |= json_object_set_new(out->facts, name, json_integer(value)) < 0;
}

void rkre_explain_int(rkre_explanation *out, const char *name, int64_t value)
{
    rkre_put(&out->members, name, value);
    rkre_explain_fact(out, name, value);
}

void rkre_explain_string(rkre_explanation *out, const char *name, const char *value)
{
    rkre_put(&out->members, name, value);
    out->failed |= json_object_set_new(out->facts, name, json_string_nocheck(value)) < 0;
}

bool rkre_explain_take(log_message *message, const char *key, const char *name, int64_t *value)
{
    uint64_t number;
    if (!rkre_line_number(message->text, key, &number))
        return false;
    /* No message holds more, and this keeps later sums from overflowing. */
    *value = RKRE_MAX(RKRE_MIN((int64_t)number, 1LL << 52), -(1LL << 52));
    if (name)
        rkre_explain_int(message->out, name, *value);
    return true;
}

bool rkre_explanation_failed(const rkre_explanation *out)
{
    bool failed = out->failed || out->quote.failed || out->summary.failed || out->members.failed;
    for (size_t i = 0; i < out->note_count; i++)
        failed |= out->notes[i].text.failed;
    return failed;
}
