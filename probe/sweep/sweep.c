/* Each worker has a thread, a device and a probe of its own. It records into a hidden folder and
 * moves a capture out once it is whole, so the sweep's folder never holds half of one. */
#include "probe/sweep.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <xxhash.h>

#include "core/file.h"
#include "core/members.h"
#include "core/program.h"
#include "core/reader.h"
#include "core/util.h"
#include "core/writer.h"
#include "probe/prober.h"
#include "probe/sweep/journal.h"

#define MAX_RUNTIME_BYTES ((size_t)1 << 28)
#define MAX_TORN_BYTES ((off_t)1 << 19)

typedef struct worker {
    rkre_sweep *sweep;
    rkre_prober *prober;
    pthread_t thread;
    char scratch[PATH_MAX];
    rkre_error err;
} worker;

struct rkre_sweep {
    rkre_sweep_options options;
    rkre_sweep_plan *plan;
    char folder[PATH_MAX], stem[32];
    worker *workers;
    size_t considered; /* points of the plan */

    pthread_mutex_t lock; /* for the rest */
    rkre_sweep_journal journal;
    rkre_sweep_totals totals;
    size_t *queue; /* indices of points */
    size_t queue_count, queue_capacity, queue_next;
    const worker *failed;
};

static bool leaves_capture(uint64_t end)
{
    return end < RKRE_PROBE_REFUSED;
}

static bool tells_of_loss(const rkre_event *event)
{
    static const char *const causes[] = {"No space", "quota", "size cap", "side file",
                                         "output error"};
    bool omitted = event->kind == RKRE_EVENT_OTHER && strcmp(event->name, "omitted") == 0;
    for (size_t i = 0; omitted && event->extra && i < RKRE_COUNT(causes); i++)
        if (strstr(event->extra, causes[i]))
            return true;
    return false;
}

typedef enum condition {
    WHOLE,
    MISSING,
    CUT,   /* by the end of the program, or of the disk */
    HOLED, /* the recorder could not write all */
} condition;

static condition condition_of(const char *capture)
{
    int fd = open(capture, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return MISSING;
    rkre_reader *reader = rkre_reader_open(capture, fd, NULL);
    const rkre_event *event;
    int got = reader ? 1 : -1;
    bool holed = false;
    while (got > 0 && (got = rkre_reader_next(reader, &event, NULL)) > 0)
        holed |= tells_of_loss(event);
    condition found = holed || (reader && rkre_reader_data_trouble(reader)) ? HOLED
                      : got < 0 || rkre_reader_cut(reader)                  ? CUT
                                                                            : WHOLE;
    rkre_reader_free(reader);
    return found;
}

/* More than the recorder gives back when it takes a torn write away. */
static bool has_room(const char *capture)
{
    int fd = open(capture, O_WRONLY | O_CLOEXEC);
    errno = fd < 0 ? errno : posix_fallocate(fd, MAX_TORN_BYTES, MAX_TORN_BYTES);
    int cause = errno;
    if (fd >= 0)
        close(fd);
    return (errno = cause) == 0;
}

/* A command cannot tell what became of its capture, so that is read. */
static int check_capture(worker *self, const char *capture, rkre_probe_result *result)
{
    condition found = leaves_capture(result->end) ? condition_of(capture) : MISSING;
    if (found == WHOLE || found == MISSING)
        return 0;
    const char *folder = self->sweep->options.folder, *name = strrchr(capture, '/') + 1;
    if (!has_room(capture))
        return rkre_fail_errno(&self->err, "%s/%s: cannot write", folder, name);
    if (found == HOLED)
        return rkre_fail(&self->err, "%s/%s: the recorder could not write all of it", folder, name);
    rkre_prober_conclude(self->prober, result, RKRE_PROBE_CRASHED, "its capture stops short");
    return 0;
}

static int run_command(worker *self, const rkre_point *point, const char *capture,
                       rkre_probe_result *result)
{
    const rkre_sweep *sweep = self->sweep;
    rkre_label labels[RKRE_SWEEP_MAX_VARIABLES];
    rkre_text words = {0};
    size_t count = 0;
    for (; sweep->options.command[count]; count++) {
        rkre_point_expand(sweep->plan, point, sweep->options.command[count], &words);
        rkre_text_add(&words, "", 1);
    }
    const char **argv = words.failed ? NULL : calloc(count + 1, sizeof *argv);
    for (size_t i = 0; argv && i < count; i++)
        argv[i] = i ? argv[i - 1] + strlen(argv[i - 1]) + 1 : words.bytes;
    int status = argv ? rkre_prober_command(self->prober, argv, labels,
                                            rkre_point_labels(sweep->plan, point, labels), capture,
                                            result, &self->err)
                      : rkre_fail_memory(&self->err);
    free(argv);
    rkre_text_free(&words);
    return status < 0 ? -1 : check_capture(self, capture, result);
}

static int record(worker *self, const rkre_point *point, const char *name,
                  rkre_probe_result *result)
{
    const rkre_sweep_options *options = &self->sweep->options;
    char capture[sizeof self->scratch + RKRE_SWEEP_NAME_SIZE + 8];
    snprintf(capture, sizeof capture, "%s/%s.jsonl", self->scratch, name);
    if (options->command)
        return run_command(self, point, capture, result);
    rkre_matmul_request matmul = rkre_point_matmul(point);
    matmul.fill = options->fill;
    matmul.seed = options->seed;
    return rkre_prober_matmul(self->prober, &matmul, capture, result, &self->err);
}

/* Under the lock. With no `result`, says that the point is being started. */
static int write_entry(rkre_sweep *sweep, const rkre_point *point, const char *name,
                       const rkre_probe_result *result, rkre_error *err)
{
    rkre_label labels[RKRE_SWEEP_MAX_VARIABLES];
    rkre_text line = {0};
    rkre_begin_object(&line, NULL);
    rkre_put(&line, "name", name);
    rkre_put_labels(&line, labels, rkre_point_labels(sweep->plan, point, labels));
    if (result)
        rkre_probe_result_json(result, sweep->options.oracle, &line);
    else
        rkre_put(&line, "result", "started");
    rkre_end_line(&line);
    int status = rkre_journal_add(&sweep->journal.file, &line,
                                  result ? RKRE_JOURNAL_CACHED : RKRE_JOURNAL_SYNC_ALL, err);
    if (status == 0 && result) {
        sweep->totals.finished++;
        sweep->totals.ends[result->end]++;
        rkre_sweep_step step = {name, line.bytes, result, &sweep->totals};
        if (sweep->options.observe)
            sweep->options.observe(sweep->options.context, &step);
    }
    rkre_text_free(&line);
    return status;
}

static int note(worker *self, const rkre_point *point, const char *name,
                const rkre_probe_result *result)
{
    pthread_mutex_lock(&self->sweep->lock);
    int status = write_entry(self->sweep, point, name, result, &self->err);
    pthread_mutex_unlock(&self->sweep->lock);
    return status;
}

/* A point can take a board down. It is noted first, so that it is blamed and not tried again. */
static int try_point(worker *self, const rkre_point *point)
{
    char name[RKRE_SWEEP_NAME_SIZE];
    rkre_probe_result result;
    rkre_point_name(self->sweep->plan, point, name);
    if (self->sweep->options.prober.on_board && note(self, point, name, NULL) < 0)
        return -1;
    if (record(self, point, name, &result) < 0 ||
        rkre_file_empty_folder(self->scratch, leaves_capture(result.end), &self->err) < 0)
        return -1;
    return note(self, point, name, &result);
}

bool rkre_sweep_is_stopped(const rkre_sweep *sweep)
{
    return sweep->options.prober.stop && *sweep->options.prober.stop;
}

static const rkre_point *next_point(rkre_sweep *sweep)
{
    const rkre_point *point = NULL;
    pthread_mutex_lock(&sweep->lock);
    bool stopped = sweep->failed || rkre_sweep_is_stopped(sweep);
    if (!stopped && sweep->queue_next < sweep->queue_count)
        point = &sweep->plan->points[sweep->queue[sweep->queue_next++]];
    pthread_mutex_unlock(&sweep->lock);
    return point;
}

static int prepare_worker(worker *self)
{
    if (self->prober)
        return 0;
    if (rkre_file_make_folder(self->scratch, &self->err) < 0 ||
        rkre_file_empty_folder(self->scratch, false, &self->err) < 0)
        return -1;
    self->prober = rkre_prober_create(&self->sweep->options.prober, &self->err);
    return self->prober ? 0 : -1;
}

static void *work(void *context)
{
    worker *self = context;
    rkre_sweep *sweep = self->sweep;
    for (const rkre_point *point; (point = next_point(sweep));) {
        if (prepare_worker(self) == 0 && try_point(self, point) == 0)
            continue;
        pthread_mutex_lock(&sweep->lock);
        sweep->failed = self;
        pthread_mutex_unlock(&sweep->lock);
    }
    return NULL;
}

/* A command may leave no capture; a matmul whose capture is gone is recorded again, and so is any
 * point whose capture is damaged. */
static bool is_done(const rkre_sweep *sweep, const char *name, uint64_t end)
{
    char capture[sizeof sweep->folder + RKRE_SWEEP_NAME_SIZE + 8];
    snprintf(capture, sizeof capture, "%s/%s.jsonl", sweep->folder, name);
    condition found = leaves_capture(end) ? condition_of(capture) : WHOLE;
    return found == WHOLE || (found == MISSING && sweep->options.command);
}

static int consider(rkre_sweep *sweep, size_t index, rkre_error *err)
{
    const rkre_point *point = &sweep->plan->points[index];
    char name[RKRE_SWEEP_NAME_SIZE];
    rkre_point_name(sweep->plan, point, name);
    const uint64_t *end = rkre_map_get(&sweep->journal.ends, rkre_point_hash(name));
    sweep->totals.planned++;
    if (end && *end == RKRE_SWEEP_IN_FLIGHT) {
        rkre_probe_result lost = {RKRE_PROBE_CRASHED,
                                  .detail = "the sweep or the board died while it ran"};
        return write_entry(sweep, point, name, &lost, err);
    }
    if (end && is_done(sweep, name, *end)) {
        sweep->totals.resumed++;
        sweep->totals.finished++;
        sweep->totals.ends[*end]++;
        return 0;
    }
    if (!RKRE_RESERVE(sweep->queue, sweep->queue_capacity, sweep->queue_count + 1))
        return rkre_fail_memory(err);
    sweep->queue[sweep->queue_count++] = index;
    return 0;
}

int rkre_sweep_run(rkre_sweep *sweep, rkre_error *err)
{
    const rkre_sweep_options *options = &sweep->options;
    for (; sweep->considered < sweep->plan->point_count; sweep->considered++)
        if (sweep->considered % options->shards == options->shard - 1 &&
            consider(sweep, sweep->considered, err) < 0)
            return -1;
    /* We are the first worker, so the sweep goes on even if no thread can be had. */
    unsigned started = 1;
    while (started < options->jobs && pthread_create(&sweep->workers[started].thread, NULL, work,
                                                     &sweep->workers[started]) == 0)
        started++;
    work(&sweep->workers[0]);
    while (--started)
        pthread_join(sweep->workers[started].thread, NULL);
    if (sweep->failed && !rkre_sweep_is_stopped(sweep))
        return rkre_fail(err, "%s", sweep->failed->err.text);
    return 0;
}

const rkre_sweep_totals *rkre_sweep_totals_of(const rkre_sweep *sweep)
{
    return &sweep->totals;
}

/* The runtime goes by its contents, since each board of a sharded sweep may keep it elsewhere. */
static int describe_subject(const rkre_sweep_options *options, rkre_text *text, rkre_error *err)
{
    if (options->command) {
        rkre_begin_array(text, "command");
        for (const char *const *word = options->command; *word; word++)
            rkre_put_item(text, *word);
        rkre_end_array(text);
        return 0;
    }
    rkre_text runtime = {0};
    int status = rkre_file_read(options->prober.runtime, MAX_RUNTIME_BYTES, &runtime, err);
    uint64_t hash = XXH3_64bits(runtime.bytes, runtime.length);
    rkre_put(text, "runtime", rkre_hex_words(&hash, 1), "fill", rkre_fill_names[options->fill]);
    rkre_text_free(&runtime);
    return status;
}

/* All that makes a point's capture what it is, besides the point. */
static int describe_settings(const rkre_sweep_options *options, rkre_text *text, rkre_error *err)
{
    const rkre_vdriver_options *device = &options->prober.device;
    rkre_begin_object(text, NULL);
    if (describe_subject(options, text, err) < 0)
        return -1;
    rkre_put(text, "soc", device->soc->name, "driver", rkre_driver_names[device->driver], "oracle",
             rkre_oracle_name(options->oracle), "compute", rkre_bool(!device->no_compute), "keep",
             options->prober.words_only ? "words" : "buffers", "skip_pages", device->skip_pages);
    rkre_end_object(text);
    return text->failed ? rkre_fail_memory(err) : 0;
}

static int open_folder(rkre_sweep *sweep, const char *settings, rkre_error *err)
{
    const rkre_sweep_options *options = &sweep->options;
    char file[sizeof sweep->stem + 8];
    if (rkre_file_make_folder(options->folder, err) < 0)
        return -1;
    if (!realpath(options->folder, sweep->folder))
        return rkre_fail_errno(err, "%s", options->folder);
    if (options->shards > 1)
        snprintf(sweep->stem, sizeof sweep->stem, "sweep-%uof%u", options->shard, options->shards);
    snprintf(file, sizeof file, "%s.journal", sweep->stem);
    for (unsigned i = 0; i < options->jobs; i++) {
        worker *each = &sweep->workers[i];
        each->sweep = sweep;
        if (snprintf(each->scratch, sizeof each->scratch, "%s/.%s-%u", sweep->folder, sweep->stem,
                     i) >= (int)sizeof each->scratch)
            return rkre_fail(err, "%.200s: the path is too long", options->folder);
    }
    return rkre_sweep_journal_open(&sweep->journal, options->folder, file, settings, err);
}

static int set_up(rkre_sweep *sweep, rkre_error *err)
{
    rkre_program runtime;
    const char *library = sweep->options.prober.runtime;
    if (library && rkre_program_library(library, &runtime, err) < 0)
        return -1;
    if (!(sweep->workers = calloc(sweep->options.jobs, sizeof *sweep->workers)))
        return rkre_fail_memory(err);
    rkre_text settings = {0};
    int status = describe_settings(&sweep->options, &settings, err);
    if (status == 0)
        status = open_folder(sweep, settings.bytes, err);
    rkre_text_free(&settings);
    return status;
}

rkre_sweep *rkre_sweep_open(const rkre_sweep_options *options, rkre_sweep_plan *plan,
                            rkre_error *err)
{
    rkre_sweep *sweep = calloc(1, sizeof *sweep);
    if (!sweep) {
        (void)rkre_fail_memory(err);
        return NULL;
    }
    sweep->options = *options;
    sweep->plan = plan;
    strcpy(sweep->stem, "sweep");
    pthread_mutex_init(&sweep->lock, NULL);
    if (options->jobs > 1)
        sweep->options.prober.device.model.threads = 1;
    if (set_up(sweep, err) == 0)
        return sweep;
    rkre_sweep_free(sweep);
    return NULL;
}

void rkre_sweep_free(rkre_sweep *sweep)
{
    if (!sweep)
        return;
    for (unsigned i = 0; sweep->workers && i < sweep->options.jobs; i++) {
        worker *each = &sweep->workers[i];
        if (!each->prober)
            continue;
        rkre_prober_free(each->prober);
        rkre_file_empty_folder(each->scratch, false, &each->err);
        rmdir(each->scratch);
    }
    rkre_sweep_journal_free(&sweep->journal);
    pthread_mutex_destroy(&sweep->lock);
    free(sweep->workers);
    free(sweep->queue);
    free(sweep);
}
