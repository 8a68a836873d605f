/* librkre: captures, models and other projects' dumps, as the rkre command reads them.
 *
 *     rkre_error err;
 *     rkre_input *input = rkre_input_open("run.jsonl", NULL, &err);
 *     rkre_walk *walk = input ? rkre_walk_create(input, &err) : NULL;
 *     rkre_snapshot *task;
 *     int64_t banks;
 *     while (walk && rkre_walk_next(walk, &task, &err) > 0) {
 *         rkre_snapshot_field(task, "CNA_CBUF_CON0.DATA_BANK", &banks, &err);
 *         rkre_snapshot_free(task);
 *     }
 *     rkre_walk_free(walk);
 *     rkre_input_free(input);
 *
 * A call that fails returns NULL or -1 and fills `err`, which may be NULL. Handles may be freed in
 * any order, and freeing NULL does nothing. Threads may share every handle but a walk. The options
 * of each call are those of the command of the same name; one that it does not list is an error. */
#ifndef RKRE_FILES_H
#define RKRE_FILES_H

#include <rkre/option.h>
#include <rkre/rkre.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct rkre_input rkre_input;       /* an open file, with the dictionary of its SoC */
typedef struct rkre_walk rkre_walk;         /* a place among its tasks */
typedef struct rkre_snapshot rkre_snapshot; /* a task, with the registers that it runs with */
typedef struct rkre_records rkre_records;   /* the lines that a command prints with --json */
typedef struct rkre_array rkre_array;       /* a dense, row-major array */

/* Files. */

/* Options: soc, dict, model, cores. Of a .rknn, every call takes the program for `cores`: 1 by
 * default, and 0 for every task in the file. The file may be moved or removed afterwards. */
RKRE_API rkre_input *rkre_input_open(const char *path, const rkre_option *options, rkre_error *err);
RKRE_API void rkre_input_free(rkre_input *input);
/* "rk3588". */
RKRE_API const char *rkre_input_soc(const rkre_input *input);
/* The SoC's fields, by `index` from 0, as "CNA_CBUF_CON0.DATA_BANK"; NULL after the last. */
RKRE_API const char *rkre_input_field_name(const rkre_input *input, size_t index);
/* One record, as from `rkre dump --summary`. */
RKRE_API rkre_records *rkre_input_summary(rkre_input *input, rkre_error *err);
/* A record for each node of the network, as from `rkre layers`. */
RKRE_API rkre_records *rkre_input_layers(rkre_input *input, rkre_error *err);

/* Tasks: those that run, in order. A walk reads the file as it goes. */

RKRE_API rkre_walk *rkre_walk_create(rkre_input *input, rkre_error *err);
RKRE_API void rkre_walk_free(rkre_walk *walk);
/* 1 and the next task, which is the caller's to free; 0 at the end; -1 on a damaged file. */
RKRE_API int rkre_walk_next(rkre_walk *walk, rkre_snapshot **task, rkre_error *err);
/* At the end: where and why the capture stops short, or NULL when it is whole. */
RKRE_API const char *rkre_walk_cut(const rkre_walk *walk);

RKRE_API void rkre_snapshot_free(rkre_snapshot *task);
RKRE_API uint32_t rkre_snapshot_submit(const rkre_snapshot *task);
/* Its place in the submit's task buffer, as `rkre dump` shows it. */
RKRE_API uint32_t rkre_snapshot_index(const rkre_snapshot *task);
RKRE_API uint32_t rkre_snapshot_core(const rkre_snapshot *task);
/* The index of its layer, or -1. */
RKRE_API int64_t rkre_snapshot_layer(const rkre_snapshot *task);
/* Its regcmds, the trailer included. */
RKRE_API const uint64_t *rkre_snapshot_words(const rkre_snapshot *task, size_t *count);
/* Writes "int8 GEMM 4x32x32, row-major" or the like, and returns its length, as snprintf does. */
RKRE_API int rkre_snapshot_summary(const rkre_snapshot *task, char *text, size_t size);
/* The number that a field holds when the task runs, whichever task wrote it. `name` is anything
 * that `rkre reg` takes for one field. */
RKRE_API int rkre_snapshot_field(const rkre_snapshot *task, const char *name, int64_t *stored,
                                 rkre_error *err);
/* What that number stands for: the size, where the field holds it minus one, for example. */
RKRE_API int rkre_snapshot_quantity(const rkre_snapshot *task, const char *name, int64_t *quantity,
                                    rkre_error *err);

/* The dictionary. `subject` is a register, a field, an offset or a word, or NULL for all registers.
 * Options: soc, dict, and set, which is the register's value or FIELD=NUMBER. */
RKRE_API rkre_records *rkre_look_up(const char *subject, const rkre_option *options,
                                    rkre_error *err);

/* Checks. Findings and differences are results; NULL is a failure to tell. */

/* A record for each finding. Options: driver, ignore, baseline, strict, layer. */
RKRE_API rkre_records *rkre_input_lint(rkre_input *input, const rkre_option *options,
                                       rkre_error *err);
/* A record for each difference. Options: only, ignore, allow, allow-file, layer. */
RKRE_API rkre_records *rkre_input_diff(rkre_input *a, rkre_input *b, const rkre_option *options,
                                       rkre_error *err);
/* A record for each submit. Options: device, driver, driver-version, submit, task, skip-submit,
 * skip-task, layer, set, timeout, strict-model, force; for a model also cores, input, nhwc, seed,
 * tensors. Lint's errors keep a job from a board, as a failure. */
RKRE_API rkre_records *rkre_input_replay(rkre_input *input, const rkre_option *options,
                                         rkre_error *err);

RKRE_API void rkre_records_free(rkre_records *records);
RKRE_API size_t rkre_records_count(const rkre_records *records);
/* 1 where the command would exit with 0: clean, equal or the same. */
RKRE_API int rkre_records_passed(const rkre_records *records);
/* What could not be checked, a line each; "" when everything could. */
RKRE_API const char *rkre_records_notes(const rkre_records *records);
/* One JSON object, or NULL after the last. */
RKRE_API const char *rkre_records_json(const rkre_records *records, size_t index);
/* A member of that object; NULL, or `otherwise`, when it has none of that type. The string lasts as
 * long as the records. */
RKRE_API const char *rkre_records_string(rkre_records *records, size_t index, const char *key);
RKRE_API int64_t rkre_records_integer(rkre_records *records, size_t index, const char *key,
                                      int64_t otherwise);

/* Tensors. */

/* An operand as `rkre extract` writes it: "input", "weights", "output", "bs", "bn" or "ew". Both
 * return 1 and the array; 0, with a message, when there is no such operand; or -1. Options: submit,
 * task. */
RKRE_API int rkre_input_tensor(rkre_input *input, const char *operand, const rkre_option *options,
                               rkre_array **array, rkre_error *err);
RKRE_API int rkre_snapshot_tensor(const rkre_snapshot *task, const char *operand,
                                  rkre_array **array, rkre_error *err);
/* Replays a network, and gives one layer's first output, dequantized and NCHW, as `rkre layers
 * --tensors` does, whatever the capture recorded. Options: layer, which must choose one; device,
 * force, input, nhwc, seed. */
RKRE_API rkre_array *rkre_input_layer_output(rkre_input *input, const rkre_option *options,
                                             rkre_error *err);

RKRE_API void rkre_array_free(rkre_array *array);
/* By NumPy's name: "int8", "int16", "int32", "float16" or "float32". */
RKRE_API const char *rkre_array_type(const rkre_array *array);
RKRE_API const uint64_t *rkre_array_shape(const rkre_array *array, size_t *rank);
RKRE_API const void *rkre_array_items(const rkre_array *array, size_t *bytes);

#ifdef __cplusplus
}
#endif

#endif
