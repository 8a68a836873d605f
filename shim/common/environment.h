/* What a program must have in its environment to stay under the preloads. */
#ifndef RKRE_SHIM_COMMON_ENVIRONMENT_H
#define RKRE_SHIM_COMMON_ENVIRONMENT_H

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

#include "core/wire.h"

#define RKRE_RECORDER "librkre-trace.so"
#define RKRE_HOST_RECIPE RKRE_WIRE_START_VARIABLE "host="

static inline bool rkre_starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

size_t rkre_list_length(char *const *list);
const char *rkre_value_in(char *const *envp, const char *name_and_equals);

/* Keeps a copy of the variables that start with RKRE_. It runs on load. */
void rkre_environment_remember(void);
/* That copy, if `envp` has lost them; otherwise NULL. */
char *const *rkre_environment_lost(char *const *envp);

/* Enough for the two functions below to write their entry. */
size_t rkre_entry_room(char *const *envp, const char *recipe);
/* "LD_PRELOAD=" and the list `wanted`, inside those of the recipe's preloads that are rkre's. With
 * a NULL `recipe`, it is `wanted` without any of rkre's. */
char *rkre_preload_entry(char *entry, const char *recipe, const char *wanted);
/* ASAN_OPTIONS, with the option without which AddressSanitizer refuses to follow a preload. */
char *rkre_sanitizer_entry(char *entry, char *const *envp);

#endif
