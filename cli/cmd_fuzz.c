#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/cli.h"
#include "core/util.h"
#include "fuzz/fields.h"

enum {
    DEFAULT_TIMEOUT_MS = 300,
    PROGRESS_NS = 200 * 1000 * 1000,
};

typedef struct fuzz_run {
    const cli_args *args;
    bool json, every_trial, progress;
    uint64_t counts[RKRE_EFFECT_COUNT], shown_at;
    rkre_text text;
} fuzz_run;

/* A stop by the user must not be blamed on the trial in flight, so that trial may finish. */
static volatile sig_atomic_t stop_asked;

static void ask_to_stop(int signal_number)
{
    (void)signal_number;
    stop_asked = 1;
}

static void add_observed(const rkre_observed *seen, rkre_text *text)
{
    rkre_text_printf(text, "%s%s", rkre_effect_name(seen->effect), seen->detail[0] ? " (" : "");
    rkre_text_safe(text, seen->detail);
    rkre_text_puts(text, seen->detail[0] ? ")" : "");
}

static void add_trial(const rkre_fuzzer *fuzzer, const rkre_trial_result *result, rkre_text *text)
{
    rkre_text_printf(text, "trial %u: ", result->index);
    rkre_fuzzer_trial_text(fuzzer, result->index, text);
    rkre_text_puts(text, ": ");
    add_observed(&result->seen, text);
    if (result->disagrees) {
        rkre_text_puts(text, "; the model disagrees: ");
        add_observed(&result->model, text);
    }
    rkre_text_puts(text, result->spoiled ? "; the known-good job then failed" : "");
    rkre_text_puts(text, result->lint[0] ? "; lint: " : "");
    rkre_text_safe(text, result->lint);
    rkre_text_puts(text, "\n");
}

static int report(void *context, const rkre_fuzzer *fuzzer, const rkre_trial_result *result,
                  rkre_error *err)
{
    fuzz_run *run = context;
    const rkre_fuzz_status *status = rkre_fuzzer_status(fuzzer);
    run->counts[result->seen.effect]++;
    if (run->json) {
        rkre_fuzzer_result_json(fuzzer, result, &run->text);
    } else if (run->every_trial || result->disagrees || result->spoiled ||
               result->seen.effect == RKRE_EFFECT_CRASH) {
        add_trial(fuzzer, result, &run->text);
    }
    if (run->progress && run->text.length)
        fputs("\r\033[K", stderr);
    if (run->text.length && cli_print(&run->text, err) < 0)
        return -1;
    if (run->progress && rkre_now_ns() - run->shown_at > PROGRESS_NS) {
        fprintf(stderr, "\r%zu of %zu trials\033[K", status->finished, status->planned);
        run->shown_at = rkre_now_ns();
    }
    return stop_asked;
}

static int recover(void *context, rkre_error *err)
{
    const fuzz_run *run = context;
    char *command[] = {"sh", "-c", (char *)cli_value(run->args, "recover"), NULL};
    pid_t child;
    int status = 0;
    cli_note("the known-good job fails; running: %s", command[2]);
    if (posix_spawnp(&child, command[0], NULL, NULL, command, environ) != 0 ||
        waitpid(child, &status, 0) < 0 || status != 0)
        return rkre_fail(err, "--recover: the command failed: %s", command[2]);
    return 0;
}

static int read_options(const cli_args *args, rkre_fuzz_options *options, rkre_error *err)
{
    int64_t random = 0, seed = 1, timeout = DEFAULT_TIMEOUT_MS, budget = 0;
    options->submit = options->task = -1;
    if (cli_int(args, "submit", 0, UINT32_MAX, &options->submit, err) < 0 ||
        cli_int(args, "task", 0, UINT32_MAX, &options->task, err) < 0 ||
        cli_int(args, "random", 1, RKRE_MAX_TRIALS, &random, err) < 0 ||
        cli_int(args, "seed", 0, INT64_MAX, &seed, err) < 0 ||
        cli_int(args, "timeout", 1, 60000, &timeout, err) < 0 ||
        cli_int(args, "budget", 1, INT32_MAX, &budget, err) < 0 ||
        cli_shard(args, &options->shard, &options->shards, err) < 0)
        return -1;
    options->random = (uint32_t)random;
    options->seed = (uint64_t)seed;
    options->timeout_ms = (uint32_t)timeout;
    options->budget_ns = (uint64_t)budget * 1000000000;
    options->blind = cli_flag(args, "blind");
    options->unknown = cli_flag(args, "unknown");
    options->pairs = cli_flag(args, "pairs");
    options->lint = cli_flag(args, "lint");
    options->journal = cli_value(args, "journal");
    options->deny_list = cli_value(args, "deny");
    options->device.path = cli_value(args, "device");
    options->device.dict_folder = cli_value(args, "dict");
    options->report = report;
    options->recover = cli_flag(args, "recover") ? recover : NULL;
    return 0;
}

static void add_summary(fuzz_run *run, const rkre_fuzzer *fuzzer)
{
    const rkre_fuzz_status *status = rkre_fuzzer_status(fuzzer);
    rkre_text *text = &run->text;
    rkre_conclusion conclusion;
    for (size_t at = 0; rkre_fuzzer_conclusion(fuzzer, &at, &conclusion);) {
        rkre_target_text(&conclusion.target, text);
        rkre_text_puts(text, ": ");
        rkre_conclusion_text(fuzzer, &conclusion, text);
        rkre_text_puts(text, "\n");
    }
    rkre_text_printf(text, "%zu of %zu trials on %s, oracle %s; %s%s\n", status->finished,
                     status->planned, status->device, rkre_oracle_name(status->oracle),
                     status->subject, status->random_inputs ? ", with random inputs" : "");
    const char *separator = "";
    for (rkre_effect effect = RKRE_EFFECT_NONE; effect < RKRE_EFFECT_COUNT; effect++) {
        if (!run->counts[effect])
            continue;
        rkre_text_printf(text, "%s%s %llu", separator, rkre_effect_name(effect),
                         (unsigned long long)run->counts[effect]);
        separator = ", ";
    }
    if (status->resumed)
        rkre_text_printf(text, "; %zu from the journal", status->resumed);
    if (status->disagreements)
        rkre_text_printf(text, "; the model disagrees on %zu", status->disagreements);
    rkre_text_puts(text, "\n");
}

static int finish(fuzz_run *run, const rkre_fuzzer *fuzzer, rkre_error *err)
{
    const char *folder = cli_value(run->args, "merge");
    long merged = folder ? rkre_fuzzer_merge(fuzzer, folder, err) : 0;
    if (merged < 0)
        return -1;
    if (!run->json)
        add_summary(run, fuzzer);
    if (cli_print(&run->text, err) < 0)
        return -1;
    if (folder)
        cli_note("%s: %ld new entries of evidence, oracle %s", folder, merged,
                 rkre_oracle_name(rkre_fuzzer_status(fuzzer)->oracle));
    return rkre_fuzzer_status(fuzzer)->disagreements ? CLI_FINDINGS : CLI_OK;
}

static int run(const cli_args *args, rkre_error *err)
{
    fuzz_run state = {.args = args,
                      .json = cli_flag(args, "json"),
                      .progress = isatty(STDERR_FILENO),
                      .every_trial = cli_flag(args, "trials") || cli_flag(args, "pairs")};
    rkre_fuzz_options options = {.context = &state};
    cli_input input;
    if (read_options(args, &options, err) < 0 ||
        cli_input_open(args, args->operands[0], &input, err) < 0)
        return -1;
    const char **names = calloc(args->given_count + 1, sizeof *names);
    while (names && (names[options.name_count] = cli_nth(args, "field", options.name_count)))
        options.name_count++;
    options.names = names;
    options.device.soc = rkre_dict_soc(input.dict);

    struct sigaction action = {.sa_handler = ask_to_stop, .sa_flags = SA_RESTART | SA_RESETHAND};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    rkre_fuzzer *fuzzer =
        names ? rkre_fuzzer_create(input.reader, input.dict, &options, err) : NULL;
    int status = !names ? rkre_fail_memory(err) : fuzzer ? rkre_fuzzer_run(fuzzer, err) : -1;
    if (state.progress)
        fputs("\r\033[K", stderr);
    if (status == 0)
        status = finish(&state, fuzzer, err);
    rkre_fuzzer_free(fuzzer);
    rkre_text_free(&state.text);
    free(names);
    cli_input_close(&input);
    return status;
}

static const cli_option options[] = {
    {"device", 0, "PATH", "a board's node, or auto; by default the virtual NPU"},
    {"submit", 0, "N", "the submit to take the task from; by default the first"},
    {"task", 0, "N", "the task to perturb; by default the first"},
    {"field", 'f', "NAME", "only this field, register or 0xOFFSET[HIGH:LOW]; may be repeated"},
    {"unknown", 0, NULL, "only the bits that no field covers"},
    {"blind", 0, NULL, "hide the names of fields, and flip each bit"},
    {"pairs", 0, NULL, "change two at a time"},
    {"random", 0, "COUNT", "try this many random values instead of the boundary values"},
    {"seed", 0, "N", "for --random; 1 by default"},
    {"shard", 0, "I/N", "run only the Ith of every N trials"},
    {"journal", 0, "FILE", "record each trial there, and resume from it"},
    {"deny", 0, "FILE", "changes not to try; those that take the device down are added"},
    {"recover", 0, "COMMAND", "for the shell, when the known-good job keeps failing"},
    {"timeout", 0, "MS", "for each job; 300 by default"},
    {"budget", 0, "SECONDS", "stop after this long"},
    {"lint", 0, NULL, "also tell which of lint's errors each trial has"},
    {"trials", 0, NULL, "print every trial"},
    {"merge", 0, "DIR", "add the results as evidence to the dictionary in DIR"},
    {0},
};

const cli_command cmd_fuzz = {
    .name = "fuzz",
    .summary = "perturb a task's fields, and classify the effects",
    .usage = "[OPTION]... FILE",
    .description =
        "Replays one task of a working capture with a field changed, and compares the result\n"
        "with that of the unchanged task, which also runs again after each trial. On a board\n"
        "each trial runs on the model too, and the status is 1 if the two disagree.",
    .example = "rkre fuzz gemm.jsonl --field CNA_PAD_CON0\n"
               "rkre fuzz gemm.jsonl --unknown --device auto --journal fuzz.journal --merge mydict",
    .common = CLI_JSON | CLI_SOC | CLI_DICT,
    .options = {options},
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
};
