/* Results in words, in JSON, and as evidence in a dictionary. */
#include <string.h>

#include "core/output.h"
#include "dict/save.h"
#include "dict/store.h"
#include "fuzz/fields/fuzzer.h"

const char *rkre_effect_name(rkre_effect effect)
{
    static const char *const names[RKRE_EFFECT_COUNT] = {
        "pending",
        "no effect",
        "values changed",
        "rows moved",
        "columns moved",
        "nothing written",
        "wrote outside its buffer",
        "hang",
        "crash",
        "unsupported",
        "refused",
        "skipped",
        "denied",
    };
    return names[effect];
}

static void add_bits(uint32_t mask, rkre_text *text)
{
    int high = 31 - __builtin_clz(mask), low = __builtin_ctz(mask);
    rkre_text_printf(text, high == low ? "[%d]" : "[%d:%d]", high, low);
}

void rkre_target_text(const rkre_target *target, rkre_text *text)
{
    if (target->field) {
        rkre_text_safe(text, target->field->full_name);
        return;
    }
    rkre_text_printf(text, "0x%04x", target->offset);
    add_bits(target->mask, text);
}

void rkre_fuzzer_trial_text(const rkre_fuzzer *fuzzer, uint32_t index, rkre_text *text)
{
    const rkre_trial *trial = &fuzzer->trials[index];
    for (uint32_t i = 0; i < trial->count; i++) {
        const rkre_target *target = &fuzzer->targets[trial->target[i]];
        rkre_text_puts(text, i ? " and " : "");
        rkre_target_text(target, text);
        rkre_text_printf(text, " = 0x%x", trial->value[i] >> fuzz_low_bit(target));
    }
}

void rkre_fuzzer_result_json(const rkre_fuzzer *fuzzer, const rkre_trial_result *result,
                             rkre_text *text)
{
    const rkre_trial *trial = &fuzzer->trials[result->index];
    rkre_begin_object(text, NULL);
    rkre_put(text, "trial", result->index);
    rkre_begin_array(text, "changes");
    for (uint32_t i = 0; i < trial->count; i++) {
        const rkre_target *target = &fuzzer->targets[trial->target[i]];
        unsigned low = fuzz_low_bit(target);
        rkre_put_item(text, RKRE_OBJECT("register", rkre_hex(target->offset, 4), "mask",
                                        rkre_hex(target->mask, 8), "from", target->original >> low,
                                        "to", trial->value[i] >> low, "field",
                                        RKRE_IF(target->field, target->field->full_name)));
    }
    rkre_end_array(text);
    rkre_put(text, "oracle", rkre_oracle_name(fuzzer->status.oracle), "effect",
             rkre_effect_name(result->seen.effect), "detail", result->seen.detail);
    if (result->model.effect != RKRE_EFFECT_PENDING)
        rkre_put(text, "model_effect", rkre_effect_name(result->model.effect), "model_detail",
                 result->model.detail);
    rkre_put(text, "disagrees", RKRE_IF(result->disagrees, result->disagrees), "spoiled",
             RKRE_IF(result->spoiled, result->spoiled), "lint",
             RKRE_IF(fuzzer->options.lint, result->lint));
    rkre_end_line(text);
}

/* The effects that it has shown, as bits. */
static uint32_t effects_of(const rkre_conclusion *conclusion)
{
    uint32_t effects = 0;
    for (size_t effect = 0; effect < RKRE_EFFECT_COUNT; effect++)
        effects |= (uint32_t)(conclusion->counts[effect] > 0) << effect;
    return effects;
}

bool rkre_fuzzer_conclusion(const rkre_fuzzer *fuzzer, size_t *at, rkre_conclusion *conclusion)
{
    while (*at < fuzzer->target_count && !effects_of(&fuzzer->conclusions[*at]))
        ++*at;
    if (*at == fuzzer->target_count)
        return false;
    *conclusion = fuzzer->conclusions[*at];
    conclusion->target = fuzzer->targets[*at];

    for (++*at; *at < fuzzer->target_count && !conclusion->target.field; ++*at) {
        const rkre_target *next = &fuzzer->targets[*at];
        const rkre_conclusion *more = &fuzzer->conclusions[*at];
        bool adjacent = !next->field && next->offset == conclusion->target.offset &&
                        next->mask >> 1 & conclusion->target.mask;
        if (!adjacent || effects_of(more) != effects_of(conclusion))
            break;
        conclusion->target.mask |= next->mask;
        conclusion->target.original |= next->original;
        for (size_t effect = 0; effect < RKRE_EFFECT_COUNT; effect++)
            conclusion->counts[effect] += more->counts[effect];
    }
    return true;
}

static void add_effects(const rkre_fuzzer *fuzzer, const rkre_conclusion *conclusion,
                        rkre_effect end, rkre_text *text)
{
    const char *separator = "";
    uint32_t total = 0;
    for (size_t effect = 0; effect < end; effect++)
        total += conclusion->counts[effect];
    for (rkre_effect effect = RKRE_EFFECT_NONE; effect < end; effect++) {
        if (!conclusion->counts[effect])
            continue;
        rkre_text_printf(text, "%s%s in %u of %u", separator, rkre_effect_name(effect),
                         conclusion->counts[effect], total);
        separator = "; ";
        const char *detail = conclusion->examples[effect].detail;
        if (effect == RKRE_EFFECT_NONE || effect == RKRE_EFFECT_UNSUPPORTED)
            continue;
        const rkre_trial *trial = &fuzzer->trials[conclusion->examples[effect].trial];
        unsigned low = fuzz_low_bit(&fuzzer->targets[trial->target[0]]);
        if (conclusion->target.field)
            rkre_text_printf(text, " (at 0x%x", trial->value[0] >> low);
        else
            rkre_text_printf(text, " (bit %u", low);
        rkre_text_puts(text, detail ? ": " : "");
        rkre_text_safe(text, detail ? detail : "");
        rkre_text_puts(text, ")");
    }
}

void rkre_conclusion_text(const rkre_fuzzer *fuzzer, const rkre_conclusion *conclusion,
                          rkre_text *text)
{
    add_effects(fuzzer, conclusion, RKRE_EFFECT_COUNT, text);
}

/* One experiment on one shape, so the confidence is low whatever the oracle. */
static int add_note(const rkre_fuzzer *fuzzer, json_t *file, const char *name, rkre_text *note,
                    rkre_error *err)
{
    bool silicon = fuzzer->status.oracle == RKRE_ORACLE_SILICON;
    rkre_evidence evidence = {silicon ? fuzzer->device_name : "virtual",
                              rkre_oracle_name(fuzzer->status.oracle), "low",
                              rkre_text_string(note)};
    int added = note->failed   ? rkre_fail_memory(err)
                : note->length ? rkre_dict_add_evidence(file, name, &evidence, err)
                               : 0;
    rkre_text_reset(note);
    return added;
}

/* A field's conclusion goes to the field, and those of a register's bits to the register. */
static long add_evidence(const rkre_fuzzer *fuzzer, json_t *file, rkre_error *err)
{
    const char *subject = strchr(fuzzer->status.subject, ':') + 2, *name = NULL;
    rkre_text note = {0};
    rkre_conclusion conclusion;
    long added = 0;
    for (size_t at = 0; added >= 0;) {
        bool more = rkre_fuzzer_conclusion(fuzzer, &at, &conclusion);
        const rkre_register *reg =
            more ? rkre_dict_at(fuzzer->dict, conclusion.target.offset) : NULL;
        const char *next = !reg                      ? NULL
                           : conclusion.target.field ? conclusion.target.field->full_name
                                                     : reg->name;
        int result = next != name ? add_note(fuzzer, file, name, &note, err) : 0;
        added = result < 0 ? -1 : added + result;
        name = next;
        if (!more)
            break;
        if (!name || !(effects_of(&conclusion) & ((1U << RKRE_EFFECT_UNSUPPORTED) - 1)))
            continue;
        rkre_text_printf(&note, note.length ? " " : "Fuzzed in %s: ", subject);
        if (!conclusion.target.field) {
            add_bits(conclusion.target.mask, &note);
            rkre_text_puts(&note, " ");
        }
        add_effects(fuzzer, &conclusion, RKRE_EFFECT_UNSUPPORTED, &note);
        rkre_text_puts(&note, ".");
    }
    rkre_text_free(&note);
    return added;
}

long rkre_fuzzer_merge(const rkre_fuzzer *fuzzer, const char *folder, rkre_error *err)
{
    const rkre_soc *soc = rkre_dict_soc(fuzzer->dict);
    const char *from = folder;
    rkre_dict_file file = {0};
    int found = rkre_dict_file_load(soc, from, "registers.json", &file, err);
    if (found == 0) {
        from = rkre_dict_folder(fuzzer->dict);
        found = rkre_dict_file_load(soc, from, "registers.json", &file, err);
    }
    long added = found > 0 ? add_evidence(fuzzer, file.json, err) : -1;
    if (added >= 0 && rkre_dict_save_registers(file.json, soc, from, folder, err) < 0)
        added = -1;
    json_decref(file.json);
    return added;
}
