#include "report/reference.h"

#include <stdlib.h>

#include "core/json.h"
#include "core/util.h"
#include "core/word.h"
#include "dict/store.h"
#include "lint/lint.h"
#include "report/operators.h"
#include "synth/synth.h"

struct rkre_reference {
    rkre_doc doc;
    rkre_formulas *gemm;
    rkre_operator_chapters chapters;
    json_t *seen, *example;
    rkre_doc_hazard *hazards;
    const rkre_register **concerned; /* the registers of all hazards */
    uint64_t *words;
    size_t word_capacity;
};

static int gather_hazards(rkre_reference *reference, rkre_error *err)
{
    rkre_doc *doc = &reference->doc;
    size_t rule_count, register_count;
    const rkre_rule *rules = rkre_rules(&rule_count);
    const rkre_register *registers = rkre_dict_registers(doc->dict, &register_count);
    reference->hazards = calloc(rule_count, sizeof *reference->hazards);
    reference->concerned = calloc(rule_count * register_count + 1, sizeof *reference->concerned);
    if (!reference->hazards || !reference->concerned)
        return rkre_fail_memory(err);
    const rkre_register **next = reference->concerned;
    for (const rkre_rule *rule = rules; rule < rules + rule_count; rule++) {
        if (!rkre_rule_holds_on(rule, rkre_dict_soc(doc->dict)))
            continue;
        rkre_doc_hazard *hazard = &reference->hazards[doc->hazard_count++];
        *hazard = (rkre_doc_hazard){rule->name, rule->summary, rule->effect, rule->source, next, 0};
        for (size_t i = 0; i < register_count; i++)
            if (rkre_rule_concerns(rule, registers[i].name))
                next[hazard->register_count++] = &registers[i];
        next += hazard->register_count;
    }
    doc->hazards = reference->hazards;
    return 0;
}

static int add_word(rkre_reference *reference, uint64_t word, rkre_error *err)
{
    uint64_t *slot =
        RKRE_PUSH(reference->words, reference->doc.example_words, reference->word_capacity);
    if (!slot)
        return rkre_fail_memory(err);
    *slot = word;
    reference->doc.example = reference->words;
    return 0;
}

static int add_write(rkre_reference *reference, const json_t *write, rkre_error *err)
{
    const char *name = rkre_json_string(write, "register");
    const char *text = rkre_json_string(write, "value");
    int64_t value;
    if (!name || !text || !rkre_parse_int(text, &value) || value < 0 || value > UINT32_MAX)
        return rkre_fail(err, "it needs a \"register\" and a 32-bit \"value\"");
    const rkre_register *reg = rkre_dict_register(reference->doc.dict, name, err);
    if (!reg)
        return -1;
    return add_word(reference,
                    rkre_word(rkre_offset_target(reg->offset), reg->offset, (uint32_t)value), err);
}

/* For a SoC without formulas, example.json gives the body. */
static int read_example(rkre_reference *reference, rkre_error *err)
{
    const rkre_dict *dict = reference->doc.dict;
    rkre_dict_file file;
    int found = rkre_dict_file_load(rkre_dict_soc(dict), rkre_dict_folder(dict), "example.json",
                                    &file, err);
    if (found <= 0)
        return found;
    reference->example = file.json;
    const char *title = rkre_json_string(file.json, "title");
    reference->doc.example_title = title ? title : "";
    size_t index;
    json_t *write;
    json_array_foreach (json_object_get(file.json, "writes"), index, write)
        if (add_write(reference, write, err) < 0)
            return rkre_fail_in(err, "%s: write %zu", file.name, index);
    uint32_t enable = (uint32_t)rkre_json_integer(file.json, "enable_mask");
    const uint64_t trailer[RKRE_TRAILER_WORDS] = {
        0,
        rkre_word(RKRE_TARGET_PC, RKRE_OFFSET_AMOUNT, 0),
        rkre_word(RKRE_TARGET_MARKER, 0, 0),
        rkre_word(RKRE_TARGET_START, RKRE_OFFSET_START, enable),
    };
    for (size_t i = 0; i < RKRE_TRAILER_WORDS; i++)
        if (add_word(reference, trailer[i], err) < 0)
            return -1;
    return 0;
}

#define EXAMPLE_TITLE                                                                              \
    "fp16 GEMM with M = 4, K = 64 and N = 32, in one task, as rkre synth writes it from the "      \
    "formulas."

/* Formulas learned from a few shapes may not reach this one. The reference then has no example. */
static int synthesize_example(rkre_reference *reference, rkre_error *err)
{
    const rkre_soc *soc = rkre_dict_soc(reference->doc.dict);
    const rkre_request gemm = {&rkre_op_gemm,   soc, .m = 4, .k = 64, .n = 32, .in = RKRE_FP16,
                               .out = RKRE_FP32};
    rkre_synth synth = {0};
    int status = 0;
    if (rkre_synth_make(&synth, reference->doc.dict, &gemm, NULL) == 0) {
        reference->doc.example_title =
            synth.plan.request.ac_native ? "A native " EXAMPLE_TITLE : "A row-major " EXAMPLE_TITLE;
        size_t body = rkre_emitter_shape(synth.emitter, synth.plan.tiles)->body_words;
        for (size_t i = 0; status == 0 && i < body + RKRE_TRAILER_WORDS; i++)
            status = add_word(reference, synth.words[i], err);
    }
    rkre_synth_free(&synth);
    return status;
}

static int gather(rkre_reference *reference, rkre_error *err)
{
    const rkre_dict *dict = reference->doc.dict;
    if (!reference->seen) {
        rkre_dict_file file;
        int found = rkre_dict_file_load(rkre_dict_soc(dict), rkre_dict_folder(dict), "seen.json",
                                        &file, err);
        if (found < 0)
            return -1;
        reference->seen = found ? file.json : NULL;
    }
    if (rkre_formulas_load(dict, rkre_op_gemm.signature->name, &reference->gemm, err) < 0 ||
        rkre_operator_chapters_gather(&reference->chapters, dict, err) < 0 ||
        gather_hazards(reference, err) < 0)
        return -1;
    reference->doc.operators = reference->chapters.operators;
    reference->doc.operator_count = reference->chapters.count;
    reference->doc.seen = reference->seen;
    reference->doc.gemm = reference->gemm;
    return reference->gemm ? synthesize_example(reference, err) : read_example(reference, err);
}

rkre_reference *rkre_reference_open(const rkre_dict *dict, json_t *seen, rkre_error *err)
{
    rkre_reference *reference = calloc(1, sizeof *reference);
    if (!reference) {
        rkre_error_set(err, "out of memory");
        return NULL;
    }
    reference->doc.dict = dict;
    reference->seen = json_incref(seen);
    if (gather(reference, err) == 0)
        return reference;
    rkre_reference_free(reference);
    return NULL;
}

void rkre_reference_free(rkre_reference *reference)
{
    if (!reference)
        return;
    rkre_formulas_free(reference->gemm);
    rkre_operator_chapters_free(&reference->chapters);
    json_decref(reference->seen);
    json_decref(reference->example);
    free(reference->hazards);
    free(reference->concerned);
    free(reference->words);
    free(reference);
}

const rkre_doc *rkre_reference_doc(const rkre_reference *reference)
{
    return &reference->doc;
}
