/* Builds the device's job for an edited submit. Every task gets a fresh copy of its words, so a
 * regcmd that several records share is never moved twice. */
#ifndef RKRE_REPLAY_RELOCATE_H
#define RKRE_REPLAY_RELOCATE_H

#include "replay/placement.h"

typedef struct rkre_relocation {
    rkre_job job; /* without its outputs */
    rkre_job_task *tasks;
    rkre_bo *regcmds;
} rkre_relocation;

/* Places the buffers that address fields point into. `out` is to be freed on failure too. */
int rkre_relocate(rkre_placement *placement, const rkre_memory *memory, const rkre_submit *submit,
                  rkre_relocation *out, rkre_error *err);
void rkre_relocation_free(rkre_placement *placement, rkre_relocation *relocation);

/* The address field that `word` writes, other than the link, or NULL; and the address. */
const rkre_field *rkre_word_address(const rkre_dict *dict, const rkre_submit *submit, uint64_t word,
                                    uint64_t *address);

#endif
