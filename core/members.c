#include "core/members.h"

#define MEMBER(owner, name, type, path)                                                            \
    {                                                                                              \
        name, RKRE_MEMBER_##type, offsetof(owner, path), sizeof(((owner *)0)->path)                \
    }
#define EVENT(...) MEMBER(rkre_event, __VA_ARGS__)

const rkre_member rkre_header_members[] = {
    MEMBER(rkre_header, "driver_version", STRING, driver_version),
    MEMBER(rkre_header, "device", STRING, device),
    MEMBER(rkre_header, "source", STRING, source),
    {0},
};

const rkre_member rkre_runtime_members[] = {
    MEMBER(rkre_header, "version", STRING, runtime_version),
    MEMBER(rkre_header, "build_id", STRING, runtime_build_id),
    {0},
};

const rkre_member rkre_stamp_members[] = {
    EVENT("t", U64, time_ns),
    EVENT("tid", U32, thread),
    {0},
};

const rkre_member rkre_call_members[] = {
    MEMBER(rkre_call, "fd", I32, fd),         MEMBER(rkre_call, "request", U32, request),
    MEMBER(rkre_call, "result", I32, result), MEMBER(rkre_call, "errno", I32, error),
    MEMBER(rkre_call, "ns", U64, elapsed_ns), {0},
};

const rkre_member rkre_task_members[] = {
    MEMBER(rkre_task, "index", U32, index),
    MEMBER(rkre_task, "flags", U32, flags),
    MEMBER(rkre_task, "op_idx", U32, op_idx),
    MEMBER(rkre_task, "enable_mask", U32, enable_mask),
    MEMBER(rkre_task, "int_mask", U32, int_mask),
    MEMBER(rkre_task, "int_clear", U32, int_clear),
    MEMBER(rkre_task, "amount", U32, amount),
    MEMBER(rkre_task, "address", ADDRESS, address),
    {0},
};

static const rkre_member NONE[] = {{0}};

static const rkre_member BUFFER[] = {
    EVENT("id", U32, buffer.id),
    EVENT("handle", U32, buffer.handle),
    EVENT("flags", U32, buffer.flags),
    EVENT("domain", U32, buffer.domain),
    EVENT("address", ADDRESS, buffer.address),
    EVENT("size", U64, buffer.size),
    EVENT("role", STRING, buffer.role),
    {0},
};

static const rkre_member FREE[] = {EVENT("id", U32, buffer.id), {0}};

static const rkre_member DATA[] = {EVENT("buffer", U32, data.buffer), {0}};

static const rkre_member SYNC[] = {
    EVENT("buffer", U32, sync.buffer),
    EVENT("direction", U32, sync.direction),
    EVENT("offset", U64, sync.offset),
    EVENT("size", U64, sync.size),
    {0},
};

static const rkre_member SUBMIT[] = {
    EVENT("id", U32, submit.id),
    EVENT("flags", U32, submit.flags),
    EVENT("timeout", U32, submit.timeout),
    EVENT("task_start", U32, submit.task_start),
    EVENT("task_number", U32, submit.task_number),
    EVENT("priority", I32, submit.priority),
    EVENT("domain", U32, submit.domain),
    EVENT("core_mask", U32, submit.core_mask),
    EVENT("job_flags", U32, submit.job_flags),
    EVENT("task_buffer", U32, submit.task_buffer),
    EVENT("base", ADDRESS, submit.base),
    {0},
};

static const rkre_member DONE[] = {
    EVENT("submit", U32, done.submit),
    EVENT("errno", I32, done.error),
    EVENT("task_counter", U32, done.task_counter),
    EVENT("int_status", U32, done.int_status),
    EVENT("core_mask", U32, done.core_mask),
    EVENT("hw_ns", U64, done.hw_ns),
    {0},
};

static const rkre_member OUTPUTS[] = {EVENT("submit", U32, done.submit), {0}};

const rkre_event_format rkre_event_formats[RKRE_EVENT_OTHER + 1] = {
    [RKRE_EVENT_IOCTL] = {"ioctl", NONE}, [RKRE_EVENT_BUFFER] = {"buffer", BUFFER},
    [RKRE_EVENT_FREE] = {"free", FREE},   [RKRE_EVENT_DATA] = {"data", DATA},
    [RKRE_EVENT_SYNC] = {"sync", SYNC},   [RKRE_EVENT_SUBMIT] = {"submit", SUBMIT},
    [RKRE_EVENT_DONE] = {"done", DONE},   [RKRE_EVENT_OUTPUTS] = {"outputs", OUTPUTS},
    [RKRE_EVENT_OTHER] = {NULL, NONE},
};

const char *const rkre_unknown_names[RKRE_UNKNOWN_PARTS] = {
    "buffers", "addresses", "trailers", "records", "submits", "syncs", "history", "driver", "soc",
};

const char *const rkre_driver_names[3] = {"rknpu", "rocket", NULL};
