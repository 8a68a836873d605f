/* What to record, and where: the RKRE_ variables that docs/trace.md lists. */
#ifndef RKRE_SHIM_RECORDER_SETTINGS_H
#define RKRE_SHIM_RECORDER_SETTINGS_H

#include "shim/recorder/text.h"

enum keep {
    KEEP_WORDS,
    KEEP_BUFFERS,
    KEEP_UNSYNCED, /* also look for writes to large buffers that were never synced */
};

struct settings {
    struct text path; /* absolute; empty when there is nothing to record */
    struct text labels;
    const char *source;
    enum keep keep;
    uint64_t first_submit, last_submit;
    uint64_t max_size;
    bool sync, virtual_device;
    char soc[16];     /* for a virtual device whose driver does not tell */
    char session[24]; /* shared by a program and its descendants; empty to overwrite at will */
    /* What could not be understood, to be said once. */
    const char *complaint;
};

extern struct settings settings;

void settings_load(void);
/* Gives the processes that this one starts our session, so that they keep our capture. */
void settings_share(void);
void settings_set_output(const char *path, const char *labels);
/* Appends the labels as the members of a JSON object. */
void settings_write_labels(struct text *text);

#endif
