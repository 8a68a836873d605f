#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/map.h"
#include "core/util.h"
#include "core/writer.h"
#include "decode/address.h"
#include "dump/ioctls.h"
#include "dump/ioctls/requests.h"

typedef struct lister {
    rkre_reader *reader;
    bool json;
    rkre_text text;
    int64_t calls;

    /* Submits that have not returned, without their tasks. A finished one has no call. */
    rkre_event *started;
    size_t started_count, started_capacity, unfinished;
    rkre_map by_id;
    const rkre_event *open_line; /* whose first half is the last thing in the text, or NULL */
} lister;

static const char *name_at(const char *const *names, uint64_t index)
{
    for (; *names && index; index--)
        names++;
    return *names;
}

static void flags_text(const char *const *names, uint64_t value, rkre_text *text)
{
    const char *separator = "";
    for (unsigned bit = 0; names[bit]; bit++) {
        if (!(value >> bit & 1))
            continue;
        rkre_text_printf(text, "%s%s", separator, names[bit]);
        value &= ~(1ULL << bit);
        separator = "|";
    }
    if (value || !*separator)
        rkre_text_printf(text, "%s%#" PRIx64, separator, value);
}

/* In JSON, flags and codes stay numbers, and what may need all 64 bits is a hex string. */
static void put_argument(rkre_text *text, const char *key, const rkre_argument *argument,
                         const rkre_call *call, bool after)
{
    uint64_t value = rkre_argument_value(argument, call, after);
    if (argument->style == RKRE_ARGUMENT_SLOTS) {
        rkre_slot slots[RKRE_SLOTS];
        memcpy(slots, rkre_argument_bytes(argument, call, after), sizeof slots);
        rkre_put_slots(text, key, slots);
    } else if (argument->style == RKRE_ARGUMENT_HEX && argument->size == 8) {
        rkre_put(text, key, rkre_hex(value, 1));
    } else {
        rkre_put(text, key,
                 argument->style == RKRE_ARGUMENT_SIGNED ? rkre_signed((int64_t)value)
                                                         : rkre_unsigned(value));
    }
}

static void argument_text(rkre_text *text, const rkre_argument *argument, const rkre_call *call,
                          bool after)
{
    uint64_t value = rkre_argument_value(argument, call, after);
    rkre_text_printf(text, "%s=", argument->name);
    if (argument->style == RKRE_ARGUMENT_HEX)
        rkre_text_printf(text, "%#" PRIx64, value);
    else if (argument->style == RKRE_ARGUMENT_FLAGS)
        flags_text(argument->names, value, text);
    else if (argument->style == RKRE_ARGUMENT_CODE && name_at(argument->names, value))
        rkre_text_puts(text, name_at(argument->names, value));
    else
        put_argument(text, NULL, argument, call, after);
}

static bool is_shown(const lister *l, const rkre_argument *argument, const rkre_call *call,
                     bool after)
{
    if (!rkre_argument_bytes(argument, call, after))
        return false;
    uint64_t before = rkre_argument_value(argument, call, false);
    if (!after)
        return argument->direction & RKRE_ARGUMENT_IN &&
               (before || l->json || !(argument->direction & RKRE_ARGUMENT_RARE));
    if (!(argument->direction & RKRE_ARGUMENT_OUT))
        return false;
    bool only_out = !(argument->direction & RKRE_ARGUMENT_IN);
    return rkre_argument_value(argument, call, true) != before ||
           (!call->error && (only_out || l->json || !strcmp(argument->name, "value")));
}

static void arguments_text(lister *l, const rkre_ioctl_request *request, const rkre_call *call,
                           bool after)
{
    const char *key = !l->json ? NULL : after ? "out" : "in", *opening = after ? " => " : ", ";
    const uint8_t *bytes = after ? call->out : call->in;
    if (!request && bytes) {
        rkre_text_puts(&l->text, l->json ? "" : opening);
        rkre_put(&l->text, key, rkre_hex_bytes(bytes, after ? call->out_size : call->in_size));
    }
    size_t shown = 0;
    for (const rkre_argument *each = request ? request->arguments : NULL; each && each->name;
         each++) {
        if (!is_shown(l, each, call, after))
            continue;
        rkre_text_puts(&l->text, l->json ? "" : shown ? ", " : opening);
        if (!shown++)
            rkre_begin_object(&l->text, key);
        if (l->json)
            put_argument(&l->text, each->name, each, call, after);
        else
            argument_text(&l->text, each, call, after);
    }
    if (shown)
        rkre_end_object(&l->text);
}

static const rkre_ioctl_request *request_of(const lister *l, const rkre_call *call)
{
    return rkre_request_find(rkre_reader_header(l->reader)->driver, call->request);
}

static void seconds_text(uint64_t ns, rkre_text *text)
{
    rkre_text_printf(text, "%" PRIu64 ".%06u", ns / 1000000000, (unsigned)(ns / 1000 % 1000000));
}

static void start_line(lister *l, const rkre_event *event)
{
    if (l->open_line)
        rkre_text_puts(&l->text, " <unfinished ...>\n");
    l->open_line = NULL;
    /* Imported logs have neither. */
    if (!event->time_ns && !event->thread)
        return;
    seconds_text(event->time_ns, &l->text);
    rkre_text_printf(&l->text, " [%u] ", event->thread);
}

static void first_half(lister *l, const rkre_event *event)
{
    const rkre_call *call = event->call;
    const rkre_ioctl_request *request = request_of(l, call);
    if (l->json) {
        rkre_begin_object(&l->text, NULL);
        rkre_put(&l->text, "t", event->time_ns, "tid", event->thread, "fd", call->fd, "request",
                 rkre_hex(call->request, 8), "name", request ? request->name : NULL);
    } else {
        start_line(l, event);
        rkre_text_printf(&l->text, "ioctl(%d, ", call->fd);
        if (request)
            rkre_text_puts(&l->text, request->name);
        else
            rkre_text_printf(&l->text, "0x%08x", call->request);
    }
    arguments_text(l, request, call, false);
}

static const char *errno_name(int error)
{
#define NAME(code) [code] = #code
    static const char *const names[] = {
        NAME(EPERM),  NAME(ENOENT), NAME(EINTR),     NAME(EIO),        NAME(EBADF),  NAME(EAGAIN),
        NAME(ENOMEM), NAME(EACCES), NAME(EFAULT),    NAME(EBUSY),      NAME(ENODEV), NAME(EINVAL),
        NAME(EMFILE), NAME(ENOTTY), NAME(ETIMEDOUT), NAME(EOPNOTSUPP), NAME(ENOSPC), NAME(ENOSYS),
    };
    return error > 0 && (size_t)error < RKRE_COUNT(names) && names[error] ? names[error] : "errno";
}

/* Which buffer or submit of `rkre dump` the call is about. */
static void subject_text(lister *l, const rkre_event *event)
{
    bool own = event->kind == RKRE_EVENT_BUFFER || event->kind == RKRE_EVENT_FREE;
    bool submit = event->kind == RKRE_EVENT_SUBMIT;
    uint32_t id = own ? event->buffer.id : event->kind == RKRE_EVENT_SYNC ? event->sync.buffer : 0;
    const rkre_buffer *buffer = rkre_memory_buffer(rkre_reader_memory(l->reader), id);
    if (l->json) {
        rkre_put(&l->text, "submit", RKRE_IF(submit, event->submit.id), "buffer",
                 RKRE_IF(buffer, id));
    } else if (submit) {
        rkre_text_printf(&l->text, "  # submit %u", event->submit.id);
    } else if (buffer) {
        rkre_text_puts(&l->text, "  # ");
        rkre_buffer_text(buffer, &l->text);
    }
}

static void second_half(lister *l, const rkre_event *event, const rkre_call *call)
{
    arguments_text(l, request_of(l, call), call, true);
    if (l->json) {
        rkre_put(&l->text, "result", call->result, "errno", call->error, "ns", call->elapsed_ns);
    } else {
        char reason[64];
        rkre_text_printf(&l->text, ") = %d", call->result);
        if (call->error)
            rkre_text_printf(&l->text, " %s (%s)", errno_name(call->error),
                             strerror_r(call->error, reason, sizeof reason));
    }
    if (!l->json && call->elapsed_ns) {
        rkre_text_puts(&l->text, " <");
        seconds_text(call->elapsed_ns, &l->text);
        rkre_text_puts(&l->text, ">");
    }
    subject_text(l, event);
    if (l->json)
        rkre_end_object(&l->text);
    rkre_text_puts(&l->text, "\n");
    l->open_line = NULL;
}

static int start_submit(lister *l, const rkre_event *event, rkre_error *err)
{
    if (!l->json)
        first_half(l, event);
    if (!l->unfinished) {
        l->started_count = 0;
        rkre_map_free(&l->by_id);
    }
    rkre_event bare = *event;
    bare.submit.tasks = NULL;
    bare.submit.task_count = 0;
    rkre_event *copy = RKRE_PUSH(l->started, l->started_count, l->started_capacity);
    if (!copy || !rkre_map_put(&l->by_id, event->submit.id, l->started_count - 1))
        return rkre_fail_memory(err);
    l->unfinished++;
    l->open_line = l->json ? NULL : copy;
    return rkre_event_copy(copy, &bare, err);
}

static void finish_submit(lister *l, const rkre_event *done)
{
    const uint64_t *position = rkre_map_get(&l->by_id, done->done.submit);
    rkre_event *submit = position ? &l->started[*position] : NULL;
    if (!submit || !submit->call)
        return;
    rkre_call whole = done->call ? *done->call : (rkre_call){.result = done->done.error ? -1 : 0};
    whole.error = done->done.error;
    whole.request = submit->call->request;
    whole.in = submit->call->in;
    whole.in_size = submit->call->in_size;
    if (l->json) {
        first_half(l, submit);
    } else if (l->open_line != submit) {
        start_line(l, done);
        rkre_text_puts(&l->text, "<... ioctl resumed>");
    }
    second_half(l, submit, &whole);
    rkre_event_free(submit);
    l->unfinished--;
}

static int list_event(lister *l, const rkre_event *event, rkre_error *err)
{
    if (event->kind == RKRE_EVENT_DONE) {
        finish_submit(l, event);
        return 0;
    }
    if (!event->call)
        return 0;
    l->calls++;
    if (event->kind == RKRE_EVENT_SUBMIT)
        return start_submit(l, event, err);
    first_half(l, event);
    second_half(l, event, event->call);
    return 0;
}

/* The call that never came back is the one that people look for. */
static void list_unfinished(lister *l)
{
    if (l->open_line)
        rkre_text_puts(&l->text, " <unfinished ...>\n");
    for (size_t i = 0; i < l->started_count; i++) {
        const rkre_event *submit = &l->started[i];
        if (submit->call && l->json) {
            first_half(l, submit);
            rkre_put(&l->text, "result", rkre_null(), "submit", submit->submit.id);
            rkre_end_line(&l->text);
        } else if (submit->call) {
            rkre_text_printf(&l->text, "+++ submit %u never returned +++\n", submit->submit.id);
        }
    }
}

int64_t rkre_list_ioctls(rkre_reader *reader, bool json,
                         int (*print)(rkre_text *text, rkre_error *err), rkre_error *err)
{
    lister l = {.reader = reader, .json = json};
    const rkre_event *event;
    int status;
    while ((status = rkre_reader_next(reader, &event, err)) > 0)
        if ((status = list_event(&l, event, err)) < 0 || (status = print(&l.text, err)) < 0)
            break;
    if (status == 0) {
        list_unfinished(&l);
        status = print(&l.text, err);
    }
    for (size_t i = 0; i < l.started_count; i++)
        rkre_event_free(&l.started[i]);
    free(l.started);
    rkre_map_free(&l.by_id);
    rkre_text_free(&l.text);
    return status < 0 ? -1 : l.calls;
}
