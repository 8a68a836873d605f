/* Runs candidates, and tells whether they still fail in the same way. */
#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "fuzz/minimize/shrinker.h"

enum {
    GO_ON = 0,
    STOP = 1,
    WITNESS_BYTES = 16,
};

int rkre_shrink_open(shrinker *s)
{
    s->harness.options = s->options->device;
    if (rkre_harness_open(&s->harness, s->err) < 0)
        return -1;
    const rkre_device_info *info = rkre_device_about(s->harness.device);
    snprintf(s->result->device, sizeof s->result->device, "%s", info->name);
    s->result->oracle = info->oracle;
    return 0;
}

static rkre_failure failure_of(const rkre_run_copy *snapshot)
{
    switch (snapshot->result.end) {
    case RKRE_JOB_HUNG:
        return RKRE_FAILURE_HANG;
    case RKRE_JOB_REFUSED:
        return RKRE_FAILURE_REFUSED;
    case RKRE_JOB_UNSUPPORTED:
        return RKRE_FAILURE_UNSUPPORTED;
    default:
        return snapshot->wrote_guard ? RKRE_FAILURE_OUTSIDE : RKRE_FAILURE_NONE;
    }
}

static bool same_bytes(const rkre_run_copy *a, const rkre_run_copy *b, rkre_span span)
{
    const uint8_t *x = rkre_run_copy_bytes(a, span), *y = rkre_run_copy_bytes(b, span);
    return x && y && memcmp(x, y, span.end - span.start) == 0;
}

typedef struct comparison {
    const rkre_run_copy *snapshot, *expected;
    rkre_span differing;
} comparison;

static bool atom_differs(void *context, const rkre_atom *atom)
{
    comparison *c = context;
    c->differing = atom->bytes;
    return rkre_run_copy_bytes(c->snapshot, atom->bytes) &&
           rkre_run_copy_bytes(c->expected, atom->bytes) &&
           !same_bytes(c->snapshot, c->expected, atom->bytes);
}

/* The first task with an element that is not as expected, or NULL. */
static const rkre_written *first_wrong(const rkre_run_copy *snapshot, const rkre_run_copy *expected,
                                       rkre_span *where)
{
    comparison c = {snapshot, expected, {0, 0}};
    for (const rkre_written *w = snapshot->written; w < snapshot->written + snapshot->written_count;
         w++) {
        if (rkre_operand_is_listable(&w->operand) &&
            rkre_operand_each_atom(&w->operand, atom_differs, &c)) {
            *where = c.differing;
            return w;
        }
    }
    return NULL;
}

static bool first_difference(const rkre_run_copy *snapshot, const rkre_run_copy *expected,
                             rkre_span *where)
{
    for (const rkre_buffer_copy *want = expected->images;
         want < expected->images + expected->image_count; want++) {
        const rkre_buffer_copy *got = rkre_run_copy_buffer(snapshot, want->buffer.id);
        for (uint64_t at = 0; got && at < want->buffer.size; at++) {
            if (got->bytes[at] == want->bytes[at])
                continue;
            uint64_t start = at - at % WITNESS_BYTES,
                     end = RKRE_MIN(start + WITNESS_BYTES, want->buffer.size);
            *where = (rkre_span){want->buffer.address + start, want->buffer.address + end};
            return true;
        }
    }
    return false;
}

/* The unit at `position` in the failing submit, counting over its cores. */
static size_t unit_at(const shrinker *s, size_t position)
{
    size_t first = 0;
    while (first < s->source.unit_count && s->source.units[first].submit != s->failing.submit)
        first++;
    bool inside = position < s->source.unit_count - first &&
                  s->source.units[first + position].submit == s->failing.submit;
    return inside ? first + position : SIZE_MAX;
}

static void diagnose_output(shrinker *s)
{
    const rkre_run_copy *snapshot = &s->failing;
    const rkre_written *writer = first_wrong(snapshot, &s->expected, &s->witness);
    if (!writer && !first_difference(snapshot, &s->expected, &s->witness))
        return;
    /* Bytes that no task claims were probably left out by the one that starts just before them. */
    s->unwritten = !writer;
    for (size_t i = 0; s->unwritten && i < snapshot->written_count; i++) {
        uint64_t address = snapshot->written[i].operand.address;
        if (address <= s->witness.start && (!writer || address >= writer->operand.address))
            writer = &snapshot->written[i];
    }
    s->result->failure = RKRE_FAILURE_WRONG;
    s->suspect = writer ? unit_at(s, (size_t)(writer - snapshot->written)) : SIZE_MAX;
    snprintf(s->result->reason, sizeof s->result->reason, "first at address 0x%08llx",
             (unsigned long long)s->witness.start);
}

void rkre_shrink_diagnose(shrinker *s)
{
    s->result->submit = s->failing.submit;
    s->result->failure = failure_of(&s->failing);
    s->suspect = SIZE_MAX;
    s->unwritten = false;
    snprintf(s->result->reason, sizeof s->result->reason, "%s", s->failing.result.reason);
    if (s->failing.result.end != RKRE_JOB_DONE)
        s->suspect = unit_at(s, s->failing.result.task_counter);
    else if (!s->result->failure && s->expected.taken)
        diagnose_output(s);
}

static int look_for_failure(void *context, rkre_replayer *replayer, const rkre_replayed *replayed,
                            rkre_error *err)
{
    shrinker *s = context;
    s->expected.taken = false;
    if (rkre_run_copy_take(&s->failing, replayer, replayed, RKRE_SNAPSHOT_OUTPUTS, err) < 0 ||
        (replayed->has_outputs && !replayed->inputs_missing &&
         rkre_run_copy_take(&s->expected, replayer, replayed, RKRE_SNAPSHOT_RECORDED, err) < 0))
        return -1;
    if (!failure_of(&s->failing) &&
        (!s->expected.taken || rkre_run_copy_equal(&s->failing, &s->expected)))
        return GO_ON;
    rkre_shrink_diagnose(s);
    return STOP;
}

int rkre_shrink_find_failure(shrinker *s, rkre_reader *reader)
{
    rkre_replay_options options = {.timeout_ms = s->options->timeout_ms,
                                   .invent_inputs = true,
                                   .observe = look_for_failure,
                                   .context = s};
    s->result->replays++;
    return rkre_harness_run(&s->harness, reader, options, s->err);
}

static rkre_reader *open_candidate(shrinker *s)
{
    rkre_capture candidate = {0};
    if (rkre_subset_build(&s->source, s->keep, s->compact, &candidate, s->err) == 0)
        return rkre_reader_adopt(s->name, &candidate, s->err);
    rkre_capture_free(&candidate);
    return NULL;
}

int rkre_shrink_replay(shrinker *s,
                       int (*observe)(void *, rkre_replayer *, const rkre_replayed *, rkre_error *),
                       void *context)
{
    rkre_replay_options options = {.timeout_ms = s->options->timeout_ms,
                                   .invent_inputs = true,
                                   .observe = observe,
                                   .context = context};
    s->result->exhausted |= s->result->replays >= s->options->max_replays;
    if (s->result->exhausted)
        return 0;
    s->result->replays++;
    /* Registers outlast a job, so one that an earlier candidate wrote could stand in for a word
     * that this one lacks. A board cannot be reset so cheaply. */
    if (rkre_harness_is_virtual(&s->harness) && rkre_harness_open(&s->harness, s->err) < 0)
        return -1;
    rkre_reader *reader = open_candidate(s);
    int result = reader && rkre_harness_run(&s->harness, reader, options, s->err) == 0 ? 1 : -1;
    rkre_reader_free(reader);
    return result;
}

typedef struct shooting {
    rkre_run_copy *snapshot;
    uint32_t submit;
} shooting;

static int shoot(void *context, rkre_replayer *replayer, const rkre_replayed *replayed,
                 rkre_error *err)
{
    const shooting *wanted = context;
    if (replayed->submit->id != wanted->submit && replayed->result.end == RKRE_JOB_DONE)
        return GO_ON;
    return rkre_run_copy_take(wanted->snapshot, replayer, replayed, RKRE_SNAPSHOT_OUTPUTS, err) < 0
               ? -1
               : STOP;
}

int rkre_shrink_shoot(shrinker *s, rkre_run_copy *snapshot)
{
    shooting wanted = {snapshot, s->result->submit};
    snapshot->taken = false;
    return rkre_shrink_replay(s, shoot, &wanted);
}

/* The model's reasons name the field at fault; their numbers move with the buffers. */
bool rkre_shrink_same_reason(const char *a, const char *b)
{
    static const char digits[] = "0123456789abcdefx";
    for (;; a++, b++) {
        if (isdigit((unsigned char)*a) && isdigit((unsigned char)*b)) {
            a += strspn(a, digits);
            b += strspn(b, digits);
        }
        if (*a != *b || !*a)
            return *a == *b;
    }
}

static shrink_verdict judge_snapshot(const shrinker *s, const rkre_run_copy *snapshot)
{
    rkre_failure failure = failure_of(snapshot), wanted = s->result->failure;
    rkre_span where;
    if (!snapshot->taken || snapshot->submit != s->result->submit)
        return SHRINK_OTHER;
    if (failure)
        return failure == wanted &&
                       rkre_shrink_same_reason(snapshot->result.reason, s->failing.result.reason)
                   ? SHRINK_SAME
                   : SHRINK_OTHER;
    if (wanted == RKRE_FAILURE_WRONG && same_bytes(snapshot, &s->failing, s->witness))
        return SHRINK_SAME;
    if (s->expected.taken && (first_wrong(snapshot, &s->expected, &where) ||
                              (s->unwritten && !same_bytes(snapshot, &s->expected, s->witness))))
        return SHRINK_OTHER;
    return SHRINK_CLEAN;
}

typedef struct lint_search {
    shrinker *s;
    bool found;
} lint_search;

static void note_finding(void *context, const rkre_finding *finding)
{
    lint_search *search = context;
    rkre_minimized *result = search->s->result;
    if (strcmp(finding->rule, search->s->options->rule) != 0)
        return;
    if (!result->failure) {
        result->failure = RKRE_FAILURE_LINT;
        result->submit = finding->submit;
        snprintf(result->reason, sizeof result->reason, "%s%s%s [%s]", finding->field,
                 finding->field[0] ? ": " : "", finding->message, finding->rule);
    }
    search->found |= finding->submit == result->submit;
}

long rkre_shrink_lint(shrinker *s, rkre_finding_sink *sink, void *context)
{
    rkre_reader *reader = open_candidate(s);
    long errors = reader ? rkre_lint(reader, s->dict, sink, context, s->err) : -1;
    rkre_reader_free(reader);
    return errors;
}

static shrink_verdict judge_by_lint(shrinker *s)
{
    lint_search search = {s, false};
    long errors = rkre_shrink_lint(s, note_finding, &search);
    return errors < 0     ? SHRINK_ERROR
           : search.found ? SHRINK_SAME
           : errors       ? SHRINK_OTHER
                          : SHRINK_CLEAN;
}

shrink_verdict rkre_shrink_judge(shrinker *s)
{
    if (s->options->rule)
        return judge_by_lint(s);
    return rkre_shrink_shoot(s, &s->latest) < 0 ? SHRINK_ERROR : judge_snapshot(s, &s->latest);
}

int rkre_shrink_still_fails(shrinker *s)
{
    shrink_verdict verdict = rkre_shrink_judge(s);
    return verdict == SHRINK_ERROR ? -1 : verdict == SHRINK_SAME;
}
