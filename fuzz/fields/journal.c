/* The journal, which lets a campaign outlive the machine that runs it. docs/fuzz.md has its format.
 */
#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "fuzz/fields/fuzzer.h"

enum {
    MAX_LINE = 1 << 14
};

static const char JOURNAL_START[] = "{\"rkre_fuzz\":";

/* Names the task's words and the list of trials, whose places the journal refers to. */
static void name_plan(const rkre_fuzzer *fuzzer, char name[17])
{
    uint64_t hash = XXH3_64bits(fuzzer->task->words, fuzzer->task->word_count * sizeof(uint64_t));
    for (const rkre_trial *trial = fuzzer->trials; trial < fuzzer->trials + fuzzer->trial_count;
         trial++) {
        for (uint32_t i = 0; i < trial->count; i++) {
            const rkre_target *target = &fuzzer->targets[trial->target[i]];
            const uint32_t change[] = {target->offset, target->mask, trial->value[i]};
            hash = XXH3_64bits_withSeed(change, sizeof change, hash);
        }
    }
    snprintf(name, 17, "%016llx", (unsigned long long)hash);
}

/* The kernel keeps what was written when only this process dies, which is all that the software
 * NPU can cause. */
static int append(rkre_fuzzer *fuzzer, rkre_text *line, bool durable, rkre_error *err)
{
    int fd = fileno(fuzzer->journal), result = 0;
    if (line->failed)
        result = rkre_fail_memory(err);
    else if (write(fd, line->bytes, line->length) != (ssize_t)line->length ||
             (durable && !rkre_harness_is_virtual(&fuzzer->board.harness) && fdatasync(fd) != 0))
        result = rkre_fail_errno(err, "%s: cannot write", fuzzer->options.journal);
    rkre_text_free(line);
    return result;
}

int rkre_fuzz_journal_start(rkre_fuzzer *fuzzer, uint32_t trial, rkre_error *err)
{
    rkre_text line = {0};
    if (!fuzzer->journal)
        return 0;
    rkre_text_printf(&line, "{\"start\":%u}\n", trial);
    return append(fuzzer, &line, true, err);
}

int rkre_fuzz_journal_result(rkre_fuzzer *fuzzer, const rkre_trial_result *result, rkre_error *err)
{
    rkre_text line = {0};
    if (!fuzzer->journal)
        return 0;
    rkre_text_puts(&line, "{");
    rkre_fuzzer_result_json(fuzzer, result, &line);
    rkre_text_puts(&line, "}\n");
    /* The next start syncs it, unless a recovery reboots the board first. */
    return append(fuzzer, &line, result->spoiled, err);
}

/* A new file can vanish in a power cut until its folder is synced. */
static void sync_folder(const char *path)
{
    char *copy = strdup(path);
    int fd = copy ? open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    if (fd >= 0) {
        fsync(fd);
        close(fd);
    }
    free(copy);
}

static int write_header(rkre_fuzzer *fuzzer, rkre_error *err)
{
    char plan[17];
    rkre_text line = {0};
    name_plan(fuzzer, plan);
    rkre_text_printf(
        &line, "%s%d,\"plan\":\"%s\",\"trials\":%zu,\"soc\":\"%s\",\"oracle\":\"%s\",\"device\":",
        JOURNAL_START, RKRE_JOURNAL_VERSION, plan, fuzzer->trial_count,
        rkre_dict_soc(fuzzer->dict)->name, fuzzer->oracle);
    rkre_text_json(&line, fuzzer->device_name);
    rkre_text_puts(&line, ",\"subject\":");
    rkre_text_json(&line, fuzzer->status.subject);
    rkre_text_puts(&line, "}\n");
    if (append(fuzzer, &line, true, err) < 0)
        return -1;
    if (!rkre_harness_is_virtual(&fuzzer->board.harness))
        sync_folder(fuzzer->options.journal);
    return 0;
}

static const char *string_of(const json_t *object, const char *key)
{
    const char *value = json_string_value(json_object_get(object, key));
    return value ? value : "";
}

static int check_header(const rkre_fuzzer *fuzzer, const json_t *header, rkre_error *err)
{
    char plan[17];
    name_plan(fuzzer, plan);
    json_int_t version = json_integer_value(json_object_get(header, "rkre_fuzz"));
    if (version != RKRE_JOURNAL_VERSION)
        return rkre_fail(err, "journal version %lld, where this rkre reads %d", (long long)version,
                         RKRE_JOURNAL_VERSION);
    if (strcmp(string_of(header, "plan"), plan) != 0)
        return rkre_fail(err, "the journal is of another capture, dictionary or choice of fields");
    if (strcmp(string_of(header, "oracle"), fuzzer->oracle) != 0)
        return rkre_fail(err, "the journal's oracle is \"%s\", but this device's is \"%s\"",
                         string_of(header, "oracle"), fuzzer->oracle);
    return 0;
}

static bool read_observed(const json_t *object, const char *effect, const char *detail,
                          rkre_observed *seen)
{
    snprintf(seen->detail, sizeof seen->detail, "%s", string_of(object, detail));
    for (int i = RKRE_EFFECT_NONE; i < RKRE_EFFECT_COUNT; i++)
        if (strcmp(string_of(object, effect), rkre_effect_name(i)) == 0)
            seen->effect = i;
    return seen->effect != RKRE_EFFECT_PENDING;
}

static int take_entry(rkre_fuzzer *fuzzer, const json_t *entry, int64_t *in_flight, rkre_error *err)
{
    const json_t *start = json_object_get(entry, "start");
    const json_t *number = start ? start : json_object_get(entry, "trial");
    json_int_t index = json_is_integer(number) ? json_integer_value(number) : -1;
    if (index < 0 || (size_t)index >= fuzzer->trial_count)
        return rkre_fail(err, "expected the start or the result of one of %zu trials",
                         fuzzer->trial_count);
    if (fuzzer->finished[index])
        return rkre_fail(err, "trial %lld has a result already", (long long)index);
    *in_flight = start ? index : -1;
    if (start)
        return 0;

    rkre_trial_result result = {.index = (uint32_t)index};
    if (!read_observed(entry, "effect", "detail", &result.seen))
        return rkre_fail(err, "\"%s\" is no effect", string_of(entry, "effect"));
    read_observed(entry, "model_effect", "model_detail", &result.model);
    result.disagrees = json_is_true(json_object_get(entry, "disagrees"));
    result.spoiled = json_is_true(json_object_get(entry, "spoiled"));
    snprintf(result.lint, sizeof result.lint, "%s", string_of(entry, "lint"));
    fuzzer->status.resumed += fuzz_in_shard(fuzzer, result.index);
    return rkre_fuzz_account(fuzzer, &result, err) < 0 ? -1 : 0;
}

/* A crash can leave the last line unfinished, or as zeros. Anything after that is damage. */
static bool only_debris_follows(FILE *file)
{
    for (int c; (c = getc(file)) != EOF;)
        if (c == '\n')
            return false;
    return true;
}

/* Gives the length of the whole lines. */
static off_t read_entries(rkre_fuzzer *fuzzer, int64_t *in_flight, rkre_error *err)
{
    const char *path = fuzzer->options.journal;
    char line[MAX_LINE];
    off_t whole = 0;
    for (unsigned long number = 1; fgets(line, sizeof line, fuzzer->journal); number++) {
        size_t length = strlen(line);
        if (number == 1 &&
            strncmp(line, JOURNAL_START, RKRE_MIN(length, strlen(JOURNAL_START))) != 0)
            return rkre_fail(err, "%s: not a journal of rkre fuzz", path);
        if ((!length || line[length - 1] != '\n') && only_debris_follows(fuzzer->journal) &&
            (length || number > 1))
            break;
        json_t *entry = json_loads(line, 0, NULL);
        int result = !entry        ? rkre_fail(err, "not JSON")
                     : number == 1 ? check_header(fuzzer, entry, err)
                                   : take_entry(fuzzer, entry, in_flight, err);
        json_decref(entry);
        if (result < 0)
            return rkre_fail_in(err, "%s:%lu", path, number);
        whole += (off_t)length;
    }
    return ferror(fuzzer->journal) ? rkre_fail_errno(err, "%s: cannot read", path) : whole;
}

int rkre_fuzz_open_journal(rkre_fuzzer *fuzzer, int64_t *in_flight, rkre_error *err)
{
    const char *path = fuzzer->options.journal;
    struct stat status;
    *in_flight = -1;
    if (!path)
        return 0;
    if (!(fuzzer->journal = fopen(path, "a+e")))
        return rkre_fail_errno(err, "%s: cannot open", path);
    int fd = fileno(fuzzer->journal);
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode))
        return rkre_fail(err, "%s: a journal must be a regular file", path);
    if (flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return rkre_fail(err, "%s: another rkre fuzz is using this journal", path);
    off_t whole = read_entries(fuzzer, in_flight, err);
    if (whole < 0)
        return -1;
    if (ftruncate(fd, whole) != 0)
        return rkre_fail_errno(err, "%s: cannot write", path);
    return whole ? 0 : write_header(fuzzer, err);
}
