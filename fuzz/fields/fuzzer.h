/* What the parts of the field fuzzer share. */
#ifndef RKRE_FUZZ_FIELDS_FUZZER_H
#define RKRE_FUZZ_FIELDS_FUZZER_H

#include <stdio.h>

#include "core/journal.h"
#include "core/util.h"
#include "fuzz/fields.h"
#include "fuzz/harness.h"
#include "fuzz/subset.h"

enum {
    FUZZ_FILL = 0xa5
};

/* A device, with what the unchanged job leaves on it. */
typedef struct fuzz_station {
    rkre_harness harness;
    rkre_run_copy good, latest;
} fuzz_station;

/* Changes to bits of a register that are not to be tried: all of them, or one value. */
typedef struct fuzz_denial {
    uint16_t offset;
    uint32_t mask, value;
    bool any_value;
} fuzz_denial;

/* The hashes of a tensor's rows and columns. */
typedef struct fuzz_lines {
    uint64_t *hashes; /* rows, then columns */
    size_t rows, columns, capacity;
} fuzz_lines;

struct rkre_fuzzer {
    rkre_fuzz_options options;
    const rkre_dict *dict;
    rkre_fuzz_status status;
    char device_name[128];
    rkre_text subject;

    /* The job: the chosen task, after those that its core runs before it. */
    rkre_superset source;
    rkre_capture job;
    rkre_reader *reader;
    const rkre_submit *submit;
    const rkre_task *task;
    rkre_operation operation;
    rkre_memory *memory;

    fuzz_station board, model; /* the model stands beside any device but itself */
    fuzz_lines good_lines, trial_lines;

    rkre_target *targets;
    size_t target_count, target_capacity;
    rkre_trial *trials;
    size_t trial_count, trial_capacity;
    bool *finished;               /* for each trial */
    rkre_conclusion *conclusions; /* for each target */
    fuzz_denial *denials;
    size_t denial_count, denial_capacity;
    rkre_journal journal;
};

static inline unsigned fuzz_low_bit(const rkre_target *target)
{
    return (unsigned)__builtin_ctz(target->mask);
}

static inline bool fuzz_in_shard(const rkre_fuzzer *fuzzer, size_t trial)
{
    return !fuzzer->options.shards || trial % fuzzer->options.shards + 1 == fuzzer->options.shard;
}

/* subject.c: chooses the task, and runs it unchanged on each device. */
int rkre_fuzz_prepare(rkre_fuzzer *fuzzer, rkre_reader *reader, rkre_error *err);
/* Runs the job with `trial` applied, or unchanged when it is NULL, into `station->latest`. */
int rkre_fuzz_run_job(rkre_fuzzer *fuzzer, fuzz_station *station, const rkre_trial *trial,
                      rkre_error *err);
/* Replay options that apply `trial`, with its patches kept in `patches`. */
rkre_replay_options rkre_fuzz_patches(const rkre_fuzzer *fuzzer, const rkre_trial *trial,
                                      rkre_patch patches[2]);

/* plan.c */
int rkre_fuzz_plan(rkre_fuzzer *fuzzer, rkre_error *err);

/* classify.c */
int rkre_fuzz_classify(rkre_fuzzer *fuzzer, const fuzz_station *station, rkre_observed *seen,
                       rkre_error *err);
/* Whether the output varies enough for a change to show. -1 when out of memory. */
int rkre_fuzz_is_varied(rkre_fuzzer *fuzzer, const rkre_run_copy *snapshot);

/* deny.c */
/* The offset and mask of a field, a register, "0x1068" or "0x1068[3:0]". */
int rkre_fuzz_parse_target(const rkre_dict *dict, const char *name, rkre_target *target,
                           rkre_error *err);
int rkre_fuzz_load_denials(rkre_fuzzer *fuzzer, rkre_error *err);
bool rkre_fuzz_is_denied(const rkre_fuzzer *fuzzer, const rkre_trial *trial);
/* After a trial that took the device down. */
int rkre_fuzz_deny(rkre_fuzzer *fuzzer, const rkre_trial *trial, rkre_error *err);

/* journal.c. Opening passes each recorded result to rkre_fuzz_account, and gives the trial that was
 * in flight, or -1. */
int rkre_fuzz_open_journal(rkre_fuzzer *fuzzer, int64_t *in_flight, rkre_error *err);
int rkre_fuzz_journal_start(rkre_fuzzer *fuzzer, uint32_t trial, rkre_error *err);
int rkre_fuzz_journal_result(rkre_fuzzer *fuzzer, const rkre_trial_result *result, rkre_error *err);

/* campaign.c: counts and reports a result. Returns as `report` does. */
int rkre_fuzz_account(rkre_fuzzer *fuzzer, const rkre_trial_result *result, rkre_error *err);

#endif
