/* What replay has to know of a capture before it starts. */
#ifndef RKRE_REPLAY_SURVEY_H
#define RKRE_REPLAY_SURVEY_H

#include "core/map.h"
#include "replay/replay.h"

typedef struct rkre_survey {
    rkre_map with_outputs; /* by submit id */
    rkre_map errors;       /* errno, by submit id */
    /* For a dump of words alone: buffers made to fit what its tasks touch. Otherwise NULL. */
    rkre_memory *invented;
} rkre_survey;

/* Leaves the reader at its start. `survey` starts zeroed, and is to be freed on failure too. */
int rkre_survey_read(rkre_reader *reader, const rkre_dict *dict, rkre_survey *survey,
                     rkre_error *err);
void rkre_survey_free(rkre_survey *survey);

#endif
