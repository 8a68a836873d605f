#include "core/util.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "core/digits.h"

bool rkre_reserve(void *items, size_t *capacity, size_t need, size_t item_size)
{
    if (need <= *capacity)
        return true;
    size_t grown = RKRE_MAX(RKRE_MAX(*capacity + *capacity / 2, need), 8);
    void *array;
    memcpy(&array, items, sizeof array);
    array = reallocarray(array, grown, item_size);
    if (!array)
        return false;
    memcpy(items, &array, sizeof array);
    *capacity = grown;
    return true;
}

void *rkre_push(void *items, size_t *count, size_t *capacity, size_t item_size)
{
    if (!rkre_reserve(items, capacity, *count + 1, item_size))
        return NULL;
    char *array;
    memcpy(&array, items, sizeof array);
    return memset(array + (*count)++ * item_size, 0, item_size);
}

bool rkre_parse_int(const char *text, int64_t *value)
{
    bool negative = *text == '-';
    uint64_t magnitude;
    text = rkre_digits(text + (negative || *text == '+'), 0, &magnitude);
    if (!text || *text || magnitude > (uint64_t)INT64_MAX + negative)
        return false;
    *value = (int64_t)(negative ? 0 - magnitude : magnitude);
    return true;
}

int rkre_name_index(const char *const *names, const char *name)
{
    for (int i = 0; names[i]; i++)
        if (strcmp(names[i], name) == 0)
            return i;
    return -1;
}

bool rkre_has_ending(const char *name, const char *ending)
{
    size_t length = strlen(name), size = strlen(ending);
    return length > size && strcasecmp(name + length - size, ending) == 0;
}

bool rkre_bytes_are(const uint8_t *bytes, size_t size, uint8_t value)
{
    return bytes[0] == value && memcmp(bytes, bytes + 1, size - 1) == 0;
}

uint64_t rkre_random(uint64_t *state)
{
    uint64_t z = *state += 0x9e3779b97f4a7c15ULL;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9ULL;
    z = (z ^ z >> 27) * 0x94d049bb133111ebULL;
    return z ^ z >> 31;
}

uint64_t rkre_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}
