#include "cli/synth_report.h"

#include <inttypes.h>

#include "synth/gemm/print.h"

enum {
    MAX_INT4_PRODUCT = 64
};

/* The rules and the built-in formulas were compared with the vendor; other formulas were not. */
static bool is_vendors(const rkre_synth *synth)
{
    return synth->plan.reasons == 0 && !rkre_dict_folder(synth->dict);
}

static const char *oracle_of(const cli_synth_report *report)
{
    if (report->check && !report->check->passed)
        return "none";
    if (is_vendors(report->synth))
        return "vendor";
    return report->check ? report->check_oracle : "none";
}

bool cli_synth_warning(const cli_synth_report *report, rkre_text *text)
{
    const rkre_gemm *gemm = &report->synth->plan.layout.gemm;
    uint64_t saturated = report->check ? report->check->comparison.saturated : 0;
    if (saturated)
        rkre_text_printf(text, "%" PRIu64 " of the sums saturate %s", saturated,
                         rkre_dtype_name(rkre_gemm_sum_type(gemm->in)));
    else if (gemm->in == RKRE_INT4 && gemm->k > INT16_MAX / MAX_INT4_PRODUCT)
        rkre_text_printf(text, "int4 sums can saturate int16 once K is over %d, and K is %u",
                         INT16_MAX / MAX_INT4_PRODUCT, gemm->k);
    else
        return false;
    return true;
}

static void describe_check(const rkre_check *check, rkre_text *text)
{
    const rkre_comparison *found = &check->comparison;
    if (check->lint_errors)
        rkre_text_printf(text, "lint found %ld error%s, so it was not run", check->lint_errors,
                         check->lint_errors > 1 ? "s" : "");
    else if (check->job.end != RKRE_JOB_DONE)
        rkre_text_printf(text, "the job did not finish: %s", check->job.reason);
    else if (found->wrong)
        rkre_text_printf(text,
                         "%" PRIu64 " of %" PRIu64 " elements differ from the CPU's; C[%u, %u] is "
                         "%.10g, not %.10g",
                         found->wrong, found->elements, found->row, found->column, found->got,
                         found->expected);
    else if (check->wrote_outside)
        rkre_text_puts(text, "the job wrote outside its buffers");
    else
        rkre_text_printf(text, "all %" PRIu64 " elements match the CPU's", found->elements);
}

static void describe_program(const cli_synth_report *report, rkre_text *text)
{
    const rkre_synth *synth = report->synth;
    if (is_vendors(synth)) {
        rkre_text_puts(text, "program: as librknnrt 1.6.0 would emit it (oracle: vendor)\n");
        return;
    }
    rkre_text_printf(text, "program: our own (oracle: %s%s), because\n", oracle_of(report),
                     report->check ? "" : " until --check");
    if (rkre_dict_folder(synth->dict))
        rkre_text_puts(text, "  its formulas come from --dict\n");
    for (uint32_t reason = 1; reason < RKRE_PLAN_REASONS_END; reason <<= 1)
        if (synth->plan.reasons & reason)
            rkre_text_printf(text, "  %s\n", rkre_plan_reason_text(reason));
}

void cli_synth_report_text(const cli_synth_report *report, rkre_text *text)
{
    const rkre_plan *plan = &report->synth->plan;
    rkre_synth_title(report->synth, text);
    rkre_text_printf(text, ": %zu task%s", plan->tile_count, plan->tile_count > 1 ? "s" : "");
    if (plan->cores > 1)
        rkre_text_printf(text, " on %u cores", plan->cores);
    if (plan->layout.slices > 1)
        rkre_text_printf(text, " in %u slices of K", plan->layout.slices);
    rkre_text_puts(text, "\n");
    describe_program(report, text);
    if (!report->check)
        return;
    rkre_text_printf(text, "check: %s; ", report->check->passed ? "passed" : "FAILED");
    describe_check(report->check, text);
    rkre_text_printf(text, " (oracle: %s)\n", report->check_oracle);
}

static void add_check_json(const cli_synth_report *report, rkre_text *text)
{
    const rkre_check *check = report->check;
    rkre_text message = {0};
    describe_check(check, &message);
    rkre_text_printf(text,
                     ",\"check\":{\"passed\":%s,\"oracle\":\"%s\",\"lint_errors\":%ld,"
                     "\"elements\":%" PRIu64 ",\"wrong\":%" PRIu64 ",\"message\":",
                     check->passed ? "true" : "false", report->check_oracle, check->lint_errors,
                     check->comparison.elements, check->comparison.wrong);
    rkre_text_json(text, rkre_text_string(&message));
    rkre_text_puts(text, "}");
    rkre_text_free(&message);
}

static void add_reasons_json(const rkre_synth *synth, rkre_text *text)
{
    bool has_dict = rkre_dict_folder(synth->dict) != NULL;
    const char *separator = has_dict ? "," : "";
    rkre_text_printf(text, ",\"reasons\":[%s", has_dict ? "\"dict\"" : "");
    for (uint32_t reason = 1; reason < RKRE_PLAN_REASONS_END; reason <<= 1) {
        if (!(synth->plan.reasons & reason))
            continue;
        rkre_text_printf(text, "%s\"%s\"", separator, rkre_plan_reason_name(reason));
        separator = ",";
    }
    rkre_text_puts(text, "]");
}

void cli_synth_report_json(const cli_synth_report *report, rkre_text *text)
{
    const rkre_plan *plan = &report->synth->plan;
    const rkre_layout *layout = &plan->layout;
    const rkre_gemm *gemm = &layout->gemm;
    rkre_text_printf(text,
                     "{\"kind\":\"result\",\"soc\":\"%s\",\"dtype\":\"%s\",\"out_dtype\":\"%s\","
                     "\"m\":%u,\"k\":%u,\"n\":%u,\"ac_native\":%d,\"b_native\":%d,\"tasks\":%zu,"
                     "\"cores\":%u,\"slices\":%u,\"slice_k\":%u,\"padded_n\":%u,\"oracle\":\"%s\"",
                     gemm->soc->name, rkre_dtype_name(gemm->in), rkre_dtype_name(gemm->out),
                     gemm->m, gemm->k, gemm->n, gemm->ac_native, gemm->b_native, plan->tile_count,
                     plan->cores, layout->slices, layout->k, layout->n, oracle_of(report));
    add_reasons_json(report->synth, text);
    rkre_text warning = {0};
    rkre_text_puts(text, ",\"warnings\":[");
    if (cli_synth_warning(report, &warning))
        rkre_text_json(text, rkre_text_string(&warning));
    rkre_text_puts(text, "]");
    rkre_text_free(&warning);
    if (report->check)
        add_check_json(report, text);
    rkre_text_puts(text, "}\n");
}
