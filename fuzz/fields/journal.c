/* The journal, which lets a campaign outlive the machine that runs it. docs/fuzz.md has its format.
 */
#include <string.h>
#include <xxhash.h>

#include "core/json.h"
#include "core/output.h"
#include "fuzz/fields/fuzzer.h"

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

/* The software NPU can kill this process at worst, so only a board needs lines to be on the disk.
 */
static int append(rkre_fuzzer *fuzzer, rkre_text *line, bool durable, rkre_error *err)
{
    bool sync = durable && !rkre_harness_is_virtual(&fuzzer->board.harness);
    int status = rkre_journal_add(&fuzzer->journal, line,
                                  sync ? RKRE_JOURNAL_SYNC : RKRE_JOURNAL_CACHED, err);
    rkre_text_free(line);
    return status;
}

int rkre_fuzz_journal_start(rkre_fuzzer *fuzzer, uint32_t trial, rkre_error *err)
{
    rkre_text line = {0};
    if (!fuzzer->journal.path)
        return 0;
    rkre_put_line(&line, "start", trial);
    return append(fuzzer, &line, true, err);
}

int rkre_fuzz_journal_result(rkre_fuzzer *fuzzer, const rkre_trial_result *result, rkre_error *err)
{
    rkre_text line = {0};
    if (!fuzzer->journal.path)
        return 0;
    rkre_fuzzer_result_json(fuzzer, result, &line);
    /* The next start syncs it, unless a recovery reboots the board first. */
    return append(fuzzer, &line, result->spoiled, err);
}

static int write_header(rkre_fuzzer *fuzzer, rkre_error *err)
{
    char plan[17];
    rkre_text line = {0};
    name_plan(fuzzer, plan);
    rkre_put_line(&line, "rkre_fuzz", RKRE_JOURNAL_VERSION, "plan", plan, "trials",
                  fuzzer->trial_count, "soc", rkre_dict_soc(fuzzer->dict)->name, "oracle",
                  rkre_oracle_name(fuzzer->status.oracle), "device", fuzzer->device_name, "subject",
                  fuzzer->status.subject);
    return append(fuzzer, &line, true, err);
}

typedef struct resuming {
    rkre_fuzzer *fuzzer;
    int64_t *in_flight;
} resuming;

static int check_header(void *context, json_t *header, rkre_error *err)
{
    const rkre_fuzzer *fuzzer = ((resuming *)context)->fuzzer;
    char plan[17];
    name_plan(fuzzer, plan);
    if (strcmp(rkre_json_text(header, "plan"), plan) != 0)
        return rkre_fail(err, "the journal is of another capture, dictionary or choice of fields");
    if (strcmp(rkre_json_text(header, "oracle"), rkre_oracle_name(fuzzer->status.oracle)) != 0)
        return rkre_fail(err, "the journal's oracle is \"%s\", but this device's is \"%s\"",
                         rkre_json_text(header, "oracle"), rkre_oracle_name(fuzzer->status.oracle));
    return 0;
}

static bool read_observed(const json_t *object, const char *effect, const char *detail,
                          rkre_observed *seen)
{
    snprintf(seen->detail, sizeof seen->detail, "%s", rkre_json_text(object, detail));
    for (int i = RKRE_EFFECT_NONE; i < RKRE_EFFECT_COUNT; i++)
        if (strcmp(rkre_json_text(object, effect), rkre_effect_name(i)) == 0)
            seen->effect = i;
    return seen->effect != RKRE_EFFECT_PENDING;
}

static int take_entry(void *context, json_t *entry, rkre_error *err)
{
    rkre_fuzzer *fuzzer = ((resuming *)context)->fuzzer;
    const json_t *start = json_object_get(entry, "start");
    const json_t *number = start ? start : json_object_get(entry, "trial");
    json_int_t index = json_is_integer(number) ? json_integer_value(number) : -1;
    if (index < 0 || (size_t)index >= fuzzer->trial_count)
        return rkre_fail(err, "expected the start or the result of one of %zu trials",
                         fuzzer->trial_count);
    if (fuzzer->finished[index])
        return rkre_fail(err, "trial %lld has a result already", (long long)index);
    *((resuming *)context)->in_flight = start ? index : -1;
    if (start)
        return 0;

    rkre_trial_result result = {.index = (uint32_t)index};
    if (!read_observed(entry, "effect", "detail", &result.seen))
        return rkre_fail(err, "\"%s\" is no effect", rkre_json_text(entry, "effect"));
    read_observed(entry, "model_effect", "model_detail", &result.model);
    result.disagrees = json_is_true(json_object_get(entry, "disagrees"));
    result.spoiled = json_is_true(json_object_get(entry, "spoiled"));
    snprintf(result.lint, sizeof result.lint, "%s", rkre_json_text(entry, "lint"));
    fuzzer->status.resumed += fuzz_in_shard(fuzzer, result.index);
    return rkre_fuzz_account(fuzzer, &result, err) < 0 ? -1 : 0;
}

int rkre_fuzz_open_journal(rkre_fuzzer *fuzzer, int64_t *in_flight, rkre_error *err)
{
    static const rkre_journal_kind kind = {"fuzz", RKRE_JOURNAL_VERSION, check_header, take_entry};
    const char *path = fuzzer->options.journal;
    *in_flight = -1;
    if (path &&
        rkre_journal_open(&fuzzer->journal, path, &kind, &(resuming){fuzzer, in_flight}, err) < 0)
        return -1;
    return fuzzer->journal.is_empty ? write_header(fuzzer, err) : 0;
}
