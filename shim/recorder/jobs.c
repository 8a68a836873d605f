#include "shim/recorder/jobs.h"

#include <sched.h>
#include <stdatomic.h>

#include "core/util.h"
#include "core/word.h"
#include "shim/recorder/contents.h"
#include "shim/recorder/drivers.h"
#include "shim/recorder/recorder.h"
#include "shim/recorder/settings.h"
#include "shim/recorder/store.h"
#include "shim/recorder/system.h"

enum {
    MAX_TASK_WORDS = 2 << 16, /* what the PC's 16-bit amount can fetch */
};

static struct job *background, **background_end = &background; /* oldest first */
static atomic_bool any_in_background;
static uint64_t last_serial;
static uint32_t next_id, capture;
static unsigned collectors;

bool jobs_next_is_wanted(void)
{
    return next_id >= settings.first_submit && next_id <= settings.last_submit;
}

bool jobs_pending(void)
{
    return any_in_background;
}

struct job *jobs_start(struct file *file, uint32_t domain)
{
    bool wanted = jobs_next_is_wanted(), keeps_contents = contents_wanted();
    uint32_t id = next_id++;
    if (!wanted && (id == 0 || id - 1 == settings.last_submit))
        output_omitted("submits", id ? "after the range that was asked for"
                                     : "before the range that was asked for");
    if (!wanted || output_state() != OUTPUT_OPEN)
        return NULL;
    struct job *job = sys_allocate(sizeof *job);
    if (!job) {
        output_omitted("submits", "out of memory");
        return NULL;
    }
    *job = (struct job){
        .file = file,
        .serial = ++last_serial,
        .id = id,
        .capture = capture,
        .domain = domain,
        .keeps_contents = keeps_contents,
        .fence = -1,
    };
    file->users++;
    return job;
}

static void discard(struct job *job)
{
    for (size_t i = 0; i < job->buffer_count; i++)
        buffers_unpin(job->buffers[i].buffer);
    sys_release(job->buffers, job->buffer_capacity * sizeof *job->buffers);
    files_release(job->file);
    sys_release(job, sizeof *job);
}

void jobs_use(struct job *job, struct buffer *buffer, bool written, uint64_t from)
{
    if (!buffer || !buffer->live)
        return;
    if (buffer->use.job != job->serial) {
        if (!RESERVE(job->buffers, job->buffer_capacity, job->buffer_count + 1)) {
            output_omitted("contents", "out of memory");
            return;
        }
        buffer->use.job = job->serial;
        buffer->use.place = job->buffer_count++;
        buffer->pins++;
        job->buffers[buffer->use.place] = (struct job_buffer){buffer, false, UINT64_MAX};
    }
    struct job_buffer *entry = &job->buffers[buffer->use.place];
    entry->written |= written;
    if (written)
        entry->from = RKRE_MIN(entry->from, from);
}

static uint32_t words_of(const struct rkre_rknpu_task *task)
{
    return RKRE_MIN(task->regcfg_amount, MAX_TASK_WORDS - RKRE_TRAILER_WORDS) + RKRE_TRAILER_WORDS;
}

/* The words at `address`. Lowers `count` to what their buffer holds. */
static const uint8_t *find_words(const struct job *job, uint64_t address, uint32_t *count)
{
    address = (uint32_t)address;
    struct buffer *buffer = buffers_at(job->domain, address);
    const uint8_t *bytes = buffer ? buffers_view(buffer) : NULL;
    uint64_t room = bytes ? (buffer->address + buffer->size - address) / 8 : 0;
    *count = (uint32_t)RKRE_MIN(*count, room);
    return bytes ? bytes + (address - buffer->address) : NULL;
}

/* The recorder must work on chips and registers that no dictionary has yet, so any value that falls
 * in a buffer counts as an input's address: a wrong guess only costs time. Outputs are synced from
 * the device, which can undo another thread's writes, so those are chosen with more care. */
void jobs_note_task(struct job *job, const struct rkre_rknpu_task *task, uint64_t base,
                    bool guess_outputs)
{
    jobs_use(job, buffers_at(job->domain, (uint32_t)task->regcmd_addr), false, 0);
    uint32_t count = words_of(task);
    const uint8_t *words = find_words(job, task->regcmd_addr, &count);
    for (size_t i = 0; i < count; i++) {
        uint64_t word;
        sys_copy_from_device(&word, words + 8 * i, 8);
        unsigned block = rkre_word_offset(word) >> 12;
        uint32_t address = rkre_word_value(word) + (block == RKRE_BLOCK_PC ? 0 : (uint32_t)base);
        struct buffer *buffer = buffers_at(job->domain, address);
        if (!buffer)
            continue;
        bool writes =
            guess_outputs && identity_may_be_output(&job->file->identity, rkre_word_offset(word));
        jobs_use(job, buffer, writes, address - buffer->address);
    }
}

static void mark_written(const struct job *job, const struct job_buffer *entry)
{
    struct use *use = &entry->buffer->use;
    use->last_writer = job->serial;
    use->write_from = use->written ? RKRE_MIN(use->write_from, entry->from) : entry->from;
    use->written = true;
}

struct text *jobs_begin_submit(struct job *job)
{
    uint64_t budget = 0;
    for (size_t i = 0; i < job->buffer_count; i++) {
        if (job->keeps_contents)
            contents_before_job(job->buffers[i].buffer, &budget);
        if (job->buffers[i].written)
            mark_written(job, &job->buffers[i]);
    }
    /* Trouble with the side file makes a line of its own, which must not come between tasks. */
    if (store_waiting())
        output_flush(false);
    struct text *line = output_begin("submit", sys_now());
    text_number(line, "id", job->id);
    text_nonzero(line, "domain", job->domain);
    return line;
}

bool jobs_write_task(const struct job *job, uint32_t index, const struct rkre_rknpu_task *task)
{
    uint32_t count = words_of(task);
    const uint8_t *words = find_words(job, task->regcmd_addr, &count);
    struct text *line = output_begin_task();
    text_number(line, "index", index);
    text_nonzero(line, "flags", task->flags);
    text_nonzero(line, "op_idx", task->op_idx);
    text_nonzero(line, "enable_mask", task->enable_mask);
    text_nonzero(line, "int_mask", task->int_mask);
    text_nonzero(line, "int_clear", task->int_clear);
    text_number(line, "amount", task->regcfg_amount);
    text_address(line, "address", task->regcmd_addr);
    text_put(line, ",\"words\":\"");
    text_words(line, words, count);
    text_put(line, "\"");
    output_end();
    return count == (uint64_t)task->regcfg_amount + RKRE_TRAILER_WORDS;
}

struct text *jobs_begin_done(const struct job *job, const struct call *call)
{
    if (job->capture != capture)
        return NULL;
    struct text *line = output_begin("done", call->end);
    text_number(line, "submit", job->id);
    text_nonzero(line, "errno", call->error);
    return line;
}

static bool collect_buffer(const struct job *job, struct buffer *buffer)
{
    uint64_t from = buffer->use.write_from;
    collectors++;
    bool synced = driver_fetch(job->file, buffer, from);
    collectors--;
    /* Another thread may have submitted in the meantime. */
    if (buffer->use.last_writer != job->serial)
        return false;
    buffer->use.written = false;
    return job->capture == capture && contents_after_job(buffer, from, UINT64_MAX) && synced;
}

static void collect(const struct job *job, bool finished)
{
    if (!job->keeps_contents || job->capture != capture || output_state() != OUTPUT_OPEN)
        return;
    const char *trouble = NULL;
    bool writes = false;
    for (size_t i = 0; i < job->buffer_count; i++) {
        struct buffer *buffer = job->buffers[i].buffer;
        if (!job->buffers[i].written)
            continue;
        writes = true;
        if (buffer->use.last_writer != job->serial)
            trouble = "a later job wrote to the same buffer before they were read";
        else if (!buffer->live || !collect_buffer(job, buffer))
            trouble = "they could not be read";
    }
    if (!finished || !writes || job->capture != capture)
        return;
    struct text *line = output_begin(trouble ? "omitted" : "outputs", sys_now());
    text_number(line, "submit", job->id);
    if (trouble) {
        text_string(line, "what", "outputs");
        text_string(line, "why", trouble);
    }
    output_end();
}

static void count_writers(const struct job *job, int change)
{
    for (size_t i = 0; i < job->buffer_count; i++)
        if (job->buffers[i].written)
            job->buffers[i].buffer->use.background_writers += (unsigned)change;
}

static struct job *take(struct job **link)
{
    struct job *job = *link;
    *link = job->next;
    if (!*link)
        background_end = link;
    count_writers(job, -1);
    return job;
}

/* Each core takes its jobs in order, and so does each file of rocket. */
static void finish_those_before(const struct job *later)
{
    for (struct job *job = background; job && job->serial < later->serial; job = job->next) {
        bool rocket = later->file->identity.kind == FILE_ROCKET;
        job->finished |= rocket ? job->file == later->file : (job->cores & later->cores) != 0;
    }
}

static void collect_finished(void)
{
    for (struct job **link = &background; *link;) {
        if (!(*link)->finished) {
            link = &(*link)->next;
            continue;
        }
        struct job *job = take(link);
        collect(job, !job->failed);
        discard(job);
        link = &background; /* the lock was let go */
    }
}

/* Until then the program must not destroy a buffer: a sync of a stale object crashes the kernel. */
static void wait_for_collectors(void)
{
    while (collectors) {
        recorder_unlock();
        sched_yield();
        recorder_lock();
    }
    any_in_background = background != NULL;
}

static bool has_outputs_left(const struct job *job)
{
    for (size_t i = 0; i < job->buffer_count; i++)
        if (job->buffers[i].written && job->buffers[i].buffer->use.last_writer == job->serial)
            return true;
    return false;
}

void jobs_returned(struct job *job, enum job_end end)
{
    if (end == JOB_RUNNING && job->keeps_contents && job->capture == capture) {
        job->next = NULL;
        *background_end = job;
        background_end = &job->next;
        count_writers(job, 1);
        any_in_background = true;
        /* Or a program that never waits would make the list grow for ever. */
        for (struct job *each = background; each; each = each->next)
            each->finished |= !has_outputs_left(each);
        collect_finished();
        return;
    }
    if (end == JOB_FINISHED) {
        finish_those_before(job);
        collect_finished();
    }
    if (end == JOB_FINISHED || end == JOB_FAILED)
        collect(job, end == JOB_FINISHED);
    discard(job);
}

void jobs_fail(uint64_t serial)
{
    for (struct job *job = background; job; job = job->next)
        job->failed |= job->serial == serial;
}

void jobs_poll(void)
{
    if (!any_in_background)
        return;
    for (struct job *job = background; job; job = job->next) {
        if (job->fence >= 0 && sys_signalled(job->fence)) {
            job->finished = true;
            finish_those_before(job);
        }
    }
    collect_finished();
    wait_for_collectors();
}

static bool writes_to(const struct job *job, const struct buffer *buffer)
{
    for (size_t i = 0; i < job->buffer_count; i++)
        if (job->buffers[i].buffer == buffer)
            return job->buffers[i].written;
    return false;
}

void jobs_read_back(struct buffer *buffer, uint64_t offset, uint64_t size, bool waited)
{
    if (!buffer->use.background_writers)
        return;
    for (struct job *job = background; job; job = job->next) {
        if (!writes_to(job, buffer))
            continue;
        job->read_back = true;
        job->finished |= waited;
        if (waited)
            finish_those_before(job);
    }
    if (!waited && offset < buffer->size)
        contents_after_job(buffer, offset, offset + RKRE_MIN(size, buffer->size - offset));
    jobs_poll();
}

/* With no fence, nothing tells that a job is over. A program that has read its results, perhaps
 * many times over, and now does something else, knows. */
void jobs_move_on(void)
{
    for (struct job *job = background; job; job = job->next)
        job->finished |= job->read_back && job->fence < 0;
    jobs_poll();
    wait_for_collectors();
}

void jobs_closing(int fd)
{
    for (struct job *job = background; job; job = job->next) {
        if (job->fence != fd)
            continue;
        job->finished |= sys_signalled(fd);
        job->fence = -1;
    }
    if (file_is_ours(files_get(fd)))
        jobs_move_on();
    else
        jobs_poll();
}

void jobs_finish_all(void)
{
    rocket_settle(true);
    jobs_move_on();
    if (background)
        output_omitted("outputs", "the program did not wait for some jobs");
    while (background)
        discard(take(&background));
    any_in_background = false;
}

void jobs_restart(void)
{
    rocket_forget();
    while (background)
        discard(take(&background));
    any_in_background = false;
    next_id = 0;
    capture++;
}

void jobs_after_fork(void)
{
    collectors = 0;
    jobs_restart();
}
