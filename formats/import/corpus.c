/* A corpus of GEMM requests: JSON Lines with the shape, the buffers, the submit and the first
 * core's tasks of one request on each line. */
#include <stdio.h>
#include <string.h>

#include "core/digits.h"
#include "core/dtype.h"
#include "core/json.h"
#include "formats/import/importer.h"

bool rkre_import_is_corpus(const void *bytes, size_t size)
{
    size_t start = RKRE_MIN(size, (size_t)512);
    return start > 0 && *(const char *)bytes == '{' && memmem(bytes, start, "\"dtype\"", 7) &&
           memmem(bytes, start, "\"layout\"", 8);
}

static uint64_t number_of(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    return json_is_string(value) ? rkre_leading_number(json_string_value(value), 16)
                                 : (uint64_t)json_integer_value(value);
}

static int read_request(rkre_header *header, const json_t *entry, rkre_error *err)
{
    rkre_dtype type = RKRE_INT8;
    header->soc = rkre_soc_by_name(rkre_json_text(entry, "soc"), err);
    if (!header->soc || rkre_dtype_parse(rkre_json_text(entry, "dtype"), &type, err) < 0)
        return -1;
    snprintf(header->runtime_version, sizeof header->runtime_version, "%s",
             rkre_json_text(entry, "runtime"));
    bool native = strcmp(rkre_json_text(entry, "layout"), "native") == 0;
    const rkre_label labels[] = {
        {"m", (int64_t)number_of(entry, "m")},
        {"k", (int64_t)number_of(entry, "k")},
        {"n", (int64_t)number_of(entry, "n")},
        {"dtype", type},
        {"bits", rkre_dtype_bits(type)},
        {"ac_native", native},
        {"b_native", native},
    };
    for (size_t i = 0; i < RKRE_COUNT(labels); i++)
        if (rkre_header_set_label(header, labels[i].name, labels[i].value, err) < 0)
            return -1;
    return 0;
}

static int read_buffers(rkre_importer *importer, const json_t *buffers, rkre_submit *submit,
                        rkre_error *err)
{
    for (size_t i = 0; i < json_array_size(buffers); i++) {
        const json_t *entry = json_array_get(buffers, i);
        rkre_dumped_buffer *image =
            rkre_importer_add_image(importer, (uint32_t)i + 1, number_of(entry, "size"), err);
        if (!image)
            return -1;
        image->buffer.address = number_of(entry, "iova");
        snprintf(image->buffer.role, sizeof image->buffer.role, "%s",
                 rkre_json_text(entry, "role"));
        bool holds_tasks = strcmp(image->buffer.role, "tasks") == 0;
        /* The corpus has no flags, but no job starts unless the kernel can read the records. */
        image->buffer.flags = holds_tasks ? RKRE_MEM_KERNEL_MAPPING : 0;
        if (rkre_importer_announce(importer, i, err) < 0)
            return -1;
        if (holds_tasks)
            submit->task_buffer = image->buffer.id;
    }
    return 0;
}

static int read_task(rkre_importer *importer, const json_t *entry, uint32_t index, rkre_error *err)
{
    importer->word_count = 0;
    for (const char *at = rkre_json_text(entry, "words"); *at; at += strspn(at, " ")) {
        uint64_t word;
        if (rkre_digits(at, 16, &word) != at + 16)
            return rkre_fail(err, "task %u: each word must have 16 hex digits", index);
        if (rkre_importer_add_word(importer, word, err) < 0)
            return -1;
        at += 16;
    }
    rkre_task record = {
        .index = index,
        .enable_mask = (uint32_t)number_of(entry, "enable_mask"),
        .int_mask = (uint32_t)number_of(entry, "int_mask"),
        .int_clear = RKRE_INT_ALL,
        .amount = (uint32_t)number_of(entry, "regcfg_amount"),
        .address = number_of(entry, "regcmd_addr"),
    };
    return rkre_importer_add_task(importer, &record, importer->words, importer->word_count, err);
}

static int read_entry(rkre_importer *importer, const json_t *entry, rkre_error *err)
{
    const json_t *arguments = json_object_get(entry, "submit");
    const json_t *tasks = json_object_get(entry, "tasks");
    rkre_submit submit = {
        .flags = (uint32_t)number_of(arguments, "flags"),
        .timeout = 6000,
        .task_number = (uint32_t)number_of(arguments, "task_number"),
    };
    for (size_t i = 0; i < RKRE_SLOTS; i++) {
        const json_t *slot = json_array_get(json_object_get(arguments, "subcore"), i);
        submit.slots[i] = (rkre_slot){(uint32_t)json_integer_value(json_array_get(slot, 0)),
                                      (uint32_t)json_integer_value(json_array_get(slot, 1))};
    }
    rkre_importer_describe(importer, "gemm-corpus", RKRE_UNKNOWN_SYNCS, false);
    if (read_request(importer->header, entry, err) < 0 ||
        read_buffers(importer, json_object_get(entry, "buffers"), &submit, err) < 0)
        return -1;
    for (uint32_t i = 0; i < json_array_size(tasks); i++)
        if (read_task(importer, json_array_get(tasks, i), i, err) < 0)
            return -1;
    return rkre_importer_submit(importer, &submit, err);
}

int rkre_import_corpus_line(const char *line, size_t length, const rkre_open_options *options,
                            rkre_capture *capture, rkre_error *err)
{
    json_error_t problem;
    json_t *entry = json_loadb(line, length, 0, &problem);
    if (!entry)
        return rkre_fail(err, "not JSON at column %d: %s", problem.column, problem.text);
    rkre_importer importer;
    int status = rkre_importer_begin(&importer, options, capture, err);
    importer.input_bytes = length;
    if (status == 0)
        status = rkre_importer_end(&importer, read_entry(&importer, entry, err), err);
    json_decref(entry);
    return status;
}
