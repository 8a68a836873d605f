#include "diff/compare/align.h"

#include <stdlib.h>

#include "core/map.h"
#include "core/util.h"

enum {
    MAX_EDITS = 512
};

#define REPEATED UINT64_MAX
#define NOWHERE SIZE_MAX

/* The part of both sequences that is still to be aligned. */
typedef struct window {
    const uint64_t *a, *b;
    int64_t a_count, b_count;
    size_t skipped; /* keys before it, in each */
} window;

static bool add_match(rkre_matches *matches, size_t a, size_t b, size_t count)
{
    if (!count)
        return true;
    rkre_match *match = RKRE_PUSH(matches->items, matches->count, matches->capacity);
    if (match)
        *match = (rkre_match){{a, b}, count};
    return match != NULL;
}

static void reverse_from(rkre_matches *matches, size_t first)
{
    for (size_t end = matches->count; first + 1 < end; first++, end--) {
        rkre_match swapped = matches->items[first];
        matches->items[first] = matches->items[end - 1];
        matches->items[end - 1] = swapped;
    }
}

/* Ukkonen's method. `reach` holds, for each number of edits and each diagonal (position in b minus
 * position in a), the furthest position in a. A replacement is one edit and not two, so that a
 * changed task among equal ones stays opposite its counterpart. */
static int64_t *reach_at(int64_t *reach, int64_t edits, int64_t diagonal)
{
    return &reach[edits * edits + edits + diagonal];
}

/* Where one more edit leads on `diagonal`, or -1; and the diagonal that it comes from. */
static int64_t after_edit(const window *w, int64_t *reach, int64_t edits, int64_t diagonal,
                          int64_t *from)
{
    static const struct {
        int64_t diagonal, advance;
    } moves[] = {{0, 1}, {1, 1}, {-1, 0}};
    int64_t best = edits ? -1 : 0;
    for (size_t i = 0; i < RKRE_COUNT(moves); i++) {
        int64_t source = diagonal + moves[i].diagonal;
        if (llabs(source) >= edits || *reach_at(reach, edits - 1, source) < 0)
            continue;
        int64_t at = *reach_at(reach, edits - 1, source) + moves[i].advance;
        if (at > best && at <= w->a_count && at + diagonal <= w->b_count) {
            best = at;
            *from = source;
        }
    }
    return best;
}

/* The number of edits, or -1 when it is above `limit`. */
static int64_t search(const window *w, int64_t *reach, int64_t limit)
{
    for (int64_t edits = 0; edits <= limit; edits++) {
        for (int64_t diagonal = -edits; diagonal <= edits; diagonal++) {
            int64_t from, at = after_edit(w, reach, edits, diagonal, &from);
            while (at >= 0 && at < w->a_count && at + diagonal < w->b_count &&
                   w->a[at] == w->b[at + diagonal])
                at++;
            *reach_at(reach, edits, diagonal) = at;
            if (at == w->a_count && at + diagonal == w->b_count)
                return edits;
        }
    }
    return -1;
}

static bool trace_back(const window *w, int64_t *reach, int64_t edits, rkre_matches *matches)
{
    size_t first = matches->count;
    for (int64_t diagonal = w->b_count - w->a_count; edits >= 0; edits--) {
        int64_t from = 0, start = after_edit(w, reach, edits, diagonal, &from);
        if (!add_match(matches, w->skipped + start, w->skipped + start + diagonal,
                       *reach_at(reach, edits, diagonal) - start))
            return false;
        diagonal = from;
    }
    reverse_from(matches, first);
    return true;
}

static bool index_keys(const uint64_t *keys, int64_t count, rkre_map *positions)
{
    for (int64_t i = 0; i < count; i++)
        if (!rkre_map_put(positions, keys[i],
                          rkre_map_get(positions, keys[i]) ? REPEATED : (uint64_t)i))
            return false;
    return true;
}

/* The longest chain of keys that each side has once and in the same order, as patience diff does.
 */
static bool chain_unique(const window *w, const rkre_map positions[2], size_t *tails,
                         size_t *previous, rkre_matches *matches)
{
    size_t length = 0;
    for (int64_t i = 0; i < w->a_count; i++) {
        const uint64_t *in_b = rkre_map_get(&positions[1], w->a[i]);
        if (!in_b || *in_b == REPEATED || *rkre_map_get(&positions[0], w->a[i]) == REPEATED)
            continue;
        size_t low = 0, high = length;
        while (low < high) {
            size_t middle = (low + high) / 2;
            if (*rkre_map_get(&positions[1], w->a[tails[middle]]) < *in_b)
                low = middle + 1;
            else
                high = middle;
        }
        previous[i] = low ? tails[low - 1] : NOWHERE;
        tails[low] = (size_t)i;
        length += low == length;
    }
    size_t first = matches->count;
    for (size_t i = length ? tails[length - 1] : NOWHERE; i != NOWHERE; i = previous[i])
        if (!add_match(matches, w->skipped + i, w->skipped + *rkre_map_get(&positions[1], w->a[i]),
                       1))
            return false;
    reverse_from(matches, first);
    return true;
}

static bool align_by_unique_keys(const window *w, rkre_matches *matches)
{
    rkre_map positions[2] = {0};
    size_t *tails = calloc(2 * (size_t)w->a_count, sizeof *tails);
    bool ok = tails && index_keys(w->a, w->a_count, &positions[0]) &&
              index_keys(w->b, w->b_count, &positions[1]) &&
              chain_unique(w, positions, tails, tails + w->a_count, matches);
    rkre_map_free(&positions[0]);
    rkre_map_free(&positions[1]);
    free(tails);
    return ok;
}

static bool align_window(const window *w, rkre_matches *matches)
{
    if (!w->a_count || !w->b_count)
        return true;
    if (llabs(w->a_count - w->b_count) > MAX_EDITS)
        return align_by_unique_keys(w, matches);
    int64_t limit = RKRE_MIN(RKRE_MAX(w->a_count, w->b_count), MAX_EDITS);
    int64_t *reach = calloc((size_t)((limit + 1) * (limit + 1)), sizeof *reach);
    if (!reach)
        return false;
    int64_t edits = search(w, reach, limit);
    bool ok = edits < 0 ? align_by_unique_keys(w, matches) : trace_back(w, reach, edits, matches);
    free(reach);
    return ok;
}

bool rkre_align_keys(const uint64_t *const keys[2], const size_t counts[2], rkre_matches *matches)
{
    const uint64_t *a = keys[0], *b = keys[1];
    size_t shorter = RKRE_MIN(counts[0], counts[1]), head = 0, tail = 0;
    while (head < shorter && a[head] == b[head])
        head++;
    while (head + tail < shorter && a[counts[0] - 1 - tail] == b[counts[1] - 1 - tail])
        tail++;
    window middle = {a + head, b + head, (int64_t)(counts[0] - head - tail),
                     (int64_t)(counts[1] - head - tail), head};
    return add_match(matches, 0, 0, head) && align_window(&middle, matches) &&
           add_match(matches, counts[0] - tail, counts[1] - tail, tail);
}
