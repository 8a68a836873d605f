/* The planner and the formulas against every vendor capture of captures/SOC/sweep.rkre: the same
 * tasks, word for word, once ours lie at the vendor's addresses. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "core/word.h"
#include "formats/open.h"
#include "synth/emit.h"

typedef struct tally {
    rkre_emitter *emitter;
    rkre_plan plan;
    size_t equal;
} tally;

static uint32_t label(const rkre_header *header, const char *name)
{
    for (size_t i = 0; i < header->label_count; i++)
        if (strcmp(header->labels[i].name, name) == 0)
            return (uint32_t)header->labels[i].value;
    fail_msg("no label %s", name);
    return 0;
}

static uint32_t address_of(const rkre_memory *memory, const char *role, uint32_t otherwise)
{
    for (size_t i = 0; i < rkre_memory_live_count(memory); i++)
        if (strcmp(rkre_memory_live(memory, i)->role, role) == 0)
            return (uint32_t)rkre_memory_live(memory, i)->address;
    return otherwise;
}

static int compare_tasks(tally *all, const rkre_submit *submit, const uint64_t *words,
                         rkre_error *err)
{
    const rkre_task_shape *shape = rkre_emitter_shape(all->emitter, all->plan.tiles);
    size_t count = all->plan.tile_count, stride = shape->stride;
    size_t length = shape->body_words + RKRE_TRAILER_WORDS;
    size_t theirs = submit->slots[0].count ? submit->slots[0].count : submit->task_number;
    if (all->plan.reasons || theirs != count || submit->task_count < count)
        return rkre_fail(err, "%zu tasks for the vendor's %zu, with reasons 0x%x", count, theirs,
                         all->plan.reasons);
    for (size_t i = 0; i < count; i++)
        if (submit->tasks[i].word_count != length ||
            memcmp(submit->tasks[i].words, words + i * stride, length * sizeof *words) != 0)
            return rkre_fail(err, "task %zu differs", i);
    all->equal++;
    return 0;
}

static int compare_submit(tally *all, rkre_reader *reader, const rkre_submit *submit,
                          rkre_error *err)
{
    const rkre_header *header = rkre_reader_header(reader);
    const rkre_memory *memory = rkre_reader_memory(reader);
    rkre_request request = {&rkre_op_gemm,
                            header->soc,
                            label(header, "m"),
                            label(header, "k"),
                            label(header, "n"),
                            .in = label(header, "dtype"),
                            .out = rkre_sum_type(label(header, "dtype")),
                            .ac_native = label(header, "ac_native"),
                            .b_native = label(header, "b_native")};
    rkre_addresses at = {
        (uint32_t)submit->tasks[0].address,
        {address_of(memory, "a", 0), address_of(memory, "b_packed", address_of(memory, "b", 0)),
         address_of(memory, "c", 0)},
    };
    if (rkre_plan_make(&all->plan, &request, err) < 0 ||
        rkre_emitter_prepare(all->emitter, &all->plan, err) < 0)
        return -1;
    uint64_t *words = calloc(rkre_emitter_words(all->emitter, &all->plan), sizeof *words);
    int result = words ? rkre_emit(all->emitter, &all->plan, &at, words, err) : -1;
    if (result == 0)
        result = compare_tasks(all, submit, words, err);
    free(words);
    return result;
}

static int visit(void *context, rkre_reader *reader, rkre_error *err)
{
    const rkre_event *event;
    int got;
    while ((got = rkre_reader_next(reader, &event, err)) > 0)
        if (event->kind == RKRE_EVENT_SUBMIT)
            return compare_submit(context, reader, &event->submit, err) < 0
                       ? rkre_fail_in(err, "%s", rkre_reader_name(reader))
                       : 0;
    return got;
}

static void assert_all_equal(const char *soc, const char *path, size_t count)
{
    rkre_error err = {""};
    tally all = {0};
    rkre_dict *dict = rkre_dict_load(rkre_soc_by_name(soc, NULL), NULL, &err);
    if (!dict || !(all.emitter = rkre_emitter_create(dict, &err)) ||
        rkre_open_each(path, &(rkre_open_options){0}, visit, &all, &err) < 0)
        fail_msg("%s", err.text);
    assert_int_equal(all.equal, count);
    rkre_plan_free(&all.plan);
    rkre_emitter_free(all.emitter);
    rkre_dict_free(dict);
}

static void test_rk3588(void **state)
{
    (void)state;
    assert_all_equal("rk3588", "captures/rk3588/sweep.rkre", 2642);
}

static void test_rk3568(void **state)
{
    (void)state;
    assert_all_equal("rk3568", "captures/rk3568/sweep.rkre", 780);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_rk3588),
                                       cmocka_unit_test(test_rk3568)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
