/* What the parts of the .rknn reader share. The fields' names are ours. */
#ifndef RKRE_FORMATS_RKNN_PARSER_H
#define RKRE_FORMATS_RKNN_PARSER_H

#include <jansson.h>

#include "formats/flatbuffer.h"
#include "formats/rknn.h"

enum {
    RKNN_LINKED_VERSION = 4100, /* of the RV1103/6, whose words are linked already */
};

enum {
    RKNN_ROOT_FAMILY = 1,
    RKNN_ROOT_GRAPHS = 2,
    RKNN_ROOT_OLD_BLOBS = 4,
    RKNN_ROOT_TOOLKIT = 7,
    RKNN_ROOT_PLATFORM = 8,
    RKNN_ROOT_BLOBS = 20,

    RKNN_GRAPH_TENSORS = 0,
    RKNN_GRAPH_NODES = 1,
    RKNN_GRAPH_INPUTS = 2,
    RKNN_GRAPH_OUTPUTS = 3,
    RKNN_GRAPH_NORMALIZATIONS = 4,
    RKNN_GRAPH_LINKED_RELOCATIONS = 5,
    RKNN_GRAPH_RELOCATIONS = 7,
    RKNN_GRAPH_PROGRAMS = 10,

    RKNN_TENSOR_TYPE = 0,
    RKNN_TENSOR_LAYOUT = 1,
    RKNN_TENSOR_KIND = 2,
    RKNN_TENSOR_STORED = 3,
    RKNN_TENSOR_SHAPE = 4,
    RKNN_TENSOR_NAME = 5,
    RKNN_TENSOR_LINKED_SCALE = 6,
    RKNN_TENSOR_LINKED_ZERO_POINT = 7,
    RKNN_TENSOR_LINKED_BYTES = 8,
    RKNN_TENSOR_LINKED_OFFSET = 9,
    RKNN_TENSOR_LINKED_ALIGNMENT = 11,
    RKNN_TENSOR_SCALE = 10,
    RKNN_TENSOR_ZERO_POINT = 11,
    RKNN_TENSOR_BYTES = 12,
    RKNN_TENSOR_OFFSET = 13,
    RKNN_TENSOR_BLOB = 18,
    RKNN_TENSOR_ALIGNMENT = 19,

    RKNN_NODE_OP = 1,
    RKNN_NODE_NAME = 2,
    RKNN_NODE_DEVICE = 3,
    RKNN_NODE_INPUTS = 4,
    RKNN_NODE_OUTPUTS = 5,
    RKNN_NODE_OLD_TASKS = 6,
    RKNN_NODE_OPTIONS_TYPE = 7,
    RKNN_NODE_OPTIONS = 8,
    RKNN_NODE_ATTRIBUTES = 9,
    RKNN_NODE_TASK_COUNTS = 10,
    RKNN_NODE_LUT_COUNTS = 11,
    RKNN_NODE_JOINS = 13,
};

/* What a tensor is for. */
enum {
    RKNN_KIND_INPUT = 1,
    RKNN_KIND_OUTPUT = 2,
    RKNN_KIND_INTERNAL = 3,
    RKNN_KIND_LUT = 6,
    RKNN_KIND_OLD_WRITES = 7,
    RKNN_KIND_HELPER = 8, /* weights that the compiler made up, and that no node names */
    RKNN_KIND_REGCMD = 9,
    RKNN_KIND_TASKS = 10,
};

typedef struct rknn_parser {
    rkre_rknn *model;
    rkre_flat file;
    rkre_flat_vector blobs, tensors, nodes;
    bool linked;
    uint32_t helper_bytes; /* between a linked model's words and its weights */
    /* The task records and the words, where the file has them whole. */
    rkre_rknn_tensor records, regcmd;
    size_t word_capacity, task_capacity, relocation_capacity;
    rkre_error *err;
} rknn_parser;

/* graph.c. A string with anything that is not text spelled out. */
json_t *rkre_rknn_string(rkre_flat *file, uint64_t table, unsigned field);
json_t *rkre_rknn_numbers(rkre_flat *file, uint64_t table, unsigned field);
json_t *rkre_rknn_graph_json(rknn_parser *p);
/* attributes.c */
json_t *rkre_rknn_attributes(rknn_parser *p, uint64_t node);
/* programs.c: the words, tasks and relocations, and each layer's share of them. */
int rkre_rknn_read_programs(rknn_parser *p);

#endif
