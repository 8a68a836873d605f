/* A compiled .rknn model: its graph, constants, tasks and relocations. Containers 1 to 6 and 4100
 * all look the same from here. docs/rknn.md describes them.
 *
 *     rkre_rknn *model = rkre_rknn_open("yolov5n.rknn", err);
 *     rkre_rknn_relocate(model, tensor_addresses, regcmd_address, words);
 *     for (rkre_rknn_job job = {0}; rkre_rknn_next_job(model, cores, false, &job);)
 *         ...run job.ranges[core] on each of job.cores, or else job.first_layer on the CPU...
 *     rkre_rknn_free(model);
 */
#ifndef RKRE_FORMATS_RKNN_H
#define RKRE_FORMATS_RKNN_H

#include "core/graph.h"
#include "core/reader.h"

/* What the file holds of a tensor. */
typedef struct rkre_rknn_tensor {
    const uint8_t *bytes; /* of a constant, within the file; otherwise NULL */
    size_t size;
    bool in_regcmd;  /* it stands for the words themselves, as a LUT does */
    uint32_t offset; /* of an internal tensor, in the working buffer */
} rkre_rknn_tensor;

typedef struct rkre_rknn_layer {
    /* [cores - 1][core]: its part of `tasks` in the program for that many cores. */
    rkre_slot tasks[RKRE_MAX_CORES][RKRE_MAX_CORES];
    bool loads_lut;
    bool joins; /* it may share a job of several cores with a neighbour that also may */
} rkre_rknn_layer;

/* What the runtime does to an input: (value - mean) / deviation, by channel. */
typedef struct rkre_rknn_input {
    float means[4], deviations[4];
    uint32_t order[4];
} rkre_rknn_input;

/* The value of `words[word]` becomes the tensor's address plus `addend`. */
typedef struct rkre_rknn_relocation {
    uint32_t word, tensor, addend;
} rkre_rknn_relocation;

typedef struct rkre_rknn {
    const uint8_t *bytes; /* the whole file */
    size_t size;
    uint64_t version;
    char toolkit[32];
    const rkre_soc *soc; /* by the NPU's family, which is surer than the platform; or NULL */
    char chip[32];       /* the platform, or else the family, as the file has it */
    size_t shape_count;  /* a dynamic model has a graph for each shape; this is one of them */
    size_t graph_table;  /* where in `bytes` its table lies, for formats/flatbuffer.h */

    rkre_graph *graph;
    rkre_rknn_tensor *tensors; /* beside the graph's */
    rkre_rknn_layer *layers;   /* beside the graph's */
    rkre_rknn_input *inputs;   /* beside the graph's */
    uint64_t working_bytes;
    unsigned most_cores; /* it has a program for each count up to this */

    /* Every task has its trailer, and its links count from the first word. Containers 1 to 4 store
     * neither trailers nor the tasks that load a LUT, and get them as from the runtime. */
    uint64_t *words;
    size_t word_count;
    rkre_task *tasks; /* their words point into `words`, and `address` is an offset in bytes */
    size_t task_count;
    rkre_rknn_relocation *relocations; /* by rising word */
    size_t relocation_count;

    bool owns_bytes;
} rkre_rknn;

bool rkre_rknn_recognizes(const void *bytes, size_t size);
/* Reads the graph of that shape; 0 for a static model. `bytes` must outlive the result. Messages do
 * not name the file. */
rkre_rknn *rkre_rknn_parse(const void *bytes, size_t size, size_t shape, rkre_error *err);
/* The first shape of a file. */
rkre_rknn *rkre_rknn_open(const char *path, rkre_error *err);
void rkre_rknn_free(rkre_rknn *model);

/* Layers that the runtime runs together. */
typedef struct rkre_rknn_job {
    uint32_t first_layer, end_layer;
    unsigned cores; /* 0 for one layer that has no tasks: the CPU's, or a mere view of a tensor */
    rkre_slot ranges[RKRE_MAX_CORES];
    bool loads_lut;
} rkre_rknn_job;

/* Moves `job`, zeroed at first, to the next one of the program for `cores`, which is 1 to
 * `most_cores`. False after the last. With `by_layer`, no job has more than one layer. */
bool rkre_rknn_next_job(const rkre_rknn *model, unsigned cores, bool by_layer, rkre_rknn_job *job);
/* Sets the flags, counts, core mask and slots of a submit that runs `job`. */
void rkre_rknn_job_arguments(const rkre_rknn_job *job, const rkre_soc *soc, rkre_submit *submit);

/* Writes `word_count` words as the runtime would, with the words at `regcmd` and the tensors at
 * `addresses`. It does not set up the converter of an image input. */
void rkre_rknn_relocate(const rkre_rknn *model, const uint64_t *addresses, uint64_t regcmd,
                        uint64_t *words);

/* Gives a recorded run the graph of the model at `path`, with the addresses that its tensors had.
 * It is an error if the run has tasks and none is the model's. Leaves the reader at its start. */
int rkre_rknn_join(rkre_reader *reader, const char *path, rkre_error *err);
/* The same for a capture on disk, whose header then keeps the graph. */
int rkre_rknn_keep_graph(const char *capture, const char *model, rkre_error *err);

#endif
