#include "cli/synth_report.h"

#include <inttypes.h>

#include "core/output.h"
#include "synth/print.h"

enum {
    MAX_INT4_PRODUCT = 64
};

/* The rules and the built-in formulas were compared with the vendor; other formulas were not. */
static bool is_vendors(const rkre_synth *synth)
{
    return synth->plan.reasons == 0 && !rkre_dict_folder(synth->dict);
}

static rkre_oracle oracle_of(const cli_synth_report *report)
{
    if (report->check && !report->check->passed)
        return RKRE_ORACLE_NONE;
    if (is_vendors(report->synth))
        return RKRE_ORACLE_VENDOR;
    return report->check ? report->check_oracle : RKRE_ORACLE_NONE;
}

bool cli_synth_warning(const cli_synth_report *report, rkre_text *text)
{
    const rkre_request *request = &report->synth->plan.request;
    uint64_t saturated = report->check ? report->check->comparison.saturated : 0;
    uint64_t not_finite = report->check ? report->check->comparison.not_finite : 0;
    if (not_finite)
        rkre_text_printf(text,
                         "%" PRIu64 " of the results are NaN or beyond %s, as the CPU's are, so "
                         "the check says little of them",
                         not_finite, rkre_dtype_name(request->out));
    else if (saturated)
        rkre_text_printf(text, "%" PRIu64 " of the sums saturate %s", saturated,
                         rkre_dtype_name(rkre_sum_type(request->in)));
    else if (report->clamped)
        rkre_text_printf(text,
                         "%" PRIu64 " inputs of %s lie outside its range, and are clamped to it",
                         report->clamped, request->fused.activation.function->name);
    else if (request->in == RKRE_INT4 && request->k > INT16_MAX / MAX_INT4_PRODUCT)
        rkre_text_printf(text, "int4 sums can saturate int16 once K is over %d, and K is %u",
                         INT16_MAX / MAX_INT4_PRODUCT, request->k);
    else
        return false;
    return true;
}

static void describe_check(const cli_synth_report *report, rkre_text *text)
{
    const rkre_check *check = report->check;
    rkre_dense_shape shape = rkre_operand_shape(&report->synth->plan.request, RKRE_OPERAND_C);
    char position[64];
    rkre_shape_position(&shape, check->comparison.index, position, sizeof position);
    const rkre_comparison *found = &check->comparison;
    if (check->lint_errors)
        rkre_text_printf(text, "lint found %ld error%s, so it was not run", check->lint_errors,
                         rkre_plural(check->lint_errors));
    else if (check->job.end != RKRE_JOB_DONE)
        rkre_text_printf(text, "the job did not finish: %s", check->job.reason);
    else if (found->wrong)
        rkre_text_printf(text,
                         "%" PRIu64 " of %" PRIu64 " elements differ from the CPU's; C%s is "
                         "%.10g, not %.10g",
                         found->wrong, found->elements, position, found->got, found->expected);
    else if (check->wrote_outside)
        rkre_text_puts(text, "the job wrote outside its buffers");
    else if (found->worst > 0 &&
             report->synth->plan.reasons & (RKRE_PLAN_OPERATOR | RKRE_PLAN_FUSED))
        rkre_text_printf(text, "all %" PRIu64 " elements are within %.2g of the CPU's",
                         found->elements, found->worst);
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
    rkre_text_printf(text, "program: our own (oracle: %s%s), because\n",
                     rkre_oracle_name(oracle_of(report)), report->check ? "" : " until --check");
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
    rkre_text_printf(text, ": %zu task%s", plan->tile_count, rkre_plural(plan->tile_count));
    if (plan->cores > 1)
        rkre_text_printf(text, " on %u cores", plan->cores);
    if (plan->slices > 1)
        rkre_text_printf(text, " in %u slices of K", plan->slices);
    rkre_text_puts(text, "\n");
    describe_program(report, text);
    if (plan->request.least_traffic) {
        rkre_text_puts(text, "traffic: ");
        rkre_text_size(text, report->synth->traffic.chosen);
        rkre_text_puts(text, ", where the vendor's plan moves ");
        rkre_text_size(text, report->synth->traffic.vendors);
        rkre_text_puts(text, "\n");
    }
    if (!report->check)
        return;
    rkre_text_printf(text, "check: %s; ", report->check->passed ? "passed" : "FAILED");
    describe_check(report, text);
    rkre_text_printf(text, " (oracle: %s)\n", rkre_oracle_name(report->check_oracle));
}

static void add_check_json(const cli_synth_report *report, rkre_text *text)
{
    const rkre_check *check = report->check;
    rkre_text message = {0};
    describe_check(report, &message);
    rkre_put(text, "check",
             RKRE_OBJECT("passed", check->passed, "oracle", rkre_oracle_name(report->check_oracle),
                         "lint_errors", check->lint_errors, "elements", check->comparison.elements,
                         "wrong", check->comparison.wrong, "largest_difference",
                         check->comparison.worst, "message", &message));
    rkre_text_free(&message);
}

static void add_reasons_json(const cli_synth_report *report, rkre_text *text)
{
    rkre_begin_array(text, "reasons");
    rkre_put_item(text, RKRE_IF(rkre_dict_folder(report->synth->dict), "dict"));
    for (uint32_t reason = 1; reason < RKRE_PLAN_REASONS_END; reason <<= 1)
        if (report->synth->plan.reasons & reason)
            rkre_put_item(text, rkre_plan_reason_name(reason));
    rkre_end_array(text);
    rkre_text warning = {0};
    rkre_begin_array(text, "warnings");
    if (cli_synth_warning(report, &warning))
        rkre_put_item(text, &warning);
    rkre_end_array(text);
    rkre_text_free(&warning);
}

static void add_stages_json(const rkre_fused *fused, rkre_text *text)
{
    const rkre_activation *activation = &fused->activation;
    double low, high;
    if (!rkre_fuses(fused))
        return;
    rkre_put(text, "bias", fused->bias, "scales", (bool)fused->scales, "residual", fused->residual,
             "activation", RKRE_IF(activation->function, activation->function->name));
    if (activation->function && rkre_activation_range(activation, &low, &high))
        rkre_put(text, "range_low", low, "range_high", high);
}

void cli_synth_report_json(const cli_synth_report *report, rkre_text *text)
{
    const rkre_plan *plan = &report->synth->plan;
    const rkre_request *request = &plan->request;
    rkre_facts summary = request->op->words->summary(plan);
    rkre_begin_object(text, NULL);
    rkre_put(text, "kind", "result", "op", request->op->name, "soc", request->soc->name, "dtype",
             rkre_dtype_name(request->in), "out_dtype", rkre_dtype_name(request->out));
    for (size_t i = 0; summary.items[i].name; i++)
        rkre_put(text, summary.items[i].name, summary.items[i].value);
    rkre_put(text, "tasks", plan->tile_count, "cores", plan->cores, "oracle",
             rkre_oracle_name(oracle_of(report)));
    if (request->least_traffic)
        rkre_put(text, "bytes_moved", report->synth->traffic.chosen, "vendor_bytes_moved",
                 report->synth->traffic.vendors);
    add_stages_json(&request->fused, text);
    add_reasons_json(report, text);
    if (report->check)
        add_check_json(report, text);
    rkre_end_line(text);
}
