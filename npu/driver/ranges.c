#include "npu/driver/ranges.h"

#include <errno.h>
#include <string.h>

#include "core/util.h"

static uint64_t end_before(const rkre_vranges *ranges, size_t index)
{
    return index ? ranges->items[index - 1].start + ranges->items[index - 1].size : 0;
}

static void insert(rkre_vranges *ranges, size_t index, rkre_vrange range)
{
    memmove(&ranges->items[index + 1], &ranges->items[index],
            (ranges->count - index) * sizeof range);
    ranges->items[index] = range;
    ranges->count++;
}

int rkre_vranges_put(rkre_vranges *ranges, uint64_t start, uint64_t size, void *owner)
{
    size_t index = ranges->count;
    if (!RKRE_RESERVE(ranges->items, ranges->capacity, ranges->count + 1))
        return -ENOMEM;
    while (index && ranges->items[index - 1].start > start)
        index--;
    insert(ranges, index, (rkre_vrange){start, size, owner});
    return 0;
}

int rkre_vranges_take(rkre_vranges *ranges, uint64_t size, uint64_t alignment, uint64_t limit,
                      void *owner, uint64_t *start)
{
    if (!RKRE_RESERVE(ranges->items, ranges->capacity, ranges->count + 1))
        return -ENOMEM;
    while (ranges->packed < ranges->count &&
           ranges->items[ranges->packed].start == end_before(ranges, ranges->packed))
        ranges->packed++;
    for (size_t i = ranges->packed; i <= ranges->count; i++) {
        uint64_t end = rkre_align(end_before(ranges, i) + size, alignment);
        if (end > (i < ranges->count ? ranges->items[i].start : limit))
            continue;
        insert(ranges, i, (rkre_vrange){end - size, size, owner});
        *start = end - size;
        return 0;
    }
    return -ENOSPC;
}

const rkre_vrange *rkre_vranges_find(const rkre_vranges *ranges, uint64_t position)
{
    size_t low = 0, high = ranges->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        const rkre_vrange *range = &ranges->items[middle];
        if (position < range->start)
            high = middle;
        else if (position - range->start >= range->size)
            low = middle + 1;
        else
            return range;
    }
    return NULL;
}

void rkre_vranges_free(rkre_vranges *ranges, uint64_t position)
{
    const rkre_vrange *range = rkre_vranges_find(ranges, position);
    if (!range)
        return;
    size_t index = (size_t)(range - ranges->items);
    ranges->count--;
    memmove(&ranges->items[index], range + 1, (ranges->count - index) * sizeof *range);
    ranges->packed = RKRE_MIN(ranges->packed, index);
}

uint32_t rkre_vtable_add(rkre_vtable *table, void *item)
{
    while (table->packed < table->count && table->items[table->packed])
        table->packed++;
    if (table->packed == table->count && !RKRE_PUSH(table->items, table->count, table->capacity))
        return 0;
    table->items[table->packed] = item;
    return (uint32_t)++table->packed;
}

void *rkre_vtable_get(const rkre_vtable *table, uint32_t number)
{
    return number >= 1 && number <= table->count ? table->items[number - 1] : NULL;
}

void rkre_vtable_remove(rkre_vtable *table, uint32_t number)
{
    if (!rkre_vtable_get(table, number))
        return;
    table->items[number - 1] = NULL;
    table->packed = RKRE_MIN(table->packed, number - 1);
}
