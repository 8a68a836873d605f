/* What a sweep tries: variables, their values, and the points that are chosen among them. */
#ifndef RKRE_PROBE_SWEEP_PLAN_H
#define RKRE_PROBE_SWEEP_PLAN_H

#include "core/map.h"
#include "probe/probe.h"

enum {
    RKRE_SWEEP_MAX_VARIABLES = 12,
    RKRE_SWEEP_MAX_POINTS = 1000000,
    RKRE_SWEEP_NAME_SIZE = 160,
};

typedef struct rkre_sweep_span {
    int64_t first, step;
    uint64_t count;
} rkre_sweep_span;

typedef struct rkre_sweep_variable {
    char name[32];
    rkre_sweep_span *spans;
    size_t span_count, span_capacity;
    uint64_t count; /* of values; 0 when only a list of points gives them */
    /* For a variable of words, not numbers. A value is then an index into these. */
    char **words;
    size_t word_count, word_capacity;
    bool has_numbers;
} rkre_sweep_variable;

typedef struct rkre_point {
    int64_t values[RKRE_SWEEP_MAX_VARIABLES]; /* in the order of the variables */
} rkre_point;

/* A zeroed plan is empty, and for a command. */
typedef struct rkre_sweep_plan {
    bool is_matmul;
    rkre_sweep_variable variables[RKRE_SWEEP_MAX_VARIABLES];
    size_t variable_count;
    rkre_point *points; /* each one once */
    size_t point_count, point_capacity;
    rkre_map seen;  /* hashes of their names */
    size_t offered; /* repeats included, which cost time too */
} rkre_sweep_plan;

void rkre_sweep_plan_free(rkre_sweep_plan *plan);

/* Makes it a plan of matmuls, whose variables are dtype, layout, ac_layout, b_layout, core_mask, m,
 * k and n. */
void rkre_sweep_for_matmul(rkre_sweep_plan *plan);
/* The variable's index, or -1. */
int rkre_sweep_find(const rkre_sweep_plan *plan, const char *name, size_t length);
/* The same, but a plan for a command gains the variable. */
int rkre_sweep_declare(rkre_sweep_plan *plan, const char *name, rkre_error *err);
/* Adds values, separated by commas: N, FIRST..LAST, FIRST..LAST:STEP, FIRST..LAST:xFACTOR, or
 * words. */
int rkre_sweep_add_values(rkre_sweep_plan *plan, const char *name, const char *text,
                          rkre_error *err);
/* One number or word as a value of the variable. */
int rkre_sweep_parse_value(rkre_sweep_plan *plan, size_t variable, const char *text, int64_t *value,
                           rkre_error *err);
int64_t rkre_sweep_value(const rkre_sweep_variable *variable, uint64_t index);

/* Ways to add points. A variable with no values takes its default, or is an error. */
/* Every combination of the variables whose bit in `fixed` is clear; the rest are as in `base`. */
int rkre_sweep_add_grid(rkre_sweep_plan *plan, const rkre_point *base, uint32_t fixed,
                        rkre_error *err);
/* The first value of each variable, and then the others of one variable at a time. */
int rkre_sweep_add_perturbations(rkre_sweep_plan *plan, rkre_error *err);
/* `count` new points, or as many as can be found. */
int rkre_sweep_add_random(rkre_sweep_plan *plan, uint64_t count, bool log_scale, uint64_t *seed,
                          rkre_error *err);
/* A point a line, each crossed with the values of the variables that it leaves out. */
int rkre_sweep_add_list(rkre_sweep_plan *plan, const char *name, const void *bytes, size_t size,
                        rkre_error *err);

/* With `log_scale`, each doubling of a value's position is as likely as the next. */
int rkre_sweep_draw(const rkre_sweep_plan *plan, bool log_scale, uint64_t *seed, rkre_point *point,
                    rkre_error *err);
bool rkre_sweep_has_point(const rkre_sweep_plan *plan, const rkre_point *point);
/* Does nothing for one that the plan has. */
int rkre_sweep_add_point(rkre_sweep_plan *plan, const rkre_point *point, rkre_error *err);

/* "int8-native-4x32x32" or "size=4,mode=fast": safe as a file's name. */
void rkre_point_name(const rkre_sweep_plan *plan, const rkre_point *point,
                     char name[RKRE_SWEEP_NAME_SIZE]);
uint64_t rkre_point_hash(const char *name);
/* Returns their number. */
size_t rkre_point_labels(const rkre_sweep_plan *plan, const rkre_point *point,
                         rkre_label labels[RKRE_SWEEP_MAX_VARIABLES]);
rkre_matmul_request rkre_point_matmul(const rkre_point *point);
/* Appends `pattern` with each {variable} replaced. Other braces stay. */
void rkre_point_expand(const rkre_sweep_plan *plan, const rkre_point *point, const char *pattern,
                       rkre_text *text);
/* What a variable with no values stands for, if anything. */
bool rkre_sweep_default(const rkre_sweep_plan *plan, size_t variable, int64_t *value);

#endif
