/* Which submits, tasks and fields a listing shows. A zeroed filter shows everything. */
#ifndef RKRE_DECODE_FILTER_H
#define RKRE_DECODE_FILTER_H

#include "core/options.h"
#include "dict/dict.h"

/* Numbers as inclusive ranges. An empty set stands for all. */
typedef struct rkre_number_set {
    struct rkre_number_range {
        uint32_t first, last;
    } * ranges;
    size_t count, capacity;
} rkre_number_set;

typedef struct rkre_filter {
    rkre_number_set submits, tasks, cores;
    bool *layers;    /* by index, from rkre_layers_choose; NULL for all */
    uint32_t blocks; /* a bit for each top hex digit of an offset that is shown whole */
    bool *fields;    /* by index: shown by name; NULL when none is */
} rkre_filter;

/* Each adds a list with commas between its items: "0,4-7,100-". */
int rkre_number_set_add(rkre_number_set *set, const char *list, rkre_error *err);
/* Adds every such list that the option was given. */
int rkre_option_numbers(const rkre_option *options, const char *name, rkre_number_set *set,
                        rkre_error *err);
/* "CNA,DPU_RDMA" */
int rkre_filter_add_blocks(rkre_filter *filter, const rkre_dict *dict, const char *list,
                           rkre_error *err);
/* Fields, or registers for all their fields. */
int rkre_filter_add_fields(rkre_filter *filter, const rkre_dict *dict, const char *list,
                           rkre_error *err);
void rkre_filter_free(rkre_filter *filter);

bool rkre_number_set_has(const rkre_number_set *set, uint32_t number);
/* Whether it leaves out some of a task's words. */
bool rkre_filter_is_partial(const rkre_filter *filter);
/* Whether all of the register at `offset` is shown. */
bool rkre_filter_has_block(const rkre_filter *filter, uint16_t offset);
/* The bits of `reg` that were asked for by name. `reg` may be NULL. */
uint32_t rkre_filter_named_bits(const rkre_filter *filter, const rkre_register *reg);

#endif
