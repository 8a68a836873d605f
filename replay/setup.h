/* The replay of a capture or a model as its options describe it, which `rkre replay` and librkre
 * share. */
#ifndef RKRE_REPLAY_SETUP_H
#define RKRE_REPLAY_SETUP_H

#include "decode/filter.h"
#include "replay/inference.h"

typedef struct rkre_replay_setup {
    rkre_reader *reader;
    rkre_device *device;
    /* A bad job costs a board a timeout or a power cycle, and costs the virtual NPU nothing. */
    bool needs_lint;
    rkre_replay_options options;
    rkre_verdicts verdicts;
    rkre_patch *patches;
    bool *layers;
    rkre_number_set submits, tasks, skipped_submits, skipped_tasks;
    /* Of a .rknn model, else NULL. `reader` is then its program for `cores`, and the setup's own.
     */
    rkre_rknn *model;
    unsigned cores;
    rkre_tensor_files files;
} rkre_replay_setup;

/* Opens the device. `reader` must outlive `run`. Free `run` afterwards, on failure too. */
int rkre_replay_set_up(rkre_replay_setup *run, rkre_reader *reader, const rkre_dict *dict,
                       const rkre_option *options, rkre_error *err);
/* Lints it for the device, and fails with the first error. */
int rkre_replay_refuse_errors(const rkre_replay_setup *run, rkre_error *err);
/* Fills the verdicts. For a capture, having none is an error. */
int rkre_replay_run(rkre_replay_setup *run, rkre_error *err);
void rkre_replay_setup_free(rkre_replay_setup *run);

#endif
