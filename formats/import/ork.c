/* The log of ork-driver's preload, mixed with the program's own output. It prints each submit, its
 * tasks and the start of every buffer after the job has run. */
#include <string.h>

#include "core/digits.h"
#include "formats/import/importer.h"

enum {
    ROW_WORDS = 4
};

typedef struct ork_log {
    bool in_submit, in_task;
    rkre_submit submit;
    rkre_done done;
    rkre_task record;
    rkre_map by_object; /* the kernel's pointer for a buffer, to its id */
    /* The block that rows belong to: a task's words, a buffer, or neither. */
    bool in_regcmd;
    rkre_dumped_buffer *image;
    uint64_t block_words, next_word;
    uint32_t low_half;
} ork_log;

bool rkre_ork_recognizes(const char *line)
{
    return strstr(line, "[dump] MEM_CREATE") || strstr(line, "[dump] === SUBMIT") ||
           strstr(line, " u32 words) ---");
}

static int finish_task(rkre_importer *importer, ork_log *log, rkre_error *err)
{
    int status = 0;
    if (!log->in_task)
        return rkre_importer_cut_words(importer, false, err);
    if (importer->task_count > 0 && log->record.index < importer->next_index)
        return rkre_fail(err, "task %u comes after task %u with no SUBMIT line between them",
                         log->record.index, importer->next_index - 1);
    if (importer->word_count > 0)
        status = rkre_importer_add_task(importer, &log->record, importer->words,
                                        importer->word_count, err);
    importer->word_count = 0;
    log->in_task = false;
    return status;
}

static int finish_job(rkre_importer *importer, ork_log *log, rkre_error *err)
{
    if (finish_task(importer, log, err) < 0)
        return -1;
    if (!log->in_submit && importer->task_count > 0)
        importer->header->unknown |= RKRE_UNKNOWN_SUBMITS | RKRE_UNKNOWN_HISTORY;
    int status = log->in_submit ? rkre_importer_submit(importer, &log->submit, err)
                                : rkre_importer_submit_chains(importer, err);
    log->in_submit = log->in_regcmd = false;
    log->image = NULL;
    return status < 0 ? -1 : rkre_importer_flush(importer, &log->done, err);
}

static int read_create(rkre_importer *importer, ork_log *log, const char *line, rkre_error *err)
{
    if (finish_job(importer, log, err) < 0)
        return -1;
    if (rkre_key(line, "size") == 0 || rkre_key(line, "handle") == 0) /* the call failed */
        return 0;
    const rkre_dumped_buffer *image = rkre_importer_add_buffer(importer, line, "dma", err);
    if (!image)
        return -1;
    if (!rkre_map_put(&log->by_object, rkre_key(line, "obj"), image->buffer.id))
        return rkre_fail_memory(err);
    return 0;
}

static int read_submit(rkre_importer *importer, ork_log *log, const char *line, rkre_error *err)
{
    if (finish_job(importer, log, err) < 0)
        return -1;
    const uint64_t *task_buffer = rkre_map_get(&log->by_object, rkre_key(line, "task_obj"));
    log->in_submit = true;
    log->submit = (rkre_submit){
        .flags = (uint32_t)rkre_key(line, "flags"),
        .timeout = (uint32_t)rkre_key(line, "timeout"),
        .task_start = (uint32_t)rkre_key(line, "task_start"),
        .task_number = (uint32_t)rkre_key(line, "task_number"),
        .priority = (int32_t)rkre_key(line, "prio"),
        .core_mask = (uint32_t)rkre_key(line, "core"),
        .base = rkre_key(line, "base"),
        .task_buffer = task_buffer ? (uint32_t)*task_buffer : 0,
    };
    log->done = (rkre_done){.task_counter = (uint32_t)rkre_key(line, "counter"),
                            .core_mask = log->submit.core_mask};
    /* The log does not give a buffer's domain, so all of them are taken to be in one. */
    if (rkre_key(line, "domain") != 0 || !task_buffer)
        importer->header->unknown |= RKRE_UNKNOWN_BUFFERS;
    return 0;
}

static int read_task(rkre_importer *importer, ork_log *log, const char *at, rkre_error *err)
{
    if (finish_task(importer, log, err) < 0)
        return -1;
    log->in_task = true;
    log->in_regcmd = false;
    log->record = (rkre_task){
        .index = (uint32_t)rkre_leading_number(at + strlen("task["), 10) & INT32_MAX,
        .flags = (uint32_t)rkre_key(at, "flags"),
        .op_idx = (uint32_t)rkre_key(at, "op_idx"),
        .enable_mask = (uint32_t)rkre_key(at, "enable"),
        .int_mask = (uint32_t)rkre_key(at, "int_mask"),
        .int_clear = RKRE_INT_ALL,
        .amount = (uint32_t)rkre_key(at, "regcfg_amount"),
        .address = rkre_key(at, "regcmd_addr"),
    };
    return 0;
}

/* "--- TAG (N u32 words) ---" */
static int read_block(rkre_importer *importer, ork_log *log, const char *line, rkre_error *err)
{
    const char *count = strrchr(line, '(');
    if (importer->word_count > 0 && finish_task(importer, log, err) < 0)
        return -1;
    log->block_words = count ? rkre_leading_number(count + 1, 10) : 0;
    log->next_word = 0;
    log->in_regcmd = strstr(line, "--- regcmd") != NULL;
    log->image = NULL;
    if (log->in_regcmd && !log->in_task)
        importer->header->unknown |= RKRE_UNKNOWN_RECORDS;
    if (!strstr(line, "--- handle "))
        return 0;
    log->image = rkre_importer_image_at(importer, rkre_key(line, "dma"));
    if (!log->image || log->image->buffer.address != rkre_key(line, "dma"))
        log->image = rkre_importer_add_buffer(importer, line, "dma", err);
    return log->image ? 0 : -1;
}

static int add_half(rkre_importer *importer, ork_log *log, uint32_t half, rkre_error *err)
{
    if (log->next_word++ % 2 != 0)
        return rkre_importer_add_word(importer, (uint64_t)half << 32 | log->low_half, err);
    log->low_half = half;
    return 0;
}

/* "[012] 00001020 02010001 ...", where the index is decimal. */
static int read_row(rkre_importer *importer, ork_log *log, const char *line, rkre_error *err)
{
    const char *bracket = strrchr(line, '[');
    size_t digits = bracket ? strspn(bracket + 1, "0123456789") : 0;
    if (digits < 3 || bracket[1 + digits] != ']' || (!log->in_regcmd && !log->image))
        return 0;
    uint64_t index = rkre_leading_number(bracket + 1, 10);
    uint32_t words[ROW_WORDS];
    int found = rkre_hex_row(bracket + digits + 2, words, ROW_WORDS);
    if (index >= log->block_words || index > UINT32_MAX || (found <= 0 && index != log->next_word))
        return 0;
    if (found <= 0)
        return rkre_fail(err, "expected four words of 8 hex digits");
    uint64_t count = RKRE_MIN((uint64_t)found, log->block_words - index);
    if (log->image)
        return rkre_image_put(importer, log->image, 4 * index, words, 4 * count, err);
    if (index != log->next_word)
        return rkre_fail(err, "the regcmd goes on at word %u, where word %u should come",
                         (unsigned)index, (unsigned)log->next_word);
    for (uint64_t i = 0; i < count; i++)
        if (add_half(importer, log, words[i], err) < 0)
            return -1;
    return 0;
}

static int read_ioctl(rkre_importer *importer, ork_log *log, const char *line, rkre_error *err)
{
    const char *result = strstr(line, "-> ");
    if (finish_job(importer, log, err) < 0)
        return -1;
    rkre_call *call = rkre_importer_add_call(importer, err);
    if (!call)
        return -1;
    call->fd = (int32_t)rkre_key(line, "fd");
    call->request = (uint32_t)rkre_key(line, "req");
    call->result = result ? (int32_t)rkre_leading_number(result + strlen("-> "), 10) : 0;
    return 0;
}

static int read_line(rkre_importer *importer, void *state, char *line, rkre_error *err)
{
    ork_log *log = state;
    const char *at = NULL;
    if (strstr(line, "MEM_CREATE "))
        return read_create(importer, log, line, err);
    if (strstr(line, "=== SUBMIT "))
        return read_submit(importer, log, line, err);
    if (strstr(line, "OTHER ioctl "))
        return read_ioctl(importer, log, line, err);
    if (strstr(line, " u32 words) ---"))
        return read_block(importer, log, line, err);
    if ((at = strstr(line, "task[")) && strstr(at, "regcmd_addr="))
        return read_task(importer, log, at, err);
    if ((at = strstr(line, "subcore["))) {
        uint64_t slot = rkre_leading_number(at + strlen("subcore["), 10);
        if (slot < RKRE_SLOTS)
            log->submit.slots[slot] = (rkre_slot){(uint32_t)rkre_key(at, "task_start"),
                                                  (uint32_t)rkre_key(at, "task_number")};
        return 0;
    }
    return read_row(importer, log, line, err);
}

int rkre_ork_import(rkre_importer *importer, rkre_error *err)
{
    ork_log log = {0};
    rkre_importer_describe(importer, "ork-dump", RKRE_UNKNOWN_SYNCS, true);
    int status = rkre_importer_each_line(importer, read_line, &log, err);
    if (status == 0)
        status = finish_job(importer, &log, err);
    if (log.by_object.count == 0)
        importer->header->unknown |= RKRE_UNKNOWN_BUFFERS | RKRE_UNKNOWN_HISTORY;
    rkre_map_free(&log.by_object);
    return status;
}
