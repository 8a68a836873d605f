#include "diff/compare/digest.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "core/output.h"
#include "core/util.h"
#include "decode/layers.h"

enum {
    VARIANTS = 3, /* pairs of values that are shown for one name */
    TASK_VARIANTS = 12,
    NAME_WIDTH = 38,
    CHANGE_WIDTH = 20,
};

typedef struct occurrences {
    uint64_t count;
    rkre_diff_place first[2], last[2];
} occurrences;

typedef struct variant {
    char *values[2], *detail;
    occurrences seen;
} variant;

typedef struct rkre_digest_group {
    rkre_diff_part part;
    const rkre_allowance *allowed;
    char *name;
    variant *variants;
    size_t count, capacity;
    occurrences others;
} group;

static void put_place(rkre_text *text, const char *side, const rkre_diff_place *at,
                      const char *value)
{
    rkre_begin_object(text, side);
    rkre_put(text, "value", value, "submit", RKRE_IF(at->submit >= 0, at->submit), "core",
             RKRE_IF(at->core >= 0, at->core), "task", RKRE_IF(at->task >= 0, at->task), "tasks",
             RKRE_IF(at->count > 1, at->count));
    rkre_layer_put(at->layer, text);
    rkre_end_object(text);
}

void rkre_difference_json(const rkre_difference *difference, const rkre_allowance *allowed,
                          rkre_text *text)
{
    const rkre_difference *d = difference;
    rkre_begin_object(text, NULL);
    rkre_put(text, "part", rkre_diff_part_name(d->part), "name", d->name, "register",
             RKRE_IF(d->offset >= 0, rkre_hex((uint64_t)d->offset, 4)), "field",
             RKRE_IF(d->field, d->field->name));
    put_place(text, "a", &d->places[0], d->values[0]);
    put_place(text, "b", &d->places[1], d->values[1]);
    rkre_put(text, "detail", RKRE_IF(*d->detail, d->detail), "allowed", rkre_bool(allowed),
             "reason", RKRE_IF(allowed, allowed->reason));
    rkre_end_line(text);
}

static void one_place(const rkre_diff_place *place, rkre_text *text)
{
    rkre_text_printf(text, "submit %" PRId64, place->submit);
    if (place->task >= 0)
        rkre_text_printf(text, " task %" PRId64, place->task);
    rkre_layer_aside(place->layer, text);
}

/* A's place, and B's where that is another. */
static void place_text(const rkre_diff_place places[2], rkre_text *text)
{
    const rkre_diff_place *a = &places[0], *b = &places[1];
    if (a->submit >= 0)
        one_place(a, text);
    if (b->submit < 0 || (a->submit == b->submit && a->task == b->task))
        return;
    rkre_text_puts(text, a->submit >= 0 ? " (in B, " : "in B, ");
    one_place(b, text);
    rkre_text_puts(text, a->submit >= 0 ? ")" : "");
}

static void occurrences_text(const occurrences *seen, rkre_text *text)
{
    if (seen->count == 1) {
        place_text(seen->first, text);
        return;
    }
    rkre_text_printf(text, "%" PRIu64 " times, ", seen->count);
    place_text(seen->first, text);
    rkre_text_puts(text, " to ");
    place_text(seen->last, text);
}

static void pad(rkre_text *text, size_t used, size_t width)
{
    rkre_text_printf(text, "%*s", (int)(used < width ? width - used : 0) + 2, "");
}

static void allowance_text(const rkre_allowance *allowed, rkre_text *text)
{
    if (!allowed)
        return;
    rkre_text_puts(text, *allowed->reason ? "  [allowed: " : "  [allowed");
    rkre_text_safe(text, allowed->reason);
    rkre_text_puts(text, "]");
}

static void line_text(const group *of, const variant *change, bool colour, rkre_text *text)
{
    bool tasks = !strcmp(of->name, "tasks") || !strcmp(of->name, "submits");
    const char *link = tasks ? " became " : " -> ";
    colour &= !of->allowed;
    if (!tasks) {
        rkre_text_puts(text, of->name);
        pad(text, strlen(of->name), NAME_WIDTH);
    }
    rkre_text_printf(text, colour ? "\033[31m%s\033[m%s\033[32m%s\033[m" : "%s%s%s",
                     change->values[0], link, change->values[1]);
    if (*change->detail)
        rkre_text_printf(text, " (%s)", change->detail);
    if (change->seen.first[0].submit >= 0 || change->seen.first[1].submit >= 0) {
        pad(text, strlen(change->values[0]) + strlen(link) + strlen(change->values[1]),
            *change->detail ? 0 : CHANGE_WIDTH);
        occurrences_text(&change->seen, text);
    }
    allowance_text(of->allowed, text);
    rkre_text_puts(text, "\n");
}

static void occur(occurrences *seen, const rkre_difference *difference)
{
    if (!seen->count++)
        memcpy(seen->first, difference->places, sizeof seen->first);
    memcpy(seen->last, difference->places, sizeof seen->last);
}

void rkre_difference_line(const rkre_difference *difference, const rkre_allowance *allowed,
                          bool colour, rkre_text *text)
{
    group of = {.allowed = allowed, .name = (char *)difference->name};
    variant change = {
        .values = {(char *)difference->values[0], (char *)difference->values[1]},
        .detail = (char *)difference->detail,
    };
    occur(&change.seen, difference);
    line_text(&of, &change, colour, text);
}

static group *group_of(rkre_digest *digest, const rkre_difference *difference,
                       const rkre_allowance *allowed)
{
    uint64_t key = XXH3_64bits(difference->name, strlen(difference->name)) + (uintptr_t)allowed;
    const uint64_t *known = rkre_map_get(&digest->by_name, key);
    if (known)
        return &digest->groups[*known];
    group *fresh = RKRE_PUSH(digest->groups, digest->count, digest->capacity);
    if (!fresh)
        return NULL;
    *fresh = (group){difference->part, allowed, strdup(difference->name), .count = 0};
    return fresh->name && rkre_map_put(&digest->by_name, key, digest->count - 1) ? fresh : NULL;
}

/* NULL when out of memory. */
static occurrences *tally_of(group *of, const rkre_difference *difference)
{
    for (size_t i = 0; i < of->count; i++) {
        variant *each = &of->variants[i];
        if (!strcmp(each->values[0], difference->values[0]) &&
            !strcmp(each->values[1], difference->values[1]) &&
            !strcmp(each->detail, difference->detail))
            return &each->seen;
    }
    if (of->count == (of->part == RKRE_DIFF_TASKS ? TASK_VARIANTS : VARIANTS))
        return &of->others;
    variant *fresh = RKRE_PUSH(of->variants, of->count, of->capacity);
    if (!fresh)
        return NULL;
    fresh->values[0] = strdup(difference->values[0]);
    fresh->values[1] = strdup(difference->values[1]);
    fresh->detail = strdup(difference->detail);
    return fresh->values[0] && fresh->values[1] && fresh->detail ? &fresh->seen : NULL;
}

int rkre_digest_add(rkre_digest *digest, const rkre_difference *difference,
                    const rkre_allowance *allowed, rkre_error *err)
{
    group *of = group_of(digest, difference, allowed);
    occurrences *seen = of ? tally_of(of, difference) : NULL;
    if (!seen)
        return rkre_fail_memory(err);
    occur(seen, difference);
    return 0;
}

static void group_text(const group *of, bool colour, rkre_text *text)
{
    for (size_t i = 0; i < of->count; i++)
        line_text(of, &of->variants[i], colour, text);
    if (!of->others.count)
        return;
    rkre_text_printf(text, "%-*s  %-*s  ", NAME_WIDTH, of->name, CHANGE_WIDTH, "other values");
    occurrences_text(&of->others, text);
    allowance_text(of->allowed, text);
    rkre_text_puts(text, "\n");
}

void rkre_digest_text(const rkre_digest *digest, bool colour, rkre_text *text)
{
    for (int allowed = 0; allowed < 2; allowed++)
        for (rkre_diff_part part = 0; part < RKRE_DIFF_PART_COUNT; part++)
            for (size_t i = 0; i < digest->count; i++)
                if (digest->groups[i].part == part && !digest->groups[i].allowed == !allowed)
                    group_text(&digest->groups[i], colour, text);
}

void rkre_digest_free(rkre_digest *digest)
{
    for (size_t i = 0; i < digest->count; i++) {
        group *each = &digest->groups[i];
        for (size_t j = 0; j < each->count; j++) {
            free(each->variants[j].values[0]);
            free(each->variants[j].values[1]);
            free(each->variants[j].detail);
        }
        free(each->variants);
        free(each->name);
    }
    free(digest->groups);
    rkre_map_free(&digest->by_name);
    *digest = (rkre_digest){0};
}
