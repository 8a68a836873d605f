/* The differences between a failing task and a working one, as edits that can be switched. */
#include <stdlib.h>
#include <string.h>

#include "core/map.h"
#include "fuzz/minimize/shrinker.h"

enum {
    VALUE_SHIFT = 16,
    SIBLING_REACH = 64, /* tasks on either side */
};

static const uint64_t TARGET_MASK = 0xffffULL << 48;

/* Two tasks being compared. */
typedef struct pairing {
    shrinker *s;
    size_t unit;
    uint32_t reference;
    /* The buffers of both captures, when addresses are to be compared. */
    const rkre_memory *good_memory, *bad_memory;
    const rkre_submit *good_submit, *bad_submit;
} pairing;

void rkre_shrink_switch(shrinker *s, const shrink_edit *edit, bool good)
{
    uint64_t *word = &s->source.units[edit->unit].task->words[edit->word];
    *word = (*word & ~edit->mask) | ((good ? edit->good : edit->bad) & edit->mask);
}

static bool add_edit(const pairing *p, uint32_t word, uint64_t good, uint64_t mask,
                     const rkre_field *field, const char *part)
{
    shrinker *s = p->s;
    uint64_t bad = s->source.units[p->unit].task->words[word];
    if (!((good ^ bad) & mask))
        return true;
    shrink_edit *edit = RKRE_PUSH(s->edits, s->edit_count, s->edit_capacity);
    if (edit)
        *edit = (shrink_edit){p->unit, word, p->reference, rkre_word_offset(bad ? bad : good),
                              mask,    good, bad,          field,
                              part};
    return edit;
}

/* The good word with its address at the same place of the failing capture's buffer. An address
 * that has no such place is taken to be the same in both. */
static uint64_t translate(const pairing *p, const rkre_field *field, uint64_t good, uint64_t bad)
{
    uint64_t address =
        (uint32_t)(rkre_field_quantity(field, rkre_word_value(good)) + p->good_submit->base);
    const rkre_buffer *from = rkre_memory_find(p->good_memory, p->good_submit->domain, address);
    const rkre_buffer *to = from ? rkre_memory_buffer(p->bad_memory, from->id) : NULL;
    uint32_t bits = rkre_field_get(field, rkre_word_value(bad ? bad : good));
    if (to)
        bits =
            (uint32_t)(to->address + address - from->address - p->bad_submit->base) / field->scale;
    return rkre_word_with_value(good, rkre_field_set(field, rkre_word_value(good), bits));
}

static bool compare_word(const pairing *p, uint32_t word, uint64_t good)
{
    uint64_t bad = p->s->source.units[p->unit].task->words[word];
    const rkre_register *reg = rkre_dict_at(p->s->dict, rkre_word_offset(good ? good : bad));
    if (good && reg && reg->address && p->good_memory)
        good = translate(p, reg->address, good, bad);
    if (!good || !bad)
        return add_edit(p, word, good, UINT64_MAX, NULL, "word");

    uint64_t unnamed = (uint64_t) ~(reg ? reg->known_mask : 0) << VALUE_SHIFT;
    bool ok = add_edit(p, word, good, TARGET_MASK, NULL, "target") &&
              add_edit(p, word, good, unnamed, NULL, "unnamed bits");
    for (size_t i = 0; reg && i < reg->field_count; i++)
        if (p->good_memory || &reg->fields[i] != reg->address)
            ok &= add_edit(p, word, good, (uint64_t)reg->fields[i].mask << VALUE_SHIFT,
                           &reg->fields[i], NULL);
    return ok;
}

/* A word's key is its register, and how often the task has written that before. */
static bool key_of(rkre_map *seen, uint64_t word, uint64_t *key)
{
    const uint64_t *count = rkre_map_get(seen, rkre_word_offset(word));
    uint64_t before = count ? *count : 0;
    *key = before << 16 | rkre_word_offset(word);
    return rkre_map_put(seen, rkre_word_offset(word), before + 1);
}

static bool insert_blank(rkre_task *task, uint32_t at)
{
    uint64_t *words = realloc(task->words, ((size_t)task->word_count + 1) * sizeof *words);
    if (!words)
        return false;
    memmove(words + at + 1, words + at, (task->word_count - at) * sizeof *words);
    words[at] = 0;
    task->words = words;
    task->word_count++;
    task->amount++;
    return true;
}

static bool have_same_layout(const rkre_task *a, const rkre_task *b)
{
    uint32_t body = rkre_task_body(a);
    bool same = body == rkre_task_body(b);
    for (uint32_t i = 0; same && i < body; i++)
        same = rkre_word_offset(a->words[i]) == rkre_word_offset(b->words[i]) || !a->words[i] ||
               !b->words[i];
    return same;
}

/* Pairs words by register. One that only the good task has gets a blank at the end of the body. */
static bool compare_by_register(const pairing *p, const rkre_task *good, rkre_task *bad)
{
    rkre_map places = {0}, good_seen = {0}, bad_seen = {0};
    uint32_t good_body = rkre_task_body(good), body = rkre_task_body(bad);
    bool *matched = calloc((size_t)good_body + 1, sizeof *matched), ok = matched;
    uint64_t key;
    for (uint32_t i = 0; ok && i < good_body; i++)
        ok = key_of(&good_seen, good->words[i], &key) && rkre_map_put(&places, key, i);
    for (uint32_t i = 0; ok && i < body; i++) {
        ok = key_of(&bad_seen, bad->words[i], &key);
        const uint64_t *place = rkre_map_get(&places, key);
        if (place)
            matched[*place] = true;
        ok = ok && compare_word(p, i, place ? good->words[*place] : 0);
    }
    for (uint32_t i = 0; ok && i < good_body; i++) {
        if (matched[i] || !good->words[i])
            continue;
        ok = insert_blank(bad, body) && compare_word(p, body, good->words[i]);
        body++;
    }
    rkre_map_free(&places);
    rkre_map_free(&good_seen);
    rkre_map_free(&bad_seen);
    free(matched);
    return ok;
}

static bool compare_bodies(const pairing *p, const rkre_task *good)
{
    rkre_task *bad = p->s->source.units[p->unit].task;
    if (!have_same_layout(good, bad))
        return compare_by_register(p, good, bad);
    for (uint32_t i = 0; i < rkre_task_body(bad); i++)
        if (good->words[i] != bad->words[i] || p->good_memory)
            if (!compare_word(p, i, good->words[i]))
                return false;
    return true;
}

/* A link or an amount that is right in the good capture becomes what is right in the failing one.
 */
static bool compare_trailers(const pairing *p, const rkre_unit *good, uint32_t next_amount_before)
{
    const rkre_unit *bad = &p->s->source.units[p->unit];
    const rkre_soc *soc = rkre_dict_soc(p->s->dict);
    if (!rkre_task_has_trailer(good->task) ||
        bad->task->word_count - bad->task->amount != RKRE_TRAILER_WORDS)
        return true;
    uint64_t wanted[RKRE_TRAILER_WORDS], *held = bad->task->words + bad->task->amount;
    memcpy(wanted, good->task->words + good->task->amount, sizeof wanted);
    bool chained = !good->last && !bad->last && wanted[0];
    if (chained) {
        uint64_t right[2] = {0, held[1]};
        uint32_t amount = rkre_soc_amount(soc, bad[1].task->amount);
        rkre_trailer_link(right, 0, amount);
        if ((rkre_word_value(held[1]) & 0xffff) == rkre_soc_amount(soc, next_amount_before))
            held[1] = rkre_word_with_value(held[1], rkre_word_value(right[1]));
        rkre_trailer_link(wanted, (uint32_t)bad[1].task->address, amount);
    }
    bool ok = true;
    for (uint32_t i = chained ? 0 : 2; i < RKRE_TRAILER_WORDS; i++)
        ok &= add_edit(p, bad->task->amount + i, wanted[i], UINT64_MAX, NULL, "trailer word");
    return ok;
}

static int follow(rkre_memory *memory, const rkre_capture *capture, size_t *at, size_t end,
                  rkre_error *err)
{
    for (; *at < end; ++*at)
        if (rkre_memory_apply(memory, &capture->events[*at], err) < 0)
            return -1;
    return 0;
}

static int compare_units(shrinker *s, const rkre_superset *good, rkre_memory *good_memory,
                         rkre_memory *bad_memory)
{
    size_t good_at = 0, bad_at = 0;
    pairing previous = {0};
    for (size_t i = 0; i < good->unit_count; i++) {
        const rkre_unit *from = &good->units[i], *to = &s->source.units[i];
        pairing p = {s,
                     i,
                     from->task->index,
                     good_memory,
                     bad_memory,
                     &good->capture.events[from->event].submit,
                     &s->source.capture.events[to->event].submit};
        uint32_t amount = to->task->amount;
        if (follow(good_memory, &good->capture, &good_at, from->event, s->err) < 0 ||
            follow(bad_memory, &s->source.capture, &bad_at, to->event, s->err) < 0)
            return -1;
        /* A trailer holds the length of the next body, which comparing may change. */
        if (!compare_bodies(&p, from->task) ||
            (i && !compare_trailers(&previous, from - 1, amount)) ||
            (i + 1 == good->unit_count && !compare_trailers(&p, from, 0)))
            return rkre_fail_memory(s->err);
        previous = p;
    }
    return 0;
}

int rkre_shrink_list_differences(shrinker *s, const rkre_superset *good, const char *good_name)
{
    if (good->unit_count != s->source.unit_count)
        return rkre_fail(s->err,
                         "%s runs %zu tasks and %s runs %zu, so they cannot be paired; minimize "
                         "the failing one alone",
                         good_name, good->unit_count, s->name, s->source.unit_count);
    rkre_memory *good_memory = rkre_memory_create(s->err), *bad_memory = rkre_memory_create(s->err);
    int result = good_memory && bad_memory ? compare_units(s, good, good_memory, bad_memory) : -1;
    rkre_memory_free(good_memory);
    rkre_memory_free(bad_memory);
    return result;
}

static bool list_from(shrinker *s, size_t unit, const rkre_task *sibling)
{
    const rkre_task *task = s->source.units[unit].task;
    pairing p = {.s = s, .unit = unit, .reference = sibling->index};
    s->edit_count = 0;
    if (!have_same_layout(sibling, task))
        return true;
    bool ok = compare_bodies(&p, sibling);
    for (uint32_t i = 2; i < RKRE_TRAILER_WORDS && rkre_task_has_trailer(sibling) &&
                         task->word_count == sibling->word_count;
         i++)
        ok &= add_edit(&p, sibling->amount + i, sibling->words[sibling->amount + i], UINT64_MAX,
                       NULL, "trailer word");
    return ok;
}

/* Tasks step through their buffers, so two neighbours tell where this one's addresses should be. */
static bool list_addresses(shrinker *s, size_t unit)
{
    const rkre_unit *units = s->source.units;
    const rkre_task *task = units[unit].task;
    int way = unit >= 2 ? -1 : 1;
    if (way > 0 && unit + 2 >= s->source.unit_count)
        return true;
    const rkre_task *near = units[unit + way].task, *far = units[unit + 2 * way].task;
    pairing p = {.s = s, .unit = unit, .reference = near->index};
    bool ok = true, alike = have_same_layout(near, task) && have_same_layout(far, task);
    for (uint32_t i = 0; alike && i < rkre_task_body(task); i++) {
        const rkre_register *reg = rkre_dict_at(s->dict, rkre_word_offset(task->words[i]));
        uint32_t value = 2 * rkre_word_value(near->words[i]) - rkre_word_value(far->words[i]);
        if (reg && reg->address)
            ok &= add_edit(&p, i, rkre_word(0, 0, value),
                           (uint64_t)reg->address->mask << VALUE_SHIFT, reg->address, NULL);
    }
    return ok;
}

int rkre_shrink_list_from_sibling(shrinker *s, size_t unit)
{
    const rkre_task *best = NULL;
    size_t fewest = SIZE_MAX;
    /* Nearer ones first, and of those the earlier, which is known to have run. */
    for (size_t step = 2; step < 2 * SIBLING_REACH; step++) {
        size_t other = step % 2 ? unit + step / 2 : unit - step / 2;
        if (other >= s->source.unit_count)
            continue;
        if (!list_from(s, unit, s->source.units[other].task))
            return rkre_fail_memory(s->err);
        if (s->edit_count && s->edit_count < fewest) {
            fewest = s->edit_count;
            best = s->source.units[other].task;
        }
    }
    s->edit_count = 0;
    return (!best || list_from(s, unit, best)) && list_addresses(s, unit)
               ? 0
               : rkre_fail_memory(s->err);
}

int rkre_shrink_add_culprit(shrinker *s, const shrink_edit *edit)
{
    rkre_minimized *result = s->result;
    const rkre_unit *unit = &s->source.units[edit->unit];
    rkre_culprit *culprit = RKRE_PUSH(result->culprits, result->culprit_count, s->culprit_capacity);
    if (!culprit)
        return rkre_fail_memory(s->err);
    unsigned low = edit->field                 ? VALUE_SHIFT + edit->field->low
                   : edit->mask == TARGET_MASK ? 48
                   : edit->mask == UINT64_MAX  ? 0
                                               : VALUE_SHIFT;
    *culprit = (rkre_culprit){unit->submit,
                              unit->task->index,
                              edit->offset,
                              edit->field,
                              edit->part,
                              (edit->good & edit->mask) >> low,
                              (edit->bad & edit->mask) >> low,
                              edit->reference,
                              unit->layer};
    return 0;
}
