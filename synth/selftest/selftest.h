/* A conformance set, run on a device and on the model. docs/replay.md gives the results' JSON. */
#ifndef RKRE_SYNTH_SELFTEST_SELFTEST_H
#define RKRE_SYNTH_SELFTEST_SELFTEST_H

#include <jansson.h>

#include "replay/replay.h"

enum {
    RKRE_SELFTEST_VERSION = 1
};

typedef struct rkre_selftest rkre_selftest;

/* Told each case's result as it comes. Returns -1 to stop with an error. */
typedef int rkre_selftest_sink(void *context, const json_t *result, rkre_error *err);

/* `device` must outlive it. */
rkre_selftest *rkre_selftest_create(rkre_device *device, rkre_selftest_sink *sink, void *context,
                                    rkre_error *err);
void rkre_selftest_free(rkre_selftest *test);

/* The first line of a file of results; the caller's to release. */
json_t *rkre_selftest_heading(const rkre_selftest *test);
/* Runs the built-in cases. */
int rkre_selftest_run(rkre_selftest *test, rkre_error *err);

/* One case: a capture, with `settings` ("FIELD=VALUE", separated by spaces; may be NULL) applied.
 */
int rkre_selftest_case(rkre_selftest *test, const char *name, rkre_reader *reader,
                       const char *settings, rkre_error *err);
/* The dictionary of the device. */
const rkre_dict *rkre_selftest_dict(const rkre_selftest *test);

typedef struct rkre_selftest_tally {
    const rkre_soc *soc;
    rkre_oracle oracle;
    size_t cases, agreeing, fields_changed;
} rkre_selftest_tally;

/* Reads a file of results, and returns the registers.json of its SoC (from `folder`, or the
 * built-in one) with the evidence added. */
json_t *rkre_selftest_import(const char *path, const char *folder, rkre_selftest_tally *tally,
                             rkre_error *err);

#endif
