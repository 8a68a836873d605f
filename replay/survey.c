#include "replay/survey.h"

#include <stdlib.h>

#include "core/util.h"
#include "replay/footprint.h"

static bool add_pages(rkre_spans *pages, const rkre_spans *spans)
{
    for (const rkre_span *span = spans->items; span < spans->items + spans->count; span++) {
        rkre_span whole = {span->start / RKRE_PAGE * RKRE_PAGE, rkre_align(span->end, RKRE_PAGE)};
        if (span->end > span->start && whole.end <= RKRE_MAX_BUFFER_BYTES &&
            !rkre_spans_add(pages, whole))
            return false;
    }
    return true;
}

static int gather_pages(rkre_reader *reader, rkre_walker *walker, const rkre_describer *describer,
                        rkre_spans *pages, uint32_t *domain, rkre_error *err)
{
    const rkre_event *event;
    int got;
    while ((got = rkre_reader_next(reader, &event, err)) > 0) {
        if (event->kind != RKRE_EVENT_SUBMIT)
            continue;
        *domain = event->submit.domain;
        rkre_footprint footprint = {0};
        int result = rkre_footprint_of(walker, describer, rkre_reader_memory(reader),
                                       &event->submit, &footprint, err);
        if (result == 0 &&
            (!add_pages(pages, &footprint.reads) || !add_pages(pages, &footprint.writes)))
            result = rkre_fail_memory(err);
        rkre_footprint_free(&footprint);
        if (result < 0)
            return -1;
    }
    rkre_spans_merge(pages);
    return got;
}

static int invent_buffers(rkre_reader *reader, const rkre_dict *dict,
                          const rkre_describer *describer, rkre_survey *survey, rkre_error *err)
{
    rkre_spans pages = {0};
    uint32_t domain = 0;
    rkre_walker *walker = rkre_walker_create(dict, err);
    int result = walker && (survey->invented = rkre_memory_create(err))
                     ? gather_pages(reader, walker, describer, &pages, &domain, err)
                     : -1;
    for (size_t i = 0; result == 0 && i < pages.count; i++) {
        rkre_event event = {.kind = RKRE_EVENT_BUFFER};
        event.buffer = (rkre_buffer){.id = (uint32_t)i + 1,
                                     .domain = domain,
                                     .address = pages.items[i].start,
                                     .size = pages.items[i].end - pages.items[i].start};
        result = rkre_memory_apply(survey->invented, &event, err);
    }
    rkre_walker_free(walker);
    free(pages.items);
    return result < 0 ? -1 : rkre_reader_rewind(reader, err);
}

int rkre_survey_read(rkre_reader *reader, const rkre_dict *dict, const rkre_describer *describer,
                     rkre_survey *survey, rkre_error *err)
{
    uint32_t unknown = rkre_reader_header(reader)->unknown;
    if (unknown & RKRE_UNKNOWN_ADDRESSES)
        return rkre_fail(err,
                         "%s: its tasks have no addresses yet; record a run of them, as `rkre "
                         "probe --model` does, and replay that",
                         rkre_reader_name(reader));
    bool has_buffers = false;
    const rkre_event *event;
    int got = rkre_reader_rewind(reader, err) < 0 ? -1 : 1;
    while (got > 0 && (got = rkre_reader_next(reader, &event, err)) > 0) {
        has_buffers |= event->kind == RKRE_EVENT_BUFFER;
        if (event->kind == RKRE_EVENT_OUTPUTS &&
            !rkre_map_put(&survey->with_outputs, event->done.submit, 1))
            return rkre_fail_memory(err);
        if (event->kind == RKRE_EVENT_DONE && event->done.error &&
            !rkre_map_put(&survey->errors, event->done.submit, (uint32_t)event->done.error))
            return rkre_fail_memory(err);
    }
    if (got < 0 || rkre_reader_rewind(reader, err) < 0)
        return -1;
    if (rkre_reader_data_trouble(reader))
        return rkre_fail(err, "%s", rkre_reader_data_trouble(reader));
    if (has_buffers || !(unknown & RKRE_UNKNOWN_BUFFERS))
        return 0;
    return invent_buffers(reader, dict, describer, survey, err);
}

void rkre_survey_free(rkre_survey *survey)
{
    rkre_map_free(&survey->with_outputs);
    rkre_map_free(&survey->errors);
    rkre_memory_free(survey->invented);
    *survey = (rkre_survey){0};
}
