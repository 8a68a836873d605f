#include "core/span.h"

#include <stdlib.h>

#include "core/bisect.h"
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
    RKRE_BISECT(at, spans->count, spans->items[at].end <= span.start);
    return at < spans->count && spans->items[at].start < span.end ? &spans->items[at] : NULL;
}
