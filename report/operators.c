#include "report/operators.h"

#include <stdlib.h>
#include <string.h>

#include "synth/synth.h"

#define SQUARE(...) .y = {.size = __VA_ARGS__}, .x = {.size = __VA_ARGS__}
#define FP16 .in = RKRE_FP16, .out = RKRE_FP16
#define INT8 .in = RKRE_INT8, .out = RKRE_INT8, .scale = 1

static const struct example {
    const char *chapter, *heading, *title;
    rkre_request request;
    const char *activation;
    size_t task;
} EXAMPLES[] = {
    {"conv", "Example convolution",
     "An fp16 convolution of 16 channels of 28 x 28 with 32 kernels of 3 x 3, padded by 1.",
     .request = {&rkre_op_conv, .k = 16, .n = 32, SQUARE(28, 3, 1, 1, 1, 1), FP16}},
    {"conv", "Example depthwise convolution",
     "64 int8 channels of 28 x 28, each with a kernel of 3 x 3 and a stride of 2.",
     .request = {&rkre_op_conv, .k = 64, .n = 64, .groups = 64, SQUARE(28, 3, 2, 1, 1, 0), INT8,
                 .shift = 8}},
    {"dpu", "Example sum", "Two fp16 tensors of 16 channels of 8 x 8 are added.",
     .request = {&rkre_op_add, .n = 16, SQUARE(8), FP16}},
    {"dpu", "Example product", "Two int8 tensors of that shape are multiplied, and divided by 128.",
     .request = {&rkre_op_mul, .n = 16, SQUARE(8), INT8, .shift = 7}},
    {"dpu",
     "Example activation",
     "The sigmoid of an fp16 tensor of that shape, after a task that loads the tables.",
     {&rkre_op_activation, .n = 16, SQUARE(8), FP16},
     "sigmoid",
     1},
    {"dpu",
     "Example fused output",
     "An int8 GEMM of 4 x 64 x 32 with a bias, a residual and SiLU, after a task that loads the "
     "tables.",
     {&rkre_op_gemm, .m = 4, .k = 64, .n = 32, INT8, .shift = 10,
      .fused = {.bias = true, .residual = true}},
     "silu",
     1},
    {"pool", "Example max pooling",
     "16 int8 channels of 28 x 28, with a window of 3 x 3, a stride of 2 and padding of 1.",
     .request = {&rkre_op_maxpool, .n = 16, SQUARE(28, 3, 2, 1, 1, 1), INT8}},
    {"pool", "Example average pooling", "The average of each of 16 fp16 channels of 7 x 7.",
     .request = {&rkre_op_avgpool, .n = 16, SQUARE(7, 7, 1, 1), FP16}},
};

/* Formulas that do not reach the example leave it out. */
static int synthesize(const struct example *wanted, const rkre_dict *dict,
                      rkre_doc_example *example, rkre_error *err)
{
    rkre_request request = wanted->request;
    rkre_synth synth = {0};
    int result = 0;
    request.soc = rkre_dict_soc(dict);
    if (wanted->activation)
        request.fused.activation.function = rkre_function_by_name(wanted->activation, NULL);
    if (rkre_synth_make(&synth, dict, &request, NULL) == 0) {
        const rkre_tile *tile = synth.plan.tiles;
        const uint64_t *words = synth.words;
        for (; tile < synth.plan.tiles + wanted->task; tile++)
            words += rkre_emitter_shape(synth.emitter, tile)->stride;
        size_t count = rkre_emitter_shape(synth.emitter, tile)->body_words + RKRE_TRAILER_WORDS;
        *example =
            (rkre_doc_example){wanted->heading, wanted->title, calloc(count, sizeof *words), count};
        if (example->words)
            memcpy(example->words, words, count * sizeof *words);
        else
            result = rkre_fail_memory(err);
    }
    rkre_synth_free(&synth);
    return result;
}

int rkre_operator_chapters_gather(rkre_operator_chapters *chapters, const rkre_dict *dict,
                                  rkre_error *err)
{
    static const char *const names[RKRE_COUNT(chapters->operators)] = {"conv", "dpu", "pool"};
    for (size_t i = 0; i < RKRE_COUNT(names); i++) {
        rkre_doc_operator *op = &chapters->operators[chapters->count];
        int found = rkre_formulas_load(dict, op->name = names[i], &op->formulas, err);
        if (found < 0)
            return -1;
        chapters->count += found;
        rkre_doc_example *next = op->examples;
        for (size_t k = 0; found && k < RKRE_COUNT(EXAMPLES); k++)
            if (strcmp(EXAMPLES[k].chapter, op->name) == 0 &&
                synthesize(&EXAMPLES[k], dict, next++, err) < 0)
                return -1;
    }
    return 0;
}

void rkre_operator_chapters_free(rkre_operator_chapters *chapters)
{
    for (rkre_doc_operator *op = chapters->operators; op < chapters->operators + chapters->count;
         op++) {
        rkre_formulas_free(op->formulas);
        for (size_t i = 0; i < RKRE_COUNT(op->examples); i++)
            free(op->examples[i].words);
    }
}
