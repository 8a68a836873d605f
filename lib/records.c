/* The results of a call, as lines of JSON. */
#include <jansson.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "lib/handles.h"

struct rkre_records {
    rkre_results results;
    size_t count;
    struct record {
        const char *line;
        json_t *_Atomic parsed; /* once a member has been asked for */
    } items[];
};

static void add_note(rkre_results *results, const char *note)
{
    if (note && !strstr(rkre_text_string(&results->notes), note))
        rkre_text_printf(&results->notes, "%s\n", note);
}

void rkre_results_close(rkre_results *results, rkre_reader *reader)
{
    if (!reader)
        return;
    add_note(results, rkre_reader_cut(reader));
    add_note(results, rkre_reader_data_trouble(reader));
    rkre_reader_free(reader);
}

static void free_results(rkre_results *results)
{
    rkre_text_free(&results->json);
    rkre_text_free(&results->notes);
}

rkre_records *rkre_results_finish(rkre_results *results, int status, rkre_error *err)
{
    size_t count = 0;
    for (size_t i = 0; i < results->json.length; i++)
        count += results->json.bytes[i] == '\n';
    rkre_records *records = NULL;
    if (status >= 0 && !results->json.failed && !results->notes.failed)
        records = calloc(1, sizeof *records + count * sizeof *records->items);
    if (!records) {
        if (status >= 0)
            (void)rkre_fail_memory(err);
        free_results(results);
        return NULL;
    }
    records->results = *results;
    for (char *rest = results->json.bytes; records->count < count;)
        records->items[records->count++].line = strsep(&rest, "\n");
    return records;
}

void rkre_records_free(rkre_records *records)
{
    if (!records)
        return;
    for (size_t i = 0; i < records->count; i++)
        json_decref(records->items[i].parsed);
    free_results(&records->results);
    free(records);
}

size_t rkre_records_count(const rkre_records *records)
{
    return records->count;
}

int rkre_records_passed(const rkre_records *records)
{
    return !records->results.failed;
}

const char *rkre_records_notes(const rkre_records *records)
{
    return rkre_text_string(&records->results.notes);
}

const char *rkre_records_json(const rkre_records *records, size_t index)
{
    return index < records->count ? records->items[index].line : NULL;
}

static const json_t *member(rkre_records *records, size_t index, const char *key)
{
    if (index >= records->count)
        return NULL;
    struct record *record = &records->items[index];
    if (!record->parsed) {
        json_t *none = NULL, *parsed = json_loads(record->line, 0, NULL);
        if (!atomic_compare_exchange_strong(&record->parsed, &none, parsed))
            json_decref(parsed);
    }
    return json_object_get(record->parsed, key);
}

const char *rkre_records_string(rkre_records *records, size_t index, const char *key)
{
    return json_string_value(member(records, index, key));
}

int64_t rkre_records_integer(rkre_records *records, size_t index, const char *key,
                             int64_t otherwise)
{
    const json_t *value = member(records, index, key);
    return json_is_integer(value) ? json_integer_value(value) : otherwise;
}
