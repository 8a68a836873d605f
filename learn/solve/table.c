#include "learn/solve/table.h"

#include <stdlib.h>
#include <string.h>

#include "core/util.h"

uint64_t rkre_gcd(uint64_t a, uint64_t b)
{
    while (b) {
        uint64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

static void find_cases(rkre_variable *variable, size_t row_count)
{
    for (size_t row = 0; row < row_count; row++) {
        size_t i = 0;
        while (i < variable->case_count && variable->cases[i] != variable->values[row])
            i++;
        if (i == RKRE_MAX_CASES) {
            variable->case_count = 0;
            return;
        }
        if (i == variable->case_count)
            variable->cases[variable->case_count++] = variable->values[row];
    }
}

int rkre_table_add(rkre_table *table, const char *name, rkre_variable_kind kind,
                   const int64_t *values)
{
    if (table->variable_count == RKRE_MAX_VARIABLES)
        return -1;
    rkre_variable *variable = &table->variables[table->variable_count];
    *variable =
        (rkre_variable){name, kind, 3 + (int)kind, values, .min = values[0], .max = values[0]};
    for (size_t row = 1; row < table->row_count; row++) {
        variable->min = RKRE_MIN(variable->min, values[row]);
        variable->max = RKRE_MAX(variable->max, values[row]);
        variable->step = rkre_gcd(rkre_distance(values[row], values[0]), variable->step);
    }
    find_cases(variable, table->row_count);
    return (int)table->variable_count++;
}

int64_t rkre_table_invent(const rkre_table *table, size_t index, bool far, uint64_t *random)
{
    const rkre_variable *variable = &table->variables[index];
    if (variable->case_count == 1 || rkre_is_case(table, variable))
        return variable->cases[rkre_random(random) % variable->case_count];
    uint64_t steps =
        RKRE_MIN(rkre_distance(variable->max, variable->min) / variable->step, UINT64_C(1) << 40);
    if (far)
        steps = (steps * 10 >> rkre_random(random) % 8) + 1;
    return (int64_t)((uint64_t)variable->min + rkre_random(random) % (steps + 1) * variable->step);
}

rkre_rows rkre_rows_create(size_t row_count)
{
    size_t words = row_count / 64 + 1;
    return (rkre_rows){calloc(words, sizeof(uint64_t)), words};
}

void rkre_rows_clear(rkre_rows rows)
{
    memset(rows.bits, 0, rows.words * sizeof *rows.bits);
}

void rkre_rows_copy(rkre_rows to, rkre_rows from)
{
    memcpy(to.bits, from.bits, to.words * sizeof *to.bits);
}

void rkre_rows_intersect(rkre_rows to, rkre_rows a, rkre_rows b)
{
    for (size_t i = 0; i < to.words; i++)
        to.bits[i] = a.bits[i] & b.bits[i];
}

void rkre_rows_subtract(rkre_rows to, rkre_rows a, rkre_rows b)
{
    for (size_t i = 0; i < to.words; i++)
        to.bits[i] = a.bits[i] & ~b.bits[i];
}

size_t rkre_rows_count(rkre_rows rows)
{
    return rkre_rows_count_shared(rows, rows);
}

size_t rkre_rows_count_shared(rkre_rows a, rkre_rows b)
{
    size_t count = 0;
    for (size_t i = 0; i < a.words; i++)
        count += (size_t)__builtin_popcountll(a.bits[i] & b.bits[i]);
    return count;
}

bool rkre_rows_within(rkre_rows part, rkre_rows whole)
{
    for (size_t i = 0; i < part.words; i++)
        if (part.bits[i] & ~whole.bits[i])
            return false;
    return true;
}

uint64_t rkre_rows_hash(rkre_rows rows)
{
    uint64_t hash = 1;
    for (size_t i = 0; i < rows.words; i++)
        hash = rkre_mix(hash, rows.bits[i]);
    return hash;
}
