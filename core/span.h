/* Ranges of addresses, and sets of them. */
#ifndef RKRE_CORE_SPAN_H
#define RKRE_CORE_SPAN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Addresses from `start` up to, not including, `end`. */
typedef struct rkre_span {
    uint64_t start, end;
} rkre_span;

/* A zeroed set is empty. The owner frees `items`. */
typedef struct rkre_spans {
    rkre_span *items;
    size_t count, capacity;
} rkre_spans;

/* False when out of memory. */
bool rkre_spans_add(rkre_spans *spans, rkre_span span);
void rkre_spans_sort(rkre_spans *spans);
/* Sorts the spans, and makes one of those that overlap. */
void rkre_spans_merge(rkre_spans *spans);
/* The first of the merged spans that overlaps `span`, or NULL. */
const rkre_span *rkre_spans_overlap(const rkre_spans *spans, rkre_span span);

#endif
