/* Follows a message about a job into a capture. */
#include <errno.h>
#include <string.h>

#include "decode/description.h"
#include "decode/layers.h"
#include "lint/explain/message.h"
#include "lint/lint.h"

enum {
    MAX_FINDINGS = 6
};

/* The task that a clue points at. */
typedef struct place {
    int score; /* how well the submit fits; 0 when none does */
    uint32_t submit, core;
    int64_t task;
    bool finished; /* the counter is past the last task */
} place;

typedef struct search {
    rkre_explanation *out;
    place found;
    unsigned findings;
} search;

static void explain_failure(rkre_explanation *out, const rkre_done *done)
{
    out->clue.submit = done->submit;
    rkre_text_printf(&out->quote, "submit %u: errno %d (%s)", done->submit, done->error,
                     strerror(done->error));
    rkre_explain_int(out, "errno", done->error);
    if (done->error != ETIMEDOUT) {
        out->kind = "submit-failed";
        rkre_text_puts(&out->summary, "The driver did not complete the submit.");
        out->clue.counter = 0;
        return;
    }
    rkre_explain_int(out, "task_counter", out->clue.counter = done->task_counter);
    rkre_text_printf(&out->summary, "The job timed out after %u tasks had finished.",
                     done->task_counter);
}

int rkre_explain_failures(rkre_reader *reader, rkre_explained *explained, rkre_error *err)
{
    const rkre_event *event;
    int more;
    if (rkre_reader_rewind(reader, err) < 0)
        return -1;
    while ((more = rkre_reader_next(reader, &event, err)) > 0) {
        if (event->kind != RKRE_EVENT_DONE || !event->done.error)
            continue;
        if (explained->count >= RKRE_EXPLAIN_MAX_MESSAGES) {
            explained->left_out++;
            continue;
        }
        rkre_explanation *out = rkre_explained_add(explained, "timeout", event->line);
        if (out)
            explain_failure(out, &event->done);
        if (!out || rkre_explanation_failed(out))
            return rkre_fail_memory(err);
    }
    return more;
}

/* The runtime prints the submit's own start and count, or those of a core's range. */
static place match_range(const rkre_clue *clue, const rkre_submit *submit, const rkre_range *range)
{
    place at = {.submit = submit->id, .core = range->core};
    bool start = clue->task_start < 0 || clue->task_start == range->slot.start;
    bool number = clue->task_number < 0 || clue->task_number == range->slot.count ||
                  clue->task_number == submit->task_number;
    if (!start || !number || !range->slot.count ||
        (clue->submit >= 0 && clue->submit != submit->id))
        return at;
    at.finished = clue->counter >= range->slot.count;
    at.task = range->slot.start + RKRE_MIN(clue->counter, (int64_t)range->slot.count - 1);
    at.score = 1 + (clue->core == range->core) + 2 * !at.finished;
    return at;
}

/* Of the submits that fit, one that the capture records as failed wins, and then the latest. */
static int find_by_counter(rkre_reader *reader, search *s, rkre_error *err)
{
    enum {
        FAILED = 8,
        REMEMBERED = 64 /* submits that may be in flight at once */
    };
    place recent[REMEMBERED] = {0};
    const rkre_event *event;
    int more;
    while ((more = rkre_reader_next(reader, &event, err)) > 0) {
        place best = {0};
        if (event->kind == RKRE_EVENT_SUBMIT) {
            rkre_range ranges[RKRE_MAX_CORES];
            size_t cores =
                rkre_submit_ranges(&event->submit, rkre_reader_header(reader)->soc, ranges);
            for (size_t i = 0; i < cores; i++) {
                place at = match_range(&s->out->clue, &event->submit, &ranges[i]);
                best = at.score > best.score ? at : best;
            }
            recent[event->submit.id % REMEMBERED] = best;
        } else if (event->kind == RKRE_EVENT_DONE && event->done.error) {
            best = recent[event->done.submit % REMEMBERED];
            best.score = best.score && best.submit == event->done.submit ? best.score + FAILED : 0;
        }
        /* After a first failure, later ones are often its consequence. */
        if (best.score &&
            (best.score > s->found.score || (best.score == s->found.score && best.score < FAILED)))
            s->found = best;
    }
    return more;
}

/* The operand that touches `address`, if no buffer lies there. */
static const char *stray_operand(const rkre_step *step, int64_t address)
{
    if (address < 0 || rkre_memory_find(step->memory, step->submit->domain, (uint64_t)address))
        return NULL;
    for (const rkre_access *a = step->accesses; a < step->accesses + step->access_count; a++)
        if ((uint64_t)address >= a->span.start &&
            (uint64_t)address < RKRE_MAX(a->span.end, a->span.start + 1))
            return rkre_operand_name(a->role);
    return NULL;
}

static void add_task(search *s, const rkre_step *step, const char *operand)
{
    rkre_explain_int(s->out, "submit", step->submit->id);
    rkre_explain_int(s->out, "task", step->task->index);
    rkre_text *text = rkre_explain_note(s->out, "capture");
    if (operand)
        rkre_text_printf(text, "That address is in the %s of", operand);
    else
        rkre_text_puts(text, s->found.finished ? "Every task finished; the last is"
                                               : "The counter points at");
    rkre_text_printf(text, " task %u of submit %u, on core %u: ", step->task->index,
                     step->submit->id, step->core);
    rkre_step_summary(step, text);
    if (step->layer) {
        rkre_layer_put(step->layer, &s->out->members);
        rkre_text_puts(text, ", in ");
        rkre_layer_text(step->layer, text);
    }
    rkre_text_puts(text, ".");
}

/* Describes the task found, or the first that touches the clue's address outside a buffer. 1 when
 * there is one. */
static int describe_task(rkre_reader *reader, const rkre_dict *dict, search *s, rkre_error *err)
{
    rkre_cursor *cursor = rkre_cursor_create(dict, err);
    const rkre_step *step;
    int more = cursor ? 1 : -1;
    while (more > 0 && (more = rkre_cursor_read(cursor, reader, &step, err)) > 0) {
        place at = {
            .score = 1, .submit = step->submit->id, .core = step->core, .task = step->task->index};
        const char *operand = stray_operand(step, s->out->clue.address);
        if (operand)
            s->found = at;
        if (s->found.score && at.submit == s->found.submit && at.core == s->found.core &&
            at.task == s->found.task) {
            add_task(s, step, operand);
            break;
        }
    }
    rkre_cursor_free(cursor);
    return more;
}

/* What stops a task can lie in the submit, in the task, or in the link that leads to it. */
static void take_finding(void *context, const rkre_finding *finding)
{
    search *s = context;
    bool near =
        finding->task < 0 || (finding->core == s->found.core && finding->task <= s->found.task &&
                              finding->task + 1 >= s->found.task);
    bool stops = finding->outcome != RKRE_OUTCOME_WRONG || finding->severity == RKRE_ERROR;
    bool whole_soc = strcmp(finding->rule, "wrong-soc") == 0;
    if (((finding->submit != s->found.submit || !near) && !whole_soc) || !stops ||
        s->findings++ >= MAX_FINDINGS)
        return;
    rkre_text *text = rkre_explain_note(s->out, "lint");
    rkre_finding_line(finding, text);
    rkre_text_printf(text, ". %s", finding->fix);
}

/* Lint's verdict replaces the list of hazards to check. If it found one, that is the cause, and
 * the other guesses go too. They end at the note `end`. */
static void drop_guesses(rkre_explanation *out, size_t end, bool all)
{
    size_t kept = 0;
    for (size_t i = 0; i < out->note_count; i++) {
        const char *label = out->notes[i].label;
        bool guess = i >= out->first_guess && i < end;
        if (guess && (all || strcmp(label, "check") == 0 || strcmp(label, "next") == 0))
            rkre_text_free(&out->notes[i].text);
        else
            out->notes[kept++] = out->notes[i];
    }
    out->note_count = kept;
    if (all)
        json_array_clear(out->causes);
}

static int locate(rkre_reader *reader, const rkre_dict *dict, rkre_explanation *out,
                  rkre_error *err)
{
    search s = {.out = out};
    size_t guesses_end = out->note_count;
    if (rkre_reader_rewind(reader, err) < 0 ||
        (out->clue.address < 0 && find_by_counter(reader, &s, err) < 0))
        return -1;
    int present = describe_task(reader, dict, &s, err);
    if (present < 0)
        return -1;
    if (!present && out->clue.submit < 0) {
        EXPLAIN_NOTE(out, "capture", "No task in the capture fits this message.");
        return 0;
    }
    if (!present)
        s.found = (place){.submit = (uint32_t)out->clue.submit, .task = -1};
    if (rkre_lint(reader, dict, take_finding, &s, err) < 0)
        return -1;
    drop_guesses(out, guesses_end, s.findings);
    if (!s.findings)
        EXPLAIN_NOTE(out, "lint",
                     "Nothing that stops a job was found there. rkre minimize can shrink the "
                     "capture on a board.");
    return 0;
}

int rkre_explain_locate(rkre_reader *reader, const rkre_dict *dict, rkre_explained *explained,
                        rkre_error *err)
{
    size_t located = 0;
    for (size_t i = 0; i < explained->count && located < RKRE_EXPLAIN_MAX_LOCATED; i++) {
        rkre_explanation *out = &explained->items[i];
        if (out->clue.counter < 0 && out->clue.address < 0)
            continue;
        located++;
        if (locate(reader, dict, out, err) < 0)
            return -1;
        if (rkre_explanation_failed(out))
            return rkre_fail_memory(err);
    }
    return 0;
}
