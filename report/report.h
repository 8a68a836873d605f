/* One self-contained page for a capture, a diff or a sweep, or the rows of data behind it. */
#ifndef RKRE_REPORT_REPORT_H
#define RKRE_REPORT_REPORT_H

#include <stdio.h>

#include "learn/learn.h"

enum {
    RKRE_REPORT_MAX_ROWS = 500000 /* of a page; a browser gives up on much more */
};

typedef enum rkre_report_form {
    RKRE_REPORT_PAGE,
    RKRE_REPORT_JSON,
    RKRE_REPORT_CSV,
} rkre_report_form;

/* The caller checks `stream` for errors when it closes it. */
typedef struct rkre_report {
    rkre_report_form form;
    FILE *stream;
} rkre_report;

int rkre_report_capture(const rkre_report *report, const rkre_dict *dict, rkre_reader *reader,
                        rkre_error *err);
/* The reference in the page is that of the first dictionary. */
int rkre_report_diff(const rkre_report *report, const rkre_dict *const dicts[2],
                     rkre_reader *const readers[2], rkre_error *err);
/* `learner` has solved, with `dict`. `note` is for the top of the page, and may be "". */
int rkre_report_sweep(const rkre_report *report, const rkre_dict *dict, const rkre_learner *learner,
                      const char *title, const char *note, rkre_error *err);

#endif
