/* Turns single lines of a capture into headers, events and tasks. Messages give the cause alone. */
#ifndef RKRE_CORE_PARSE_H
#define RKRE_CORE_PARSE_H

#include "core/sidefile.h"

enum {
    RKRE_MAX_TASK_WORDS = 1 << 18,
    RKRE_MAX_SUBMIT_TASKS = 1 << 22,
};

/* On failure, the output still has to be cleared. */
int rkre_parse_header(const char *line, size_t length, rkre_header *header, rkre_sidefile *side,
                      rkre_error *err);
/* For a submit, `task_lines` is how many task lines follow. */
int rkre_parse_event(const char *line, size_t length, rkre_sidefile *side, rkre_event *event,
                     size_t *task_lines, rkre_error *err);
int rkre_parse_task(const char *line, size_t length, rkre_task *task, rkre_error *err);

#endif
