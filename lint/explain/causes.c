/* Ranks the causes of a message by what the whole log says. */
#include <stdlib.h>
#include <string.h>

#include "core/json.h"
#include "lint/explain/message.h"
#include "lint/lint.h"

enum {
    SPREAD = 3 /* a cause is left out when another has this many times its rank */
};

typedef struct ranked {
    const json_t *cause;
    int64_t rank;
    size_t place;
} ranked;

static bool lists(const json_t *entry, const char *key, const char *wanted)
{
    const char *item;
    for (size_t i = 0; (item = rkre_entry_item(entry, key, i)); i++)
        if (strcmp(item, wanted) == 0)
            return true;
    return false;
}

static int64_t rank_of(const json_t *cause, const rkre_explanation *out)
{
    if (!lists(cause, "kinds", out->kind) || !rkre_entry_applies(cause, out->facts))
        return 0;
    int64_t rank = (int32_t)rkre_json_integer(cause, "rank");
    const char *condition;
    json_t *points;
    json_object_foreach (json_object_get(cause, "more"), condition, points) {
        if (rkre_condition_holds(condition, out->facts) > 0)
            rank += (int32_t)json_integer_value(points);
    }
    return rank;
}

static int by_rank(const void *left, const void *right)
{
    const ranked *a = left, *b = right;
    return a->rank != b->rank ? (a->rank < b->rank ? 1 : -1) : a->place < b->place ? -1 : 1;
}

static void add_texts(rkre_explanation *out, const json_t *entry, const char *cause_key)
{
    const char *const keys[] = {cause_key, "fix", "source"};
    const char *const labels[] = {"cause", "fix", "source"};
    for (size_t i = 0; i < RKRE_COUNT(keys); i++) {
        const char *text = rkre_json_string(entry, keys[i]);
        if (text)
            rkre_fill_template(rkre_explain_note(out, labels[i]), text, out->facts);
    }
}

static bool rule_fits(const rkre_rule *rule, const json_t *facts)
{
    const char *name = rkre_json_string(facts, "soc"), *driver = rkre_json_string(facts, "driver");
    const rkre_soc *soc = name ? rkre_soc_by_name(name, NULL) : NULL;
    if (soc && !rkre_rule_holds_on(rule, soc))
        return false;
    return !driver ||
           rkre_rule_holds_under(rule, strcmp(driver, "rocket") == 0 ? RKRE_DRIVER_ROCKET
                                                                     : RKRE_DRIVER_RKNPU);
}

/* The hazards of lint that give this, for a program that writes its own words. */
static void add_rules(rkre_explanation *out, const ranked *causes, size_t index, bool *any)
{
    const char *name;
    for (size_t i = 0; (name = rkre_entry_item(causes[index].cause, "rules", i)); i++) {
        const rkre_rule *rule = rkre_rule_named(name);
        bool wanted = rule_fits(rule, out->facts);
        for (size_t earlier = 0; earlier < index; earlier++)
            wanted &= !lists(causes[earlier].cause, "rules", name);
        if (!wanted)
            continue;
        if (!*any && rkre_condition_holds("runtime=own", out->facts) <= 0)
            EXPLAIN_NOTE(out, "check", "If the program writes its own register commands:");
        *any = true;
        EXPLAIN_NOTE(out, "check", "%s [%s]", rule->summary, rule->name);
    }
}

static void add_setup(rkre_explanation *out)
{
    rkre_text text = {0};
    rkre_fill_template(&text,
                       "[[, {soc}]][[, driver {driver}]][[ {driver_version}]]"
                       "[[, librknnrt {runtime_version}]][[, rkllm {rkllm_version}]]",
                       out->facts);
    if (text.length > 2)
        EXPLAIN_NOTE(out, "setup", "%s.", text.bytes + 2);
    rkre_text_free(&text);
}

int rkre_explain_causes(const rkre_catalog *catalog, rkre_explanation *out, rkre_error *err)
{
    size_t count = json_array_size(catalog->causes);
    ranked *causes = calloc(count + 1, sizeof *causes);
    if (!causes)
        return rkre_fail_memory(err);
    for (size_t i = 0; i < count; i++) {
        const json_t *cause = json_array_get(catalog->causes, i);
        causes[i] = (ranked){cause, rank_of(cause, out), i};
    }
    qsort(causes, count, sizeof *causes, by_rank);
    if (causes[0].rank > 0)
        add_setup(out);
    add_texts(out, out->entry, "cause");
    out->first_guess = out->note_count;
    bool any_rule = false;
    for (size_t i = 0; causes[i].rank > 0 && causes[i].rank * SPREAD >= causes[0].rank; i++) {
        out->failed |= json_array_append(out->causes, json_object_get(causes[i].cause, "name")) < 0;
        add_texts(out, causes[i].cause, "text");
        add_rules(out, causes, i, &any_rule);
    }
    if (any_rule)
        EXPLAIN_NOTE(out, "next",
                     "Record the program with rkre trace; rkre lint checks all of these, and "
                     "rkre explain --capture names the task.");
    free(causes);
    return 0;
}
