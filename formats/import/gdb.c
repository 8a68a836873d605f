/* The logs of allbilly's gdb scripts. A call is a line, then "IOCTL_RET ... ret=0", and for some a
 * "NAME_RET" line with the argument as it came back. Words are "regcmd_qword[0] ... value=0x...".
 * The "task_like" lines are the script's guesses, and most are words read as records. */
#include <string.h>

#include "formats/import/calls.h"

enum {
    SUBMIT_LINES = 4 + RKRE_SLOTS /* after its title */
};

static const struct gdb_call {
    const char *start, *returned, *name;
} calls[] = {
    {"ACTION flags=", NULL, "rknpu_action"},
    {"MEM_CREATE #", "MEM_CREATE_RET ", "rknpu_mem_create"},
    {"MEM_MAP #", "MEM_MAP_RET ", "rknpu_mem_map"},
    {"MEM_SYNC flags=", NULL, "rknpu_mem_sync"},
    {"=== DRM_IOCTL_RKNPU_SUBMIT ", NULL, "rknpu_submit"},
};

typedef struct gdb_log {
    rkre_logged_buffers buffers;
    const struct gdb_call *open; /* whose lines are being gathered, or NULL */
    rkre_text before, after;
    unsigned lines_to_come, unanswered;
    bool answered;
    int32_t result;
} gdb_log;

bool rkre_gdb_recognizes(const char *line)
{
    return strstr(line, "IOCTL_RET #") || strstr(line, "regcmd_qword[") ||
           strstr(line, "task_like") || strstr(line, "MEM_CREATE_RET #") ||
           strstr(line, "=== DRM_IOCTL_RKNPU_SUBMIT #");
}

static int finish_call(rkre_importer *importer, gdb_log *log, rkre_error *err)
{
    if (!log->open)
        return 0;
    if (log->before.failed || log->after.failed)
        return rkre_fail_memory(err);
    rkre_logged_call call = {log->open->name, log->before.bytes, rkre_text_string(&log->after),
                             log->result};
    int status = rkre_importer_add_logged(importer, &log->buffers, &call, err);
    log->unanswered += !log->answered;
    rkre_text_reset(&log->before);
    rkre_text_reset(&log->after);
    log->open = NULL;
    log->answered = false;
    log->result = 0;
    return status;
}

static int read_word(rkre_importer *importer, const char *line, rkre_error *err)
{
    uint64_t word;
    if (!rkre_hex_after(line, "value=", UINT64_MAX, &word))
        return rkre_fail(err, "expected value= with 16 hex digits");
    return rkre_importer_add_word(importer, word, err);
}

/* The program's own output may stand before a line. */
static int read_line(rkre_importer *importer, void *state, char *line, rkre_error *err)
{
    gdb_log *log = state;
    const char *at;
    if (strstr(line, "regcmd_qword["))
        return read_word(importer, line, err);
    if (strstr(line, "QWORD_WINDOW "))
        return rkre_importer_cut_unsorted(importer, err);
    if ((at = strstr(line, "IOCTL_RET #"))) {
        if (log->open && !log->answered)
            log->result = (int32_t)rkre_key(at, "ret");
        log->answered = log->open != NULL;
        log->lines_to_come = 0;
        return 0;
    }
    for (const struct gdb_call *call = calls; call < calls + RKRE_COUNT(calls); call++) {
        if (!(at = strstr(line, call->start)))
            continue;
        if (finish_call(importer, log, err) < 0)
            return -1;
        log->open = call;
        log->lines_to_come = at[0] == '=' ? SUBMIT_LINES : 0;
        rkre_text_puts(&log->before, at);
        return 0;
    }
    if (log->open && log->open->returned && (at = strstr(line, log->open->returned))) {
        rkre_text_puts(&log->after, at);
    } else if (log->lines_to_come) {
        log->lines_to_come--;
        rkre_text_printf(&log->before, " %s", line);
    }
    return 0;
}

int rkre_gdb_import(rkre_importer *importer, rkre_error *err)
{
    gdb_log log = {0};
    rkre_importer_describe(importer, "gdb", RKRE_UNKNOWN_BUT_WORDS, true);
    int status = rkre_importer_each_line(importer, read_line, &log, err);
    if (status == 0)
        status = finish_call(importer, &log, err);
    if (status == 0)
        status = rkre_importer_cut_unsorted(importer, err);
    if (log.unanswered)
        rkre_importer_note(importer, "the log lacks the result of %u call%s, shown as 0",
                           log.unanswered, rkre_plural(log.unanswered));
    if (!importer->task_count)
        rkre_importer_note(importer,
                           "the log has calls but no words; `rkre dump --ioctls` lists them");
    if (status == 0 && !importer->task_count && !importer->capture->event_count)
        status = rkre_fail(
            err, "is a log of gdb with no calls, and no regcmd words in regcmd_qword lines");
    rkre_logged_buffers_free(&log.buffers);
    rkre_text_free(&log.before);
    rkre_text_free(&log.after);
    return status;
}
