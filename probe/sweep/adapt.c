/* Chooses a sweep's next points by what it has learned so far. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/util.h"
#include "formats/open.h"
#include "learn/learn.h"
#include "probe/sweep/adapt.h"
#include "synth/op.h"

enum {
    CANDIDATES = 4096,
    /* Learning costs far more than recording, so it is done a few times only. */
    ROUNDS = 4,
};

typedef struct candidate {
    rkre_point point;
    size_t doubt, order;
} candidate;

typedef struct adapter {
    rkre_adaptation *job;
    rkre_learner *learner;
    size_t read, captures; /* points whose capture was looked for, and found */
    candidate *candidates;
    size_t candidate_count;
} adapter;

static int read_capture(adapter *self, const rkre_point *point, rkre_error *err)
{
    char name[RKRE_SWEEP_NAME_SIZE], path[PATH_MAX];
    rkre_point_name(self->job->plan, point, name);
    snprintf(path, sizeof path, "%s/%s.jsonl", self->job->folder, name);
    if (access(path, F_OK) != 0)
        return 0;
    rkre_reader *reader = rkre_open(path, &(rkre_open_options){0}, err);
    int status = reader ? rkre_learner_add(self->learner, reader, err) : -1;
    rkre_reader_free(reader);
    self->captures++;
    return status;
}

static int learn(adapter *self, rkre_error *err)
{
    const rkre_sweep_plan *plan = self->job->plan;
    for (; self->read < plan->point_count; self->read++)
        if (read_capture(self, &plan->points[self->read], err) < 0)
            return -1;
    if (!self->captures)
        return rkre_fail(err, "%s: no point gave a capture to learn from", self->job->folder);
    return rkre_learner_solve(self->learner, err);
}

static int by_doubt(const void *left, const void *right)
{
    const candidate *a = left, *b = right;
    if (a->doubt != b->doubt)
        return a->doubt > b->doubt ? -1 : 1;
    return a->order < b->order ? -1 : 1;
}

/* Leaves untried points at which formulas disagree, those with most disagreement first. */
static int rank(adapter *self, rkre_error *err)
{
    rkre_adaptation *job = self->job;
    self->candidate_count = 0;
    for (size_t i = 0; i < CANDIDATES; i++) {
        candidate *next = &self->candidates[self->candidate_count];
        rkre_label labels[RKRE_SWEEP_MAX_VARIABLES];
        if (rkre_sweep_draw(job->plan, job->log_scale, &job->seed, &next->point, err) < 0)
            return -1;
        size_t count = rkre_point_labels(job->plan, &next->point, labels);
        next->order = i;
        next->doubt = rkre_learner_doubt(self->learner, labels, count);
        self->candidate_count += next->doubt && !rkre_sweep_has_point(job->plan, &next->point);
    }
    qsort(self->candidates, self->candidate_count, sizeof *self->candidates, by_doubt);
    job->doubt = self->candidate_count ? self->candidates[0].doubt : 0;
    return 0;
}

/* Half are the most doubtful. The rest are spread over the others, since the best tend to settle
 * the same question. */
static int choose(adapter *self, size_t wanted, rkre_error *err)
{
    rkre_adaptation *job = self->job;
    size_t count = RKRE_MIN(wanted, self->candidate_count), best = (count + 1) / 2;
    size_t before = job->plan->point_count;
    for (size_t i = 0; i < count; i++) {
        size_t index =
            i < best ? i : best + (i - best) * (self->candidate_count - best) / (count - best);
        if (rkre_sweep_add_point(job->plan, &self->candidates[index].point, err) < 0)
            return -1;
    }
    job->added += job->plan->point_count - before;
    return 0;
}

static int run_rounds(adapter *self, rkre_error *err)
{
    rkre_adaptation *job = self->job;
    size_t batch = (size_t)rkre_ceil_div(job->budget, ROUNDS);
    while (!rkre_sweep_is_stopped(job->sweep)) {
        if (learn(self, err) < 0 || rank(self, err) < 0)
            return -1;
        if (!job->doubt || job->added == job->budget)
            return 0;
        if (choose(self, RKRE_MIN(batch, job->budget - job->added), err) < 0 ||
            rkre_sweep_run(job->sweep, err) < 0)
            return -1;
    }
    return 0;
}

int rkre_sweep_adapt(rkre_adaptation *job, rkre_error *err)
{
    rkre_learn_options options = {.signature = rkre_op_gemm.signature};
    adapter self = {.job = job, .learner = rkre_learner_create(job->dict, &options, err)};
    if (!self.learner)
        return -1;
    self.candidates = calloc(CANDIDATES, sizeof *self.candidates);
    int status = self.candidates ? run_rounds(&self, err) : rkre_fail_memory(err);
    free(self.candidates);
    rkre_learner_free(self.learner);
    return status;
}
