#include "core/span.h"

#include <stdlib.h>

#include "core/util.h"

bool rkre_spans_add(rkre_spans *spans, rkre_span span)
{
    rkre_span *item = RKRE_PUSH(spans->items, spans->count, spans->capacity);
    if (item)
        *item = span;
    return item != NULL;
}

static int by_start(const void *a, const void *b)
{
    uint64_t left = ((const rkre_span *)a)->start, right = ((const rkre_span *)b)->start;
    return (left > right) - (left < right);
}

void rkre_spans_sort(rkre_spans *spans)
{
    if (spans->count)
        qsort(spans->items, spans->count, sizeof *spans->items, by_start);
}

void rkre_spans_merge(rkre_spans *spans)
{
    if (!spans->count)
        return;
    rkre_spans_sort(spans);
    rkre_span *last = spans->items;
    for (const rkre_span *span = last + 1; span < spans->items + spans->count; span++) {
        if (span->start < last->end)
            last->end = RKRE_MAX(last->end, span->end);
        else
            *++last = *span;
    }
    spans->count = last - spans->items + 1;
}

const rkre_span *rkre_spans_overlap(const rkre_spans *spans, rkre_span span)
{
    size_t low = 0, high = spans->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (spans->items[middle].end <= span.start)
            low = middle + 1;
        else
            high = middle;
    }
    return low < spans->count && spans->items[low].start < span.end ? &spans->items[low] : NULL;
}
