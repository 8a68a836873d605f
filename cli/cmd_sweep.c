#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cli/probing.h"
#include "core/file.h"
#include "core/util.h"
#include "probe/sweep/adapt.h"

enum {
    USUAL_JOBS = 8,
    MAX_JOBS = 256,
    MAX_LIST_BYTES = 256 << 20,
    PROGRESS_INTERVAL_NS = 100000000,
};

typedef struct display {
    bool json, progress;
    uint64_t start_ns, shown_ns;
    rkre_text text;
} display;

static void erase_progress(const display *out)
{
    if (out->progress)
        fputs("\r\033[K", stderr);
}

static void show_progress(display *out, const rkre_sweep_totals *totals)
{
    uint64_t now = rkre_now_ns();
    if (!out->progress || now - out->shown_ns < PROGRESS_INTERVAL_NS)
        return;
    out->shown_ns = now;
    double each_s =
        (double)(now - out->start_ns) / 1e9 / (double)(totals->finished - totals->resumed);
    uint64_t left_s = (uint64_t)(each_s * (double)(totals->planned - totals->finished) + 0.5);
    fprintf(stderr, "\r%zu of %zu, about %" PRIu64 ":%02u left\033[K", totals->finished,
            totals->planned, left_s / 60, (unsigned)(left_s % 60));
}

static void show_step(void *context, const rkre_sweep_step *step)
{
    display *out = context;
    if (out->json) {
        rkre_text_puts(&out->text, step->entry);
    } else if (step->result->end != RKRE_PROBE_RECORDED) {
        rkre_text_printf(&out->text, "%s: %s: ", step->name,
                         rkre_probe_end_name(step->result->end));
        rkre_text_safe(&out->text, step->result->detail);
        rkre_text_puts(&out->text, "\n");
    }
    if (out->text.length) {
        erase_progress(out);
        /* Not cli_print, which at a closed pipe would end the program with its workers running. */
        fputs(out->text.bytes, stdout);
        fflush(stdout);
        rkre_text_reset(&out->text);
    }
    show_progress(out, step->totals);
}

static int show_totals(display *out, const rkre_sweep_options *options,
                       const rkre_sweep_totals *totals, rkre_error *err)
{
    rkre_text *text = &out->text;
    if (out->json) {
        rkre_begin_object(text, NULL);
        rkre_put(text, "planned", totals->planned, "finished", totals->finished, "resumed",
                 totals->resumed);
        for (rkre_probe_end end = 0; end < RKRE_PROBE_END_COUNT; end++)
            rkre_put(text, rkre_probe_end_name(end), totals->ends[end]);
        rkre_end_line(text);
        return cli_print(text, err);
    }
    rkre_text_safe(text, options->folder);
    rkre_text_printf(text, ": %zu of %zu done", totals->finished, totals->planned);
    if (totals->resumed)
        rkre_text_printf(text, " (%zu before)", totals->resumed);
    for (rkre_probe_end end = 0; end < RKRE_PROBE_END_COUNT; end++)
        if (totals->ends[end])
            rkre_text_printf(text, ", %zu %s", totals->ends[end], rkre_probe_end_name(end));
    if (!options->prober.device.no_compute)
        rkre_text_printf(text, " (oracle: %s)", rkre_oracle_name(options->oracle));
    rkre_text_puts(text, *options->prober.stop ? "; run the same command to resume\n" : "\n");
    return cli_print(text, err);
}

static int read_variables(const cli_args *args, rkre_sweep_plan *plan, rkre_error *err)
{
    static const char *const names[][2] = {
        {"dtype", "dtype"},
        {"layout", "layout"},
        {"ac-layout", "ac_layout"},
        {"b-layout", "b_layout"},
        {"core-mask", "core_mask"},
        {"m", "m"},
        {"k", "k"},
        {"n", "n"},
    };
    const char *text;
    if (!args->operand_count)
        rkre_sweep_for_matmul(plan);
    for (size_t i = 0; i < RKRE_COUNT(names); i++)
        for (size_t nth = 0; (text = cli_nth(args, names[i][0], nth)); nth++)
            if (rkre_sweep_add_values(plan, names[i][1], text, err) < 0)
                return -1;
    for (size_t nth = 0; (text = cli_nth(args, "var", nth)); nth++) {
        char name[64];
        size_t length = strcspn(text, "=");
        if (!text[length])
            return rkre_fail(err, "--var: '%.80s' is not NAME=VALUES", text);
        snprintf(name, sizeof name, "%.*s", (int)length, text);
        if (rkre_sweep_add_values(plan, name, text + length + 1, err) < 0)
            return -1;
    }
    return 0;
}

static int add_list(rkre_sweep_plan *plan, const char *path, rkre_error *err)
{
    rkre_text list = {0};
    int status = rkre_file_read(path, MAX_LIST_BYTES, &list, err);
    if (status == 0)
        status = rkre_sweep_add_list(plan, path, rkre_text_string(&list), list.length, err);
    rkre_text_free(&list);
    return status;
}

static int choose_points(const cli_args *args, rkre_sweep_plan *plan, uint64_t seed,
                         rkre_error *err)
{
    int64_t draws = 0;
    const char *path;
    if (cli_int(args, "random", 1, RKRE_SWEEP_MAX_POINTS, &draws, err) < 0)
        return -1;
    for (size_t nth = 0; (path = cli_nth(args, "shapes", nth)); nth++)
        if (add_list(plan, path, err) < 0)
            return -1;
    if (cli_flag(args, "perturb") && rkre_sweep_add_perturbations(plan, err) < 0)
        return -1;
    if (draws)
        return rkre_sweep_add_random(plan, (uint64_t)draws, cli_flag(args, "log-scale"), &seed,
                                     err);
    return plan->point_count ? 0 : rkre_sweep_add_grid(plan, NULL, 0, err);
}

static int read_options(const cli_args *args, const cli_probing *probing,
                        rkre_sweep_options *options, rkre_error *err)
{
    /* A user's command may not stand company, and a board has one NPU. */
    bool alone = args->operand_count || probing->options.on_board;
    int64_t jobs = alone ? 1 : RKRE_MIN(RKRE_MAX(sysconf(_SC_NPROCESSORS_ONLN), 1), USUAL_JOBS);
    *options = (rkre_sweep_options){
        .folder = cli_required(args, "output", err),
        .prober = probing->options,
        .oracle = probing->oracle,
        .command = args->operand_count ? (const char *const *)args->operands : NULL,
        .fill = probing->fill,
        .seed = probing->seed,
    };
    if (!options->folder || cli_int(args, "jobs", 1, MAX_JOBS, &jobs, err) < 0 ||
        cli_shard(args, &options->shard, &options->shards, err) < 0)
        return -1;
    options->jobs = (unsigned)jobs;
    if (!options->command == !options->prober.runtime)
        return rkre_fail(err, "sweep: give either --runtime LIB or a command after --");
    if (!options->command && options->prober.device.driver != RKRE_DRIVER_RKNPU)
        return rkre_fail(err, "--driver: the vendor's runtime needs rknpu");
    return 0;
}

static void show_adaptation(display *out, const rkre_adaptation *job)
{
    if (out->json)
        rkre_put_line(&out->text, "adapted", job->added, "doubt", job->doubt);
    else if (job->doubt)
        rkre_text_printf(&out->text,
                         "added %zu points; rivals still disagree on up to %zu fields\n",
                         job->added, job->doubt);
    else
        rkre_text_printf(&out->text, "added %zu points; no rivals disagree at the points drawn\n",
                         job->added);
}

/* Runs the plan, and then the points that --adapt finds. */
static int run_points(const cli_args *args, const rkre_sweep_options *options, rkre_sweep *sweep,
                      rkre_adaptation job, rkre_error *err)
{
    if (!job.budget)
        return rkre_sweep_run(sweep, err);
    rkre_dict *dict = rkre_dict_load(options->prober.device.soc, cli_value(args, "dict"), err);
    job.sweep = sweep;
    job.dict = dict;
    int status = dict && rkre_sweep_run(sweep, err) == 0 ? rkre_sweep_adapt(&job, err) : -1;
    if (status == 0 && !rkre_sweep_is_stopped(sweep))
        show_adaptation(options->context, &job);
    rkre_dict_free(dict);
    return status;
}

static int read_adaptation(const cli_args *args, const rkre_sweep_options *options,
                           rkre_adaptation *job, rkre_error *err)
{
    int64_t budget = 0;
    if (cli_int(args, "adapt", 1, RKRE_SWEEP_MAX_POINTS, &budget, err) < 0)
        return -1;
    if (budget && options->shards > 1)
        return rkre_fail(err, "--adapt needs every capture; merge the shards, and run it there");
    job->folder = options->folder;
    job->budget = (size_t)budget;
    job->log_scale = cli_flag(args, "log-scale");
    job->seed = ~options->seed;
    return 0;
}

static int sweep_plan(const cli_args *args, rkre_sweep_options *options, rkre_sweep_plan *plan,
                      rkre_error *err)
{
    display out = {cli_flag(args, "json"), isatty(STDERR_FILENO), rkre_now_ns(), 0, {0}};
    rkre_adaptation job = {.plan = plan};
    if (read_adaptation(args, options, &job, err) < 0)
        return -1;
    options->observe = show_step;
    options->context = &out;
    rkre_sweep *sweep = rkre_sweep_open(options, plan, err);
    int status = sweep ? run_points(args, options, sweep, job, err) : -1;
    erase_progress(&out);
    rkre_sweep_totals totals = sweep ? *rkre_sweep_totals_of(sweep) : (rkre_sweep_totals){0};
    rkre_sweep_free(sweep);
    if (status == 0)
        status = show_totals(&out, options, &totals, err);
    if (status == 0 && cli_flag(args, "check") && totals.ends[RKRE_PROBE_RECORDED] < totals.planned)
        status = CLI_FINDINGS;
    rkre_text_free(&out.text);
    return status;
}

static int run(const cli_args *args, rkre_error *err)
{
    cli_probing probing;
    rkre_sweep_options options;
    rkre_sweep_plan plan = {0};
    bool computes = cli_flag(args, "compute") || cli_flag(args, "check");
    if (computes && cli_flag(args, "no-compute"))
        return rkre_fail(err, "--no-compute rules out --compute and --check");
    /* A command may well depend on its results. */
    computes |= args->operand_count && !cli_flag(args, "no-compute");
    if (cli_probing_read(args, computes, true, &probing, err) < 0)
        return -1;
    bool ready = read_options(args, &probing, &options, err) == 0 &&
                 read_variables(args, &plan, err) == 0 &&
                 choose_points(args, &plan, probing.seed, err) == 0;
    int status = ready ? sweep_plan(args, &options, &plan, err) : -1;
    rkre_sweep_plan_free(&plan);
    cli_probing_finish(&probing);
    return status;
}

static const cli_option options[] = {
    {"output", 'o', "DIR", "the folder for the captures and the journal"},
    {"dtype", 0, "VALUES", "of fp16 (the default), int8 and int4"},
    {"layout", 0, "VALUES", "of normal (the default) and native"},
    {"ac-layout", 0, "VALUES", "the same for A and C alone"},
    {"b-layout", 0, "VALUES", "the same for B alone"},
    {"m", 'm', "VALUES", "rows of A and C"},
    {"k", 'k', "VALUES", "columns of A, rows of B"},
    {"n", 'n', "VALUES", "columns of B and C"},
    {"core-mask", 0, "VALUES", "the cores to ask the runtime for"},
    {"var", 0, "NAME=VALUES", "a variable of the command, for {NAME}"},
    {"shapes", 0, "FILE", "the points listed there, one a line"},
    {"perturb", 0, NULL, "the first values, then one variable at a time"},
    {"random", 0, "COUNT", "this many seeded draws"},
    {"log-scale", 0, NULL, "draw from each doubling of a range equally often"},
    {"adapt", 0, "COUNT", "then up to so many more, where learned formulas disagree"},
    {"compute", 0, NULL, "execute the jobs, and compare products with the CPU's"},
    {"no-compute", 0, NULL, "complete jobs without executing them; default for matmuls"},
    {"check", 0, NULL, "compute, and exit with 1 unless every point succeeds"},
    {"driver", 0, "NAME", "for a command: rknpu (the default) or rocket"},
    {"jobs", 'j', "N", "points at a time; up to 8 for virtual matmuls, else 1"},
    {"shard", 0, "I/N", "only the Ith of N parts; parts merge by copying"},
    {0},
};

const cli_command cmd_sweep = {
    .name = "sweep",
    .summary = "record many shapes of the vendor's matmul, or of any command",
    .usage = "--runtime LIB -m VALUES -k VALUES -n VALUES [OPTION]... -o DIR\n"
             "--var NAME=VALUES... [OPTION]... -o DIR -- COMMAND [ARGUMENT]...",
    .description =
        "Writes a labelled capture for each point into DIR, with words alone unless --keep\n"
        "says otherwise. VALUES is a list such as 1,4,8..64:8,128..4096:x2. The points are\n"
        "every combination, or else what --shapes, --perturb and --random choose. A refusal\n"
        "or a crash goes into DIR's journal, and the sweep goes on. Run the same command\n"
        "again to resume.",
    .example = "rkre sweep --runtime librknnrt.so --dtype fp16,int8 -m 1..8 -k 32,64 -n 32 -o out\n"
               "rkre sweep --runtime librknnrt.so -m 1..512 -k 32..4096:32 -n 32..512:32 "
               "--random 200 -o out\n"
               "rkre sweep --var rows=4..64:4 -o out -- ./matmul_test {rows} 64 64",
    .common = CLI_JSON | CLI_SOC | CLI_DICT | CLI_PROGRAM,
    .options = {options, cli_probing_options},
    .max_operands = CLI_MANY,
    .run = run,
};
