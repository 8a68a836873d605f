#include "shim/recorder/settings.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "shim/common/environment.h"
#include "shim/common/next.h"
#include "shim/recorder/system.h"

struct settings settings;

/* Not getenv, which a shell replaces with one that works only after its main has started. */
static const char *variable(const char *name)
{
    size_t length = strlen(name);
    for (char **entry = environ; entry && *entry; entry++)
        if (!strncmp(*entry, name, length) && (*entry)[length] == '=')
            return *entry + length + 1;
    return "";
}

static bool is_on(const char *name)
{
    return *variable(name) && strcmp(variable(name), "0") != 0;
}

/* Leaves `value` alone when no digit comes. strtoull has a new symbol in newer glibc. */
static const char *read_number(const char *at, uint64_t *value)
{
    if (*at >= '0' && *at <= '9')
        *value = 0;
    for (; *at >= '0' && *at <= '9' && *value <= (UINT64_MAX - 9) / 10; at++)
        *value = *value * 10 + (uint64_t)(*at - '0');
    return at;
}

static void load_keep(const char *word)
{
    settings.keep = KEEP_BUFFERS;
    if (!strcmp(word, "words"))
        settings.keep = KEEP_WORDS;
    else if (!strcmp(word, "unsynced"))
        settings.keep = KEEP_UNSYNCED;
    else if (*word && strcmp(word, "buffers") != 0)
        settings.complaint = "RKRE_KEEP is not words, buffers or unsynced; keeping buffers";
}

static void load_range(const char *range)
{
    uint64_t first = 0, last = UINT64_MAX;
    const char *at = read_number(range, &first);
    if (*at == '-')
        at = read_number(at + 1, &last);
    else if (at != range)
        last = first;
    bool valid = !*at && first <= last;
    settings.first_submit = valid ? first : 0;
    settings.last_submit = valid ? last : UINT64_MAX;
    if (!valid)
        settings.complaint = "RKRE_SUBMITS is not FIRST-LAST; keeping every submit";
}

static void load_cap(const char *size)
{
    settings.max_size = UINT64_MAX;
    if (!*read_number(size, &settings.max_size))
        return;
    settings.max_size = UINT64_MAX;
    settings.complaint = "RKRE_MAX_SIZE is not a number of bytes; there is no cap";
}

static void load_session(const char *session)
{
    struct text fresh = {0};
    text_hex(&fresh, sys_now() << 20 ^ (uint64_t)getpid());
    strncpy(settings.session, *session ? session : text_terminated(&fresh),
            sizeof settings.session - 1);
    text_free(&fresh);
}

void settings_load(void)
{
    settings.source = "trace";
    settings_set_output(variable("RKRE_OUTPUT"), variable("RKRE_LABELS"));
    load_keep(variable("RKRE_KEEP"));
    load_range(variable("RKRE_SUBMITS"));
    load_cap(variable("RKRE_MAX_SIZE"));
    load_session(variable("RKRE_SESSION"));
    settings.sync = is_on("RKRE_SYNC");
    settings.virtual_device = is_on("RKRE_VIRTUAL");
    strncpy(settings.soc, variable("RKRE_SOC"), sizeof settings.soc - 1);
}

void settings_share(void)
{
    if (!*variable("RKRE_OUTPUT") || *variable("RKRE_SESSION") || !settings.path.length)
        return;
    RKRE_NEXT(setenv)("RKRE_SESSION", settings.session, 1);
    RKRE_NEXT(setenv)("RKRE_OUTPUT", settings.path.bytes, 1);
    rkre_environment_remember();
}

void settings_set_output(const char *path, const char *labels)
{
    settings.path.length = settings.labels.length = 0;
    /* The program may change its folder before it first uses the NPU. */
    char folder[PATH_MAX];
    if (*path && *path != '/' && getcwd(folder, sizeof folder)) {
        text_put(&settings.path, folder);
        text_put(&settings.path, "/");
    }
    text_put(&settings.path, path);
    text_terminated(&settings.path);
    text_put(&settings.labels, labels ? labels : "");
}

static const char name_letters[] =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";

/* Writes the "name=value" of `length` bytes at `label`. */
static bool write_label(struct text *text, const char *label, size_t length, bool first)
{
    const char *equals = label + strspn(label, name_letters);
    if (*equals != '=' || equals == label || equals - label > 31 ||
        (*label >= '0' && *label <= '9'))
        return false;
    bool negative = equals[1] == '-';
    const char *digits = equals + 1 + negative;
    uint64_t value = 0;
    const char *end = read_number(digits, &value);
    if (end == digits || end != label + length || value > (uint64_t)INT64_MAX + negative)
        return false;
    text_put(text, first ? "" : ",");
    text_quoted(text, label, (size_t)(equals - label));
    text_put(text, ":");
    text_int(text, (int64_t)(negative ? -value : value));
    return true;
}

void settings_write_labels(struct text *text)
{
    bool first = true;
    for (const char *at = text_terminated(&settings.labels); *at;) {
        size_t length = strcspn(at, ",");
        if (write_label(text, at, length, first))
            first = false;
        else
            settings.complaint = "RKRE_LABELS is not NAME=INT,NAME=INT; some labels were dropped";
        at += length + (at[length] == ',');
    }
}
