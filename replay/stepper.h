/* Replays the first inference of a capture a layer at a time, for the options' `watch`. */
#ifndef RKRE_REPLAY_STEPPER_H
#define RKRE_REPLAY_STEPPER_H

#include "replay/job.h"

typedef struct rkre_stepper rkre_stepper;

/* Leaves the reader at its start. */
rkre_stepper *rkre_stepper_create(rkre_reader *reader, rkre_error *err);
void rkre_stepper_free(rkre_stepper *stepper);

/* Whether this submit starts the second inference. */
bool rkre_stepper_is_done(const rkre_stepper *stepper, const rkre_submit *submit);
/* As rkre_replay_job_run. `job` ends up as the last layer's, or as the one that did not finish. */
int rkre_stepper_run(rkre_stepper *stepper, rkre_replay_context *context, const rkre_submit *submit,
                     rkre_replay_job *job, rkre_error *err);

#endif
