/* Which changes to try. The same capture and options always give the same list. */
#include <stdlib.h>

#include "fuzz/fields/fuzzer.h"

enum {
    MAX_VALUES = 24,
    PAIR_VALUES = 3, /* of each target in a pair */
    SMALL_FIELD = 3, /* bits; every value is tried */
    ADDRESS_STEP = 16,
};

/* Values of a target, shifted down. */
typedef struct choices {
    uint32_t values[MAX_VALUES];
    size_t count;
} choices;

static bool is_named(const rkre_fuzzer *fuzzer, const rkre_target *wanted,
                     const rkre_target *target)
{
    for (size_t i = 0; i < fuzzer->options.name_count; i++)
        if (wanted[i].offset == target->offset && wanted[i].mask & target->mask)
            return true;
    return !fuzzer->options.name_count;
}

static bool add_target(rkre_fuzzer *fuzzer, const rkre_target *wanted, rkre_target target)
{
    target.original &= target.mask;
    if (!is_named(fuzzer, wanted, &target))
        return true;
    rkre_target *added = RKRE_PUSH(fuzzer->targets, fuzzer->target_count, fuzzer->target_capacity);
    if (added)
        *added = target;
    return added;
}

static bool add_register(rkre_fuzzer *fuzzer, const rkre_target *wanted, uint16_t offset,
                         uint32_t value)
{
    const rkre_fuzz_options *options = &fuzzer->options;
    const rkre_register *reg = rkre_dict_at(fuzzer->dict, offset);
    uint32_t bare = ~(reg ? reg->known_mask : 0);
    bool ok = true;

    /* Even with names hidden an address keeps to its buffer, so its bits are not flipped. */
    if (options->blind && !options->unknown)
        bare = ~(reg && reg->address ? reg->address->mask : 0);
    for (size_t i = reg ? reg->field_count : 0; i-- > 0 && !options->blind && !options->unknown;)
        ok &= add_target(fuzzer, wanted,
                         (rkre_target){offset, reg->fields[i].mask, value, reg, &reg->fields[i]});
    if (options->blind || options->unknown || (!options->pairs && !options->random) ||
        options->name_count)
        for (unsigned bit = 0; bit < 32; bit++)
            if (bare >> bit & 1)
                ok &= add_target(
                    fuzzer, wanted,
                    (rkre_target){offset, 1U << bit, value, options->blind ? NULL : reg, NULL});
    return ok;
}

/* The PC's registers are left alone: they hold the link and the base of every address. */
static bool list_targets(rkre_fuzzer *fuzzer, const rkre_target *wanted)
{
    const rkre_task *task = fuzzer->task;
    uint64_t *last = calloc(UINT16_MAX + 1, sizeof *last);
    bool ok = last;
    for (uint32_t i = 0; ok && i < task->word_count; i++)
        last[rkre_word_offset(task->words[i])] = task->words[i];
    for (uint32_t offset = RKRE_BLOCK_CNA << 12; ok && offset <= UINT16_MAX; offset++)
        if (last[offset])
            ok = add_register(fuzzer, wanted, (uint16_t)offset, rkre_word_value(last[offset]));
    free(last);
    return ok;
}

static int find_targets(rkre_fuzzer *fuzzer, rkre_error *err)
{
    const rkre_fuzz_options *options = &fuzzer->options;
    rkre_target *wanted = calloc(options->name_count + 1, sizeof *wanted);
    int result = wanted ? 0 : rkre_fail_memory(err);
    for (size_t i = 0; result == 0 && i < options->name_count; i++)
        result = rkre_fuzz_parse_target(fuzzer->dict, options->names[i], &wanted[i], err);
    if (result == 0 && !list_targets(fuzzer, wanted))
        result = rkre_fail_memory(err);
    free(wanted);
    return result;
}

static void choose(choices *list, const rkre_target *target, int64_t value)
{
    uint32_t largest = target->mask >> fuzz_low_bit(target);
    bool is_signed = target->field && target->field->kind == RKRE_FIELD_SIGNED;
    if (is_signed && value < 0)
        value &= largest;
    bool fresh =
        value >= 0 && value <= largest && value != target->original >> fuzz_low_bit(target);
    for (size_t i = 0; i < list->count; i++)
        fresh &= list->values[i] != value;
    if (fresh && list->count < MAX_VALUES)
        list->values[list->count++] = (uint32_t)value;
}

/* An address in use moves by whole atoms, and only as far as its operand stays in its buffer. */
static void choose_addresses(const rkre_fuzzer *fuzzer, const rkre_target *target, choices *list)
{
    static const int steps[] = {1, -1, 4, -4, 16};
    for (size_t role = 0; role < RKRE_OPERAND_COUNT; role++) {
        const rkre_operand *operand = &fuzzer->operation.operands[role];
        const rkre_buffer *buffer =
            rkre_memory_find(fuzzer->memory, fuzzer->submit->domain, operand->address);
        if (!operand->used || operand->field != target->field || !operand->end || !buffer)
            continue;
        for (size_t i = 0; i < RKRE_COUNT(steps); i++) {
            int64_t step = (int64_t)steps[i] * ADDRESS_STEP;
            int64_t offset = (int64_t)(operand->address - buffer->address) + step;
            if (offset + operand->first >= 0 && offset + operand->end <= (int64_t)buffer->size)
                choose(list, target,
                       (target->original >> target->field->low) + step / target->field->scale);
        }
    }
}

/* The nearest values come first, as pairs use only those. */
static choices boundary_values(const rkre_fuzzer *fuzzer, const rkre_target *target)
{
    const rkre_field *field = target->field;
    int64_t largest = target->mask >> fuzz_low_bit(target);
    int64_t now = field ? rkre_field_stored(field, target->original) : target->original != 0;
    choices list = {0};

    if (field && field->kind == RKRE_FIELD_ADDRESS) {
        choose_addresses(fuzzer, target, &list);
        return list;
    }
    for (size_t i = 0; field && i < field->value_count; i++)
        choose(&list, target, field->values[i].value);
    bool minus_one = field && field->kind == RKRE_FIELD_MINUS_ONE;
    const int64_t near[] = {
        now + 1, now - 1,         2 * now + minus_one, (now - minus_one) / 2, 0, 1, 2,
        largest, largest / 2 + 1, largest / 2};
    for (size_t i = 0; i < RKRE_COUNT(near); i++)
        choose(&list, target, near[i]);
    for (int64_t value = 0; largest < 1 << SMALL_FIELD && value <= largest; value++)
        choose(&list, target, value);
    return list;
}

static int add_trial(rkre_fuzzer *fuzzer, rkre_trial trial, rkre_error *err)
{
    if (fuzzer->trial_count == RKRE_MAX_TRIALS)
        return rkre_fail(err, "that makes more than %d trials; choose fewer fields with --field",
                         RKRE_MAX_TRIALS);
    rkre_trial *added = RKRE_PUSH(fuzzer->trials, fuzzer->trial_count, fuzzer->trial_capacity);
    if (!added)
        return rkre_fail_memory(err);
    for (uint32_t i = 0; i < trial.count; i++)
        trial.value[i] <<= fuzz_low_bit(&fuzzer->targets[trial.target[i]]);
    *added = trial;
    return 0;
}

static int plan_singles(rkre_fuzzer *fuzzer, const choices *lists, rkre_error *err)
{
    for (uint32_t a = 0; a < fuzzer->target_count; a++)
        for (size_t i = 0; i < lists[a].count; i++)
            if (add_trial(fuzzer, (rkre_trial){1, {a}, {lists[a].values[i]}}, err) < 0)
                return -1;
    return 0;
}

static int plan_pairs(rkre_fuzzer *fuzzer, const choices *lists, rkre_error *err)
{
    for (uint32_t a = 0; a < fuzzer->target_count; a++) {
        for (uint32_t b = a + 1; b < fuzzer->target_count; b++) {
            size_t firsts = RKRE_MIN(lists[a].count, PAIR_VALUES),
                   seconds = RKRE_MIN(lists[b].count, PAIR_VALUES);
            for (size_t i = 0; i < firsts * seconds; i++) {
                rkre_trial trial = {
                    2, {a, b}, {lists[a].values[i / seconds], lists[b].values[i % seconds]}};
                if (add_trial(fuzzer, trial, err) < 0)
                    return -1;
            }
        }
    }
    return 0;
}

/* A boundary value, one flipped bit, or any value of a random length. */
static uint32_t random_value(const rkre_target *target, const choices *list, uint64_t *state)
{
    unsigned width = (unsigned)__builtin_popcount(target->mask);
    uint32_t now = target->original >> fuzz_low_bit(target);
    uint64_t way = rkre_random(state) % 3, draw = rkre_random(state);
    unsigned bit = (unsigned)(rkre_random(state) % width);
    uint32_t any = (uint32_t)(draw & ((2ULL << bit) - 1));
    if (way == 0 || (target->field && target->field->kind == RKRE_FIELD_ADDRESS))
        return list->values[draw % list->count];
    return way == 1 || any == now ? now ^ 1U << bit : any;
}

static int plan_random(rkre_fuzzer *fuzzer, const choices *lists, rkre_error *err)
{
    uint64_t state = fuzzer->options.seed;
    size_t usable = 0;
    rkre_trial trial = {.count = fuzzer->options.pairs ? 2 : 1};
    for (size_t i = 0; i < fuzzer->target_count; i++)
        usable += lists[i].count > 0;
    while (usable >= trial.count && fuzzer->trial_count < fuzzer->options.random) {
        for (uint32_t i = 0; i < trial.count; i++) {
            do
                trial.target[i] = (uint32_t)(rkre_random(&state) % fuzzer->target_count);
            while (!lists[trial.target[i]].count || (i && trial.target[1] == trial.target[0]));
            trial.value[i] =
                random_value(&fuzzer->targets[trial.target[i]], &lists[trial.target[i]], &state);
        }
        if (add_trial(fuzzer, trial, err) < 0)
            return -1;
    }
    return 0;
}

int rkre_fuzz_plan(rkre_fuzzer *fuzzer, rkre_error *err)
{
    const rkre_fuzz_options *options = &fuzzer->options;
    if (find_targets(fuzzer, err) < 0)
        return -1;
    choices *lists = calloc(fuzzer->target_count + 1, sizeof *lists);
    if (!lists)
        return rkre_fail_memory(err);
    for (size_t i = 0; i < fuzzer->target_count; i++)
        lists[i] = boundary_values(fuzzer, &fuzzer->targets[i]);
    int result = (options->random  ? plan_random
                  : options->pairs ? plan_pairs
                                   : plan_singles)(fuzzer, lists, err);
    free(lists);
    if (result == 0 && !fuzzer->trial_count)
        return rkre_fail(err, "%s: %s writes %s that can be changed",
                         rkre_reader_name(fuzzer->reader), fuzzer->status.subject,
                         options->pairs ? "no two such fields" : "no such field");
    return result;
}
