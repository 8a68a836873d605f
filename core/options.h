/* Questions about a list of options, whether a command line gave it or a caller of the library. */
#ifndef RKRE_CORE_OPTIONS_H
#define RKRE_CORE_OPTIONS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <rkre/option.h>

#include "core/error.h"

bool rkre_option_given(const rkre_option *options, const char *name);
/* The last value given, or NULL. */
const char *rkre_option_value(const rkre_option *options, const char *name);
/* The values of a repeated option, by `index` from 0; NULL after the last. */
const char *rkre_option_nth(const rkre_option *options, const char *name, size_t index);
size_t rkre_option_count(const rkre_option *options, const char *name);
/* Leaves `value` alone when the option is absent. */
int rkre_option_int(const rkre_option *options, const char *name, int64_t min, int64_t max,
                    int64_t *value, rkre_error *err);
/* The index of the value in the NULL-terminated `choices`; 0 when absent; -1 on error. */
int rkre_option_choice(const rkre_option *options, const char *name, const char *const *choices,
                       rkre_error *err);

/* Fails on an option that `known` does not list. There, "driver= strict" is an option with a value
 * and a switch. */
int rkre_options_check(const rkre_option *options, const char *known, rkre_error *err);

#endif
