/* A capture in figures: work, time, memory, and what was leaked or left out. */
#ifndef RKRE_DUMP_SUMMARY_H
#define RKRE_DUMP_SUMMARY_H

#include "decode/traffic.h"

enum {
    RKRE_SUMMARY_LEAKS = 5,
    RKRE_SUMMARY_OMISSIONS = 16,
};

/* How many there are at the end, and were at most. */
typedef struct rkre_level {
    uint64_t now, peak;
} rkre_level;

typedef struct rkre_summary {
    uint64_t submits, failed, timeouts, returned;
    uint64_t tasks[RKRE_MAX_CORES];
    rkre_traffic traffic;
    uint64_t calls, failed_calls, threads, resets;
    uint64_t span_ns, submit_ns, hw_ns;

    uint64_t created;
    rkre_level buffers, handles, descriptors;
    struct rkre_domain_use {
        uint32_t domain;
        rkre_level bytes;
    } * domains; /* rising */
    size_t domain_count, domain_capacity;
    uint64_t leaked_bytes;
    rkre_buffer leaks[RKRE_SUMMARY_LEAKS]; /* the largest that were never freed; id 0 for none */
    uint64_t syncs[2], synced_bytes[2];    /* to the device, and from it */

    struct rkre_omission {
        char what[32], why[128];
        uint64_t count;
    } omissions[RKRE_SUMMARY_OMISSIONS];
    size_t omission_count;
} rkre_summary;

/* Reads to the end. Clear the summary after a failure too. */
int rkre_summarize(rkre_reader *reader, const rkre_dict *dict, rkre_summary *summary,
                   rkre_error *err);
void rkre_summary_free(rkre_summary *summary);

void rkre_summary_text(const rkre_summary *summary, const rkre_reader *reader, rkre_text *text);
void rkre_summary_json(const rkre_summary *summary, const rkre_reader *reader, rkre_text *text);

#endif
