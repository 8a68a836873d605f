/* What the solver works on: integer variables over rows, and sets of those rows. It knows nothing
 * of captures or registers. Early rows are searched first, so callers put varied ones there. */
#ifndef RKRE_LEARN_SOLVE_TABLE_H
#define RKRE_LEARN_SOLVE_TABLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    RKRE_MAX_VARIABLES = 64,
    RKRE_MAX_CASES = 6,
};

/* Of formulas that fit equally, the one with variables of an earlier kind wins. */
typedef enum rkre_variable_kind {
    RKRE_VARIABLE_LABEL,
    RKRE_VARIABLE_TILE,
    RKRE_VARIABLE_FIELD,
} rkre_variable_kind;

typedef struct rkre_variable {
    const char *name;
    rkre_variable_kind kind;
    int cost; /* of naming it in a formula */
    const int64_t *values;
    int64_t min, max;
    uint64_t step;     /* of which all differences between values are multiples */
    size_t case_count; /* its distinct values, or 0 when there are more than RKRE_MAX_CASES */
    int64_t cases[RKRE_MAX_CASES];
} rkre_variable;

typedef struct rkre_table {
    size_t row_count;
    const uint64_t *groups; /* rows of one group are not independent samples */
    rkre_variable variables[RKRE_MAX_VARIABLES];
    size_t variable_count;
} rkre_table;

/* Borrows `name` and `values`. Returns the variable's index, or -1 when the table is full. */
int rkre_table_add(rkre_table *table, const char *name, rkre_variable_kind kind,
                   const int64_t *values);
/* A value that the variable could have had: within its range or, if `far`, ten times that. */
int64_t rkre_table_invent(const rkre_table *table, size_t variable, bool far, uint64_t *random);

static inline bool rkre_is_switch(const rkre_variable *variable)
{
    return variable->min == 0 && variable->max == 1;
}

/* Few values over many rows name cases, such as types, and have nothing between them. */
static inline bool rkre_is_case(const rkre_table *table, const rkre_variable *variable)
{
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a variable has come from the table
    return variable->case_count && table->row_count >= 4 * variable->case_count;
}

uint64_t rkre_gcd(uint64_t a, uint64_t b);

static inline uint64_t rkre_distance(int64_t a, int64_t b)
{
    return a > b ? (uint64_t)a - (uint64_t)b : (uint64_t)b - (uint64_t)a;
}

static inline uint64_t rkre_mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 29;
}

/* A set of rows, one bit each. The struct is a handle: copies share their bits. */
typedef struct rkre_rows {
    uint64_t *bits;
    size_t words;
} rkre_rows;

#define RKRE_NO_ROW SIZE_MAX
#define RKRE_EACH_ROW(row, rows)                                                                   \
    for (size_t row = rkre_rows_next(rows, 0); (row) != RKRE_NO_ROW;                               \
         (row) = rkre_rows_next(rows, (row) + 1))

static inline bool rkre_rows_has(rkre_rows rows, size_t row)
{
    return rows.bits[row / 64] >> row % 64 & 1;
}

static inline void rkre_rows_add(rkre_rows rows, size_t row)
{
    rows.bits[row / 64] |= UINT64_C(1) << row % 64;
}

/* The first row that is not below `from`, or RKRE_NO_ROW. */
static inline size_t rkre_rows_next(rkre_rows rows, size_t from)
{
    uint64_t wanted = ~UINT64_C(0) << from % 64;
    for (size_t word = from / 64; word < rows.words; word++, wanted = ~UINT64_C(0))
        if (rows.bits[word] & wanted)
            return word * 64 + (size_t)__builtin_ctzll(rows.bits[word] & wanted);
    return RKRE_NO_ROW;
}

/* An empty set for `row_count` rows, whose bits are the caller's to free; they are NULL when out of
 * memory. */
rkre_rows rkre_rows_create(size_t row_count);
void rkre_rows_clear(rkre_rows rows);
void rkre_rows_copy(rkre_rows to, rkre_rows from);
/* `to` may be an operand. */
void rkre_rows_intersect(rkre_rows to, rkre_rows a, rkre_rows b);
void rkre_rows_subtract(rkre_rows to, rkre_rows a, rkre_rows b);
size_t rkre_rows_count(rkre_rows rows);
size_t rkre_rows_count_shared(rkre_rows a, rkre_rows b);
bool rkre_rows_within(rkre_rows part, rkre_rows whole);
uint64_t rkre_rows_hash(rkre_rows rows);

#endif
