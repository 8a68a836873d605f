/* Logs with "tgt=0201 reg=1004 val=0000000e" for each word, from a patched kernel driver or from
 * tools that read a model. Header lines start each task; the trailer is usually left out. */
#include <inttypes.h>
#include <string.h>

#include "formats/import/importer.h"

typedef struct tgt_log {
    rkre_task record; /* from the last header line */
    uint64_t base, stated;
    bool has_record, all_have_records;
} tgt_log;

bool rkre_tgt_recognizes(const char *line)
{
    return strcasestr(line, "tgt=") && strcasestr(line, "reg=");
}

static int finish_task(rkre_importer *importer, tgt_log *log, rkre_error *err)
{
    size_t first = importer->task_count, count = importer->word_count;
    if (count == 0)
        return 0;
    if (log->stated > count)
        rkre_importer_note(importer, "task %u has %zu of the %" PRIu64 " entries in its header",
                           importer->next_index, count, log->stated);
    if (rkre_importer_cut_words(importer, false, err) < 0)
        return -1;
    log->all_have_records &= log->has_record && importer->task_count == first + 1;
    if (log->has_record && importer->task_count > first) {
        rkre_task *task = &importer->tasks[first];
        task->enable_mask = log->record.enable_mask;
        task->int_mask = log->record.int_mask;
        task->int_clear = RKRE_INT_ALL;
        task->address = log->record.address;
    }
    size_t next = importer->submit_count;
    if (log->has_record && rkre_importer_submit_chains(importer, err) < 0)
        return -1;
    for (; next < importer->submit_count; next++)
        importer->submits[next].base = log->base;
    *log = (tgt_log){.all_have_records = log->all_have_records};
    return 0;
}

/* Whether the entry's number, as in "[  0]" just before `target`, is zero. */
static bool is_first_entry(const char *line, const char *target)
{
    const char *bracket = memrchr(line, '[', (size_t)(target - line));
    size_t inside = bracket ? strspn(bracket + 1, " 0") : 0;
    return inside > 0 && bracket[inside] == '0' && bracket[inside + 1] == ']';
}

static int read_word(rkre_importer *importer, tgt_log *log, const char *line, rkre_error *err)
{
    uint64_t target = 0, offset = 0, value = 0;
    if (!rkre_hex_after(line, "tgt=", UINT16_MAX, &target) ||
        !rkre_hex_after(line, "reg=", UINT16_MAX, &offset) ||
        !rkre_hex_after(line, "val=", UINT32_MAX, &value))
        return rkre_fail(err, "expected tgt=, reg= and val= with 4, 4 and 8 hex digits");
    /* Where the header lines were filtered out, the count still starts again with each task. */
    if (is_first_entry(line, strcasestr(line, "tgt=")) && finish_task(importer, log, err) < 0)
        return -1;
    return rkre_importer_add_word(
        importer, rkre_word((uint16_t)target, (uint16_t)offset, (uint32_t)value), err);
}

static int read_line(rkre_importer *importer, void *state, char *line, rkre_error *err)
{
    tgt_log *log = state;
    uint64_t number = 0;
    if (strcasestr(line, "tgt="))
        return read_word(importer, log, line, err);
    bool is_run = strcasestr(line, "run ") && rkre_line_number(line, "entries", &number);
    bool is_submit = strcasestr(line, "SUBMIT") && rkre_line_number(line, "regcfg_amount", &number);
    if (!is_run && !is_submit)
        return 0;
    if (finish_task(importer, log, err) < 0)
        return -1;
    log->stated = number;
    log->has_record = is_submit;
    log->base = rkre_key(line, "task_base_addr");
    log->record = (rkre_task){
        .enable_mask = (uint32_t)rkre_key(line, "enable_mask"),
        .int_mask = (uint32_t)rkre_key(line, "int_mask"),
        .address = rkre_key(line, "regcmd_addr"),
    };
    if (is_run) /* read from a model, where the addresses are not filled in yet */
        importer->header->unknown |= RKRE_UNKNOWN_ADDRESSES;
    return 0;
}

int rkre_tgt_import(rkre_importer *importer, rkre_error *err)
{
    tgt_log log = {.all_have_records = true};
    rkre_importer_describe(importer, "tgt-reg-val", RKRE_UNKNOWN_BUT_WORDS, false);
    if (rkre_importer_each_line(importer, read_line, &log, err) < 0 ||
        finish_task(importer, &log, err) < 0)
        return -1;
    if (log.all_have_records)
        importer->header->unknown &= ~(uint32_t)RKRE_UNKNOWN_RECORDS;
    return 0;
}
