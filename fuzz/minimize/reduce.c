/* Binary reduction: the last item of the shortest prefix that is enough must be needed. Keep it,
 * and go on among those before it. Whatever the test does, the result has passed it. */
#include <string.h>

#include "fuzz/minimize/shrinker.h"

long rkre_shrink_reduce(shrinker *s, size_t *items, size_t count, shrink_test *test, void *context)
{
    size_t needed = 0;
    while (needed < count) {
        /* The items up to `high` are enough, and those up to `low` are not. */
        size_t low = needed, high = count;
        int alone = needed ? test(s, context, items, needed) : 0;
        if (alone)
            return alone < 0 ? -1 : (long)needed;
        while (high - low > 1) {
            size_t middle = low + (high - low) / 2;
            int enough = test(s, context, items, middle);
            if (enough < 0)
                return -1;
            *(enough ? &high : &low) = middle;
        }
        if (s->result->exhausted)
            return (long)high;
        size_t item = items[high - 1];
        memmove(items + needed + 1, items + needed, (high - 1 - needed) * sizeof *items);
        items[needed++] = item;
        count = high;
    }
    return (long)needed;
}

long rkre_shrink_reduce_fields(shrinker *s, size_t *items, size_t count, shrink_test *test,
                               void *context)
{
    enum {
        TRIED_ALONE = 16
    };
    for (size_t i = 0; i < count && count <= TRIED_ALONE; i++) {
        size_t item = items[i];
        int enough = test(s, context, &item, 1);
        if (!enough)
            continue;
        items[i] = items[0];
        items[0] = item;
        return enough;
    }
    int enough = count > 1 ? test(s, context, items, count) : 0;
    return enough > 0 ? rkre_shrink_reduce(s, items, count, test, context) : enough;
}
