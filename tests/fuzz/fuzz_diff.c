/* diff, its table and allow-list, and dump's summary and ioctls. The input is up to four parts with
 * a NUL between them: capture A, capture B, an allow-list entry, and the side file of both. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "diff/compare/digest.h"
#include "diff/table.h"
#include "dump/ioctls.h"
#include "dump/summary.h"

typedef struct part {
    const uint8_t *bytes;
    size_t size;
} part;

typedef struct sink {
    rkre_allow_list allow;
    rkre_digest digest;
    rkre_text text;
} sink;

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static part take_part(part *rest)
{
    part first = {rest->bytes, strnlen((const char *)rest->bytes, rest->size)};
    size_t used = first.size + (first.size < rest->size);
    *rest = (part){rest->bytes + used, rest->size - used};
    return first;
}

static int file_of(part contents)
{
    int fd = memfd_create("fuzz", 0);
    if (fd < 0 || write(fd, contents.bytes, contents.size) != (ssize_t)contents.size)
        abort();
    return fd;
}

/* Nothing from a file may reach the terminal as a control code. */
static int check_text(rkre_text *text, rkre_error *err)
{
    (void)err;
    for (size_t i = 0; i < text->length; i++)
        if ((uint8_t)text->bytes[i] < ' ' && text->bytes[i] != '\n')
            abort();
    rkre_text_reset(text);
    return 0;
}

static int take_difference(void *context, const rkre_difference *difference, rkre_error *err)
{
    sink *to = context;
    const rkre_allowance *allowed = rkre_allow_find(&to->allow, difference);
    rkre_difference_json(difference, allowed, &to->text);
    check_text(&to->text, err);
    return rkre_digest_add(&to->digest, difference, allowed, err);
}

static const rkre_dict *dict_for(rkre_reader *reader)
{
    static rkre_dict *dicts[RKRE_MAX_SOCS];
    if (!rkre_reader_header(reader)->soc)
        rkre_reader_set_soc(reader, rkre_soc_default());
    const rkre_soc *soc = rkre_reader_header(reader)->soc;
    if (!dicts[soc->id] && !(dicts[soc->id] = rkre_dict_load(soc, NULL, NULL)))
        abort();
    return dicts[soc->id];
}

static void compare(rkre_reader *const readers[2], part entry)
{
    const rkre_dict *const dicts[2] = {dict_for(readers[0]), dict_for(readers[1])};
    sink to = {0};
    rkre_error err;
    char *line = strndup((const char *)entry.bytes, entry.size);
    rkre_allow_add(&to.allow, dicts[0], line, &err);
    free(line);
    rkre_diff_options options = {.report = take_difference, .context = &to};
    rkre_diff_totals totals;
    if (rkre_diff(readers, dicts, &options, &totals, &err) == 0)
        rkre_digest_text(&to.digest, false, &to.text);
    check_text(&to.text, &err);
    rkre_digest_free(&to.digest);
    rkre_allow_free(&to.allow);
    rkre_text_free(&to.text);
}

static void show(rkre_reader *reader, bool json)
{
    rkre_error err;
    rkre_field_table *table = rkre_field_table_create(&err);
    if (rkre_field_table_add(table, reader, dict_for(reader), &err) == 0)
        rkre_field_table_print(table, &(rkre_filter){0},
                               json ? RKRE_FIELD_TABLE_JSON : RKRE_FIELD_TABLE_CSV, check_text,
                               &err);
    rkre_field_table_free(table);
    rkre_reader_rewind(reader, &err);
    rkre_list_ioctls(reader, json, check_text, &err);
    rkre_reader_rewind(reader, &err);
    rkre_summary summary;
    rkre_text text = {0};
    if (rkre_summarize(reader, dict_for(reader), &summary, &err) == 0)
        (json ? rkre_summary_json : rkre_summary_text)(&summary, reader, &text);
    check_text(&text, &err);
    rkre_text_free(&text);
    rkre_summary_free(&summary);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    part rest = {bytes, size}, captures[2];
    captures[0] = take_part(&rest);
    captures[1] = take_part(&rest);
    part entry = take_part(&rest);
    rkre_reader *readers[2];
    for (int side = 0; side < 2; side++) {
        readers[side] = rkre_reader_open_pair("fuzz", file_of(captures[side]), file_of(rest), NULL);
        if (readers[side])
            show(readers[side], side);
    }
    if (readers[0] && readers[1])
        compare(readers, entry);
    rkre_reader_free(readers[0]);
    rkre_reader_free(readers[1]);
    return 0;
}
