#include <inttypes.h>

#include "core/output.h"
#include "core/util.h"
#include "decode/address.h"
#include "dump/summary.h"

static void heading(rkre_text *text, const char *name)
{
    rkre_text_printf(text, "\n%-13s", name);
}

static void time_text(rkre_text *text, uint64_t ns, const char *after)
{
    bool seconds = ns >= 1000000000;
    rkre_text_printf(text, "%.3f %s%s", (double)ns / (seconds ? 1e9 : 1e6), seconds ? "s" : "ms",
                     after);
}

static void title_text(const rkre_reader *reader, rkre_text *text)
{
    const rkre_header *header = rkre_reader_header(reader);
    const char *const parts[][2] = {
        {" ", header->driver_version},
        {", device ", header->device},
        {", runtime ", header->runtime_version},
        {", build id ", header->runtime_build_id},
    };
    rkre_text_safe(text, rkre_reader_name(reader));
    rkre_text_printf(text, ": %s", header->soc->title);
    if (!(header->unknown & RKRE_UNKNOWN_DRIVER))
        rkre_text_puts(text, header->driver == RKRE_DRIVER_ROCKET ? ", rocket" : ", rknpu");
    for (size_t i = 0; i < RKRE_COUNT(parts); i++) {
        rkre_text_puts(text, *parts[i][1] ? parts[i][0] : "");
        rkre_text_safe(text, parts[i][1]);
    }
}

static void times_text(const rkre_summary *s, rkre_text *text)
{
    heading(text, "time");
    time_text(text, s->span_ns, " in all, ");
    time_text(text, s->submit_ns, " in submit calls");
    if (s->hw_ns) {
        rkre_text_puts(text, ", ");
        time_text(text, s->hw_ns, " on the NPU by the driver's count");
    }
}

static void work_text(const rkre_summary *s, const rkre_header *header, rkre_text *text)
{
    heading(text, "submits");
    rkre_text_printf(text, "%" PRIu64, s->submits);
    if (s->failed)
        rkre_text_printf(text, ", of which %" PRIu64 " failed and %" PRIu64 " of those timed out",
                         s->failed, s->timeouts);
    if (s->calls && s->returned < s->submits)
        rkre_text_printf(text, "; %" PRIu64 " never returned", s->submits - s->returned);
    heading(text, "tasks");
    rkre_text_printf(text, "%" PRIu64, s->tasks[0] + s->tasks[1] + s->tasks[2]);
    /* rocket does not tell which core it chose. */
    for (uint32_t core = 0; core < header->soc->cores && header->driver == RKRE_DRIVER_RKNPU;
         core++)
        rkre_text_printf(text, "%s %" PRIu64 " on core %u", core ? "," : ":", s->tasks[core], core);
    if (s->traffic.tasks) {
        heading(text, "work");
        rkre_text_printf(text, "%" PRIu64 " multiply-adds", s->traffic.macs);
        heading(text, "traffic");
        rkre_traffic_text(&s->traffic, text);
    }
    if (!s->calls)
        return;
    if (s->span_ns)
        times_text(s, text);
    heading(text, "ioctls");
    rkre_text_printf(text, "%" PRIu64 ", of which %" PRIu64 " failed", s->calls, s->failed_calls);
    if (s->threads > 1)
        rkre_text_printf(text, ", from %" PRIu64 " threads", s->threads);
    heading(text, "resets");
    rkre_text_printf(text, "%" PRIu64 " asked for, %" PRIu64 " after timeouts", s->resets,
                     s->timeouts);
}

static void level_text(rkre_text *text, const char *name, const rkre_level *level)
{
    heading(text, name);
    rkre_text_printf(text, "at most %" PRIu64 " live, %" PRIu64 " at the end", level->peak,
                     level->now);
}

static void leaks_text(const rkre_summary *s, bool cut, rkre_text *text)
{
    heading(text, cut ? "still live" : "leaks");
    if (!s->buffers.now) {
        rkre_text_puts(text, "none");
        return;
    }
    rkre_text_printf(text, "%" PRIu64 " buffer%s of ", s->buffers.now, rkre_plural(s->buffers.now));
    rkre_text_size(text, s->leaked_bytes);
    for (size_t i = 0; i < RKRE_SUMMARY_LEAKS && s->leaks[i].id; i++) {
        rkre_text_puts(text, i ? ", " : ": ");
        rkre_buffer_text(&s->leaks[i], text);
        rkre_text_puts(text, " (");
        rkre_text_size(text, s->leaks[i].size);
        rkre_text_puts(text, ")");
    }
    rkre_text_puts(text, s->buffers.now > RKRE_SUMMARY_LEAKS ? ", and smaller ones" : "");
}

static void memory_text(const rkre_summary *s, const rkre_reader *reader, rkre_text *text)
{
    level_text(text, "buffers", &s->buffers);
    rkre_text_printf(text, ", %" PRIu64 " in all", s->created);
    for (size_t i = 0; i < s->domain_count; i++) {
        rkre_text_printf(text, "\ndomain %-5u at most ", s->domains[i].domain);
        rkre_text_size(text, s->domains[i].bytes.peak);
        rkre_text_printf(text, ", %.1f%% of its address space",
                         100.0 * (double)s->domains[i].bytes.peak / RKRE_MAX_BUFFER_BYTES);
    }
    if (s->handles.peak)
        level_text(text, "handles", &s->handles);
    if (s->descriptors.peak)
        level_text(text, "fds", &s->descriptors);
    if (s->calls)
        leaks_text(s, rkre_reader_cut(reader) != NULL, text);
    if (rkre_reader_header(reader)->unknown & RKRE_UNKNOWN_SYNCS)
        return;
    heading(text, "synced");
    for (int way = 0; way < 2; way++) {
        rkre_text_size(text, s->synced_bytes[way]);
        rkre_text_printf(text, " %s the device in %" PRIu64 " call%s%s", way ? "from" : "to",
                         s->syncs[way], rkre_plural(s->syncs[way]), way ? "" : ", ");
    }
}

void rkre_summary_text(const rkre_summary *summary, const rkre_reader *reader, rkre_text *text)
{
    title_text(reader, text);
    work_text(summary, rkre_reader_header(reader), text);
    if (summary->created)
        memory_text(summary, reader, text);
    for (size_t i = 0; i < summary->omission_count; i++) {
        const struct rkre_omission *omission = &summary->omissions[i];
        heading(text, "left out");
        rkre_text_safe(text, omission->what);
        rkre_text_puts(text, ": ");
        rkre_text_safe(text, omission->why);
        if (omission->count > 1)
            rkre_text_printf(text, " (%" PRIu64 " times)", omission->count);
    }
    rkre_text_puts(text, "\n");
}

static void level_json(rkre_text *text, const char *name, const rkre_level *level)
{
    rkre_put(text, name, RKRE_OBJECT("peak", level->peak, "end", level->now));
}

static void lists_json(const rkre_summary *s, const rkre_soc *soc, rkre_text *text)
{
    rkre_put(text, "tasks_per_core", rkre_numbers((const int64_t *)s->tasks, soc->cores));
    rkre_begin_array(text, "domains");
    for (size_t i = 0; i < s->domain_count; i++)
        rkre_put_item(text, RKRE_OBJECT("domain", s->domains[i].domain, "peak_bytes",
                                        s->domains[i].bytes.peak));
    rkre_end_array(text);
    rkre_begin_array(text, "omitted");
    for (const struct rkre_omission *o = s->omissions; o < s->omissions + s->omission_count; o++)
        rkre_put_item(text, RKRE_OBJECT("what", o->what, "why", o->why, "count", o->count));
    rkre_end_array(text);
}

void rkre_summary_json(const rkre_summary *s, const rkre_reader *reader, rkre_text *text)
{
    const rkre_soc *soc = rkre_reader_header(reader)->soc;
    rkre_begin_object(text, NULL);
    rkre_put(text, "file", rkre_reader_name(reader), "soc", soc->name, "whole",
             rkre_bool(!rkre_reader_cut(reader)));
    rkre_put(text, "submits", s->submits, "failed_submits", s->failed, "unreturned_submits",
             s->calls ? s->submits - s->returned : 0, "timeouts", s->timeouts, "resets", s->resets,
             "tasks", s->tasks[0] + s->tasks[1] + s->tasks[2]);
    rkre_put(text, "ioctls", s->calls, "failed_ioctls", s->failed_calls, "threads", s->threads,
             "span_ns", s->span_ns, "submit_ns", s->submit_ns, "hw_ns", s->hw_ns, "buffers_created",
             s->created);
    rkre_traffic_put(&s->traffic, text);
    level_json(text, "buffers", &s->buffers);
    level_json(text, "handles", &s->handles);
    level_json(text, "fds", &s->descriptors);
    rkre_put(text, "leaked_bytes", s->leaked_bytes, "syncs_to_device", s->syncs[0],
             "bytes_to_device", s->synced_bytes[0], "syncs_from_device", s->syncs[1],
             "bytes_from_device", s->synced_bytes[1]);
    lists_json(s, soc, text);
    rkre_end_line(text);
}
