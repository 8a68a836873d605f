/* The rows of a diff: each difference, and totals. */
#include <jansson.h>

#include "decode/layers.h"
#include "diff/compare.h"
#include "report/rows.h"

/* A field that differs in every task would swamp a page, so it lists the first and counts all. */
enum {
    MOST_OF_A_NAME = 2000,
    MOST_DIFFERENCES = 100000,
};

typedef struct teller {
    rkre_report_rows rows;
    json_t *counts; /* of differences by name, for a page */
    size_t listed;
} teller;

/* 1 when the page lists this difference, 0 when it does not, -1 when out of memory. */
static int count_difference(teller *t, const char *name)
{
    json_t *count = json_object_get(t->counts, name);
    if (!count && t->listed >= MOST_DIFFERENCES)
        return 0;
    if (!count && json_object_set_new_nocheck(t->counts, name, count = json_integer(0)) < 0)
        return -1;
    json_integer_set(count, json_integer_value(count) + 1);
    return json_integer_value(count) <= MOST_OF_A_NAME && t->listed++ < MOST_DIFFERENCES;
}

static int tell_difference(void *context, const rkre_difference *difference, rkre_error *err)
{
    static const char *const keys[2][4] = {{"a_submit", "a_core", "a_task", "a"},
                                           {"b_submit", "b_core", "b_task", "b"}};
    teller *t = context;
    int listed = t->counts ? count_difference(t, difference->name) : 1;
    if (listed <= 0)
        return listed < 0 ? rkre_fail_memory(err) : 0;
    rkre_row_start(&t->rows, "difference");
    rkre_row_put(&t->rows, "part", rkre_diff_part_name(difference->part), "name", difference->name);
    for (int side = 0; side < 2; side++) {
        rkre_row_put(&t->rows, keys[side][0], difference->places[side].submit, keys[side][1],
                     difference->places[side].core, keys[side][2], difference->places[side].task,
                     keys[side][3], difference->values[side]);
    }
    rkre_row_put(&t->rows, "detail", difference->detail);
    if (t->rows.report->form != RKRE_REPORT_CSV)
        rkre_layer_put(difference->places[!difference->places[0].layer].layer, &t->rows.line);
    rkre_row_end(&t->rows);
    return 0;
}

static void tell_counts(teller *t)
{
    const char *name;
    json_t *count;
    json_object_foreach (t->counts, name, count) {
        rkre_row(&t->rows, "count", "name", name, "count", json_integer_value(count));
    }
}

static void tell_totals(rkre_report_rows *rows, const rkre_diff_totals *totals)
{
    for (int part = 0; part < RKRE_DIFF_PART_COUNT; part++) {
        if (!totals->skipped[part])
            continue;
        rkre_row(rows, "skipped", "part", rkre_diff_part_name((rkre_diff_part)part), "why",
                 totals->skipped[part]);
    }
    rkre_row(rows, "end", "a_tasks", totals->tasks[0], "b_tasks", totals->tasks[1], "pairs",
             totals->pairs, "differing_pairs", totals->differing_pairs, "differences",
             totals->differences);
}

static int tell(teller *t, const rkre_dict *const dicts[2], rkre_reader *const readers[2],
                rkre_error *err)
{
    if (t->rows.report->form == RKRE_REPORT_PAGE && !(t->counts = json_object()))
        return rkre_fail_memory(err);
    rkre_row_capture(&t->rows, readers[0]);
    rkre_row_capture(&t->rows, readers[1]);
    const rkre_diff_options options = {.report = tell_difference, .context = t};
    rkre_diff_totals totals;
    if (rkre_diff(readers, dicts, &options, &totals, err) < 0)
        return -1;
    for (int side = 0; side < 2; side++) {
        rkre_text traffic = {0};
        rkre_traffic_text(&totals.traffic[side], &traffic);
        rkre_row(&t->rows, "traffic", "about", side ? "B" : "A", "text", &traffic);
        rkre_text_free(&traffic);
        rkre_row_notes(&t->rows, side ? "B" : "A", readers[side]);
        rkre_row_note(&t->rows, side ? "B" : "A", rkre_reader_cut(readers[side]));
    }
    tell_counts(t);
    tell_totals(&t->rows, &totals);
    return 0;
}

int rkre_report_diff(const rkre_report *report, const rkre_dict *const dicts[2],
                     rkre_reader *const readers[2], rkre_error *err)
{
    teller t = {
        .rows = {report, dicts[0], .scripts = {"report/page/diff.js"}, .table = "difference",
                 .columns = "part,name,a_submit,a_core,a_task,a,b_submit,b_core,b_task,b,detail"},
    };
    char title[512];
    snprintf(title, sizeof title, "%s and %s", rkre_reader_name(readers[0]),
             rkre_reader_name(readers[1]));
    rkre_report_rows_start(&t.rows, title);
    int status = tell(&t, dicts, readers, err);
    json_decref(t.counts);
    return rkre_report_rows_finish(&t.rows, status, err);
}
