#include "core/options.h"

#include <inttypes.h>
#include <string.h>

#include "core/digits.h"
#include "core/text.h"
#include "core/util.h"

static const rkre_option *next_named(const rkre_option *from, const char *name)
{
    for (; from && from->name; from++)
        if (strcmp(from->name, name) == 0)
            return from;
    return NULL;
}

bool rkre_option_given(const rkre_option *options, const char *name)
{
    return next_named(options, name) != NULL;
}

const char *rkre_option_value(const rkre_option *options, const char *name)
{
    const char *value = NULL;
    for (; (options = next_named(options, name)); options++)
        value = options->value;
    return value;
}

const char *rkre_option_nth(const rkre_option *options, const char *name, size_t index)
{
    for (; (options = next_named(options, name)); options++)
        if (index-- == 0)
            return options->value;
    return NULL;
}

size_t rkre_option_count(const rkre_option *options, const char *name)
{
    size_t count = 0;
    for (; (options = next_named(options, name)); options++)
        count++;
    return count;
}

int rkre_option_int(const rkre_option *options, const char *name, int64_t min, int64_t max,
                    int64_t *value, rkre_error *err)
{
    const char *text = rkre_option_value(options, name);
    int64_t parsed;
    if (!text)
        return 0;
    if (!rkre_parse_int(text, &parsed) || parsed < min || parsed > max)
        return rkre_fail(err, "%s%s: '%.80s' is not an integer from %" PRId64 " to %" PRId64,
                         name[1] ? "--" : "-", name, text, min, max);
    *value = parsed;
    return 0;
}

int rkre_option_choice(const rkre_option *options, const char *name, const char *const *choices,
                       rkre_error *err)
{
    const char *text = rkre_option_value(options, name);
    int index = text ? rkre_name_index(choices, text) : 0;
    if (index >= 0)
        return index;
    rkre_text list = {0};
    for (int i = 0; choices[i]; i++)
        rkre_text_printf(&list, "%s%s", !i ? "" : choices[i + 1] ? ", " : " or ", choices[i]);
    rkre_error_set(err, "--%s: '%.80s' is not %s", name, text, rkre_text_string(&list));
    rkre_text_free(&list);
    return -1;
}

static int check_option(const rkre_option *option, const char *known, rkre_error *err)
{
    for (const char *at = known; *at; at += strspn(at, "= ")) {
        size_t length = strcspn(at, "= ");
        bool found = strlen(option->name) == length && strncmp(at, option->name, length) == 0;
        at += length;
        if (found && (*at == '=') != (option->value != NULL))
            return rkre_fail(err, "--%s %s value", option->name,
                             *at == '=' ? "needs a" : "takes no");
        if (found)
            return 0;
    }
    return rkre_fail(err, "unknown option '%.80s'; this call takes: %s", option->name, known);
}

int rkre_options_check(const rkre_option *options, const char *known, rkre_error *err)
{
    for (; options && options->name; options++)
        if (check_option(options, known, err) < 0)
            return -1;
    return 0;
}
