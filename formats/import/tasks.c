/* From words to tasks, and from tasks to submits. */
#include <stdlib.h>
#include <string.h>

#include "dict/regfile.h"
#include "formats/import/importer.h"

enum {
    /* Dumps of one task often run on into the next by this many words. */
    STRAY_WORDS = 4,
    /* Records may share a regcmd, but not so many that a small file fills the memory. */
    WORDS_PER_INPUT_BYTE = 8,
    FREE_WORDS = 1 << 20,
    LONGEST_BODY = 1 << 17, /* that the PC's 16-bit amount can fetch */
};

bool rkre_word_is_sound(uint64_t word)
{
    uint16_t target = rkre_word_target(word), offset = rkre_word_offset(word);
    if (rkre_word_is_start(word) || word == rkre_word(RKRE_TARGET_MARKER, 0, 0))
        return true;
    if (target == 0 || offset % 4 != 0 || (offset & 0xfff) >= RKRE_REGFILE_SPAN)
        return false;
    return rkre_target_fits(target, offset);
}

int rkre_importer_add_word(rkre_importer *importer, uint64_t word, rkre_error *err)
{
    if (importer->word_count == RKRE_IMPORT_MAX_WORDS)
        return rkre_fail(err, "has more than the limit of %d words", RKRE_IMPORT_MAX_WORDS);
    if (!RKRE_RESERVE(importer->words, importer->word_capacity, importer->word_count + 1))
        return rkre_fail_memory(err);
    importer->words[importer->word_count++] = word;
    return 0;
}

static int check_limits(rkre_importer *importer, size_t words, rkre_error *err)
{
    uint64_t fair = FREE_WORDS + importer->input_bytes * WORDS_PER_INPUT_BYTE;
    importer->total_words += words;
    if (++importer->total_tasks > RKRE_IMPORT_MAX_TASKS)
        return rkre_fail(err, "has more than the limit of %d tasks", RKRE_IMPORT_MAX_TASKS);
    if (words > LONGEST_BODY + RKRE_TRAILER_WORDS)
        return rkre_fail(err, "a task has %zu words, and the NPU can fetch %d at most", words,
                         LONGEST_BODY);
    if (importer->total_words > RKRE_MIN(fair, (uint64_t)RKRE_IMPORT_MAX_WORDS))
        return rkre_fail(err,
                         "its tasks have more words than the limit of %d, or %d per byte of it",
                         RKRE_IMPORT_MAX_WORDS, WORDS_PER_INPUT_BYTE);
    return 0;
}

static rkre_task *new_task(rkre_importer *importer, const rkre_task *record, size_t count,
                           rkre_error *err)
{
    if (check_limits(importer, count, err) < 0)
        return NULL;
    uint64_t *words = calloc(count + 1, sizeof *words);
    rkre_task *task =
        words ? RKRE_PUSH(importer->tasks, importer->task_count, importer->task_capacity) : NULL;
    if (!task) {
        free(words);
        rkre_error_set(err, "out of memory");
        return NULL;
    }
    *task = *record;
    task->words = words;
    task->word_count = (uint32_t)count;
    importer->next_index = record->index + 1;
    if (count < (uint64_t)record->amount + RKRE_TRAILER_WORDS)
        importer->header->unknown |= RKRE_UNKNOWN_TRAILERS;
    return task;
}

int rkre_importer_add_task(rkre_importer *importer, const rkre_task *record, const uint64_t *words,
                           size_t count, rkre_error *err)
{
    count = (size_t)RKRE_MIN(count, (uint64_t)record->amount + RKRE_TRAILER_WORDS);
    rkre_task *task = new_task(importer, record, count, err);
    if (task && count)
        memcpy(task->words, words, count * sizeof *words);
    return task ? 0 : -1;
}

int rkre_importer_add_record(rkre_importer *importer, const rkre_task *record, const uint8_t *bytes,
                             size_t size, uint64_t offset, rkre_error *err)
{
    uint64_t there = offset < size ? (size - offset) / 8 : 0;
    size_t count = (size_t)RKRE_MIN(there, (uint64_t)record->amount + RKRE_TRAILER_WORDS);
    rkre_task *task = new_task(importer, record, count, err);
    for (size_t i = 0; task && i < count; i++)
        task->words[i] = rkre_little_endian(bytes + offset + 8 * i, 8);
    return task ? 0 : -1;
}

rkre_task rkre_record_at(const uint8_t *table, uint32_t index)
{
    struct rkre_rknpu_task record;
    memcpy(&record, table + (size_t)index * RKRE_RECORD_BYTES, sizeof record);
    return rkre_task_of_record(index, &record);
}

uint32_t rkre_count_records(const uint8_t *bytes, size_t size)
{
    uint32_t count = 0;
    for (; count < size / RKRE_RECORD_BYTES && count <= RKRE_IMPORT_MAX_TASKS; count++) {
        rkre_task record = rkre_record_at(bytes, count);
        if (record.int_clear != RKRE_INT_ALL || record.amount == 0 || record.amount > LONGEST_BODY)
            break;
    }
    return count;
}

/* A rebase that clears the top of each word leaves a start word without its target. */
static bool ends_task(uint64_t word, bool mixed)
{
    if (rkre_word_is_start(word))
        return true;
    return !mixed && rkre_word_target(word) == 0 && rkre_word_offset(word) == RKRE_OFFSET_START &&
           rkre_word_value(word) != 0;
}

static int add_words(rkre_importer *importer, const uint64_t *words, size_t count, rkre_error *err)
{
    size_t trailer = 0;
    while (trailer < RKRE_MIN(count, (size_t)RKRE_TRAILER_WORDS) &&
           rkre_word_offset(words[count - 1 - trailer]) >> 12 == RKRE_BLOCK_PC)
        trailer++;
    rkre_task record = {.index = importer->next_index, .amount = (uint32_t)(count - trailer)};
    if (ends_task(words[count - 1], false))
        record.enable_mask = rkre_word_value(words[count - 1]);
    return rkre_importer_add_task(importer, &record, words, count, err);
}

/* Where the program that ends before `end` begins. It may hold a few zero or damaged words. */
static size_t program_start(const uint64_t *words, size_t first, size_t end)
{
    size_t start = end - 1;
    for (size_t at = start; at > first && start - at < RKRE_TRAILER_WORDS; at--) {
        bool follows_on = at == start;
        bool has_company = at - 1 > first && rkre_word_is_sound(words[at - 2]);
        if (rkre_word_is_sound(words[at - 1]) && (follows_on || has_company))
            start = at - 1;
    }
    return start;
}

/* Words after the last start word: a task with no trailer, unless they are only a run-on. */
static int add_rest(rkre_importer *importer, size_t first, bool mixed, rkre_error *err)
{
    const uint64_t *words = importer->words;
    size_t end = importer->word_count, sound = 0;
    bool alone = first == 0;
    while (first < end && (mixed ? !rkre_word_is_sound(words[first]) : words[first] == 0))
        first++;
    while (end > first && words[end - 1] == 0)
        end--;
    for (size_t i = first; i < end; i++) {
        if (rkre_word_is_sound(words[i]))
            sound++;
        else if (mixed)
            end = i;
    }
    if (end == first || (sound <= STRAY_WORDS && (mixed || !alone)))
        return 0;
    return add_words(importer, words + first, end - first, err);
}

int rkre_importer_cut_words(rkre_importer *importer, bool mixed, rkre_error *err)
{
    const uint64_t *words = importer->words;
    size_t first = 0;
    for (size_t end = 1; end <= importer->word_count; end++) {
        if (!ends_task(words[end - 1], mixed))
            continue;
        size_t start = mixed ? program_start(words, first, end) : first;
        while (words[start] == 0)
            start++;
        if ((!mixed || end - start > 1) && add_words(importer, words + start, end - start, err) < 0)
            return -1;
        first = end;
    }
    int status = add_rest(importer, first, mixed, err);
    importer->word_count = 0;
    return status;
}

/* Moves `count` of the gathered tasks into a new submit, and leaves them without words. */
static rkre_submit *add_submit(rkre_importer *importer, const rkre_submit *arguments, size_t first,
                               size_t count, rkre_error *err)
{
    rkre_task *tasks = calloc(count + 1, sizeof *tasks);
    rkre_submit *submit =
        tasks ? RKRE_PUSH(importer->submits, importer->submit_count, importer->submit_capacity)
              : NULL;
    if (!submit) {
        free(tasks);
        rkre_error_set(err, "out of memory");
        return NULL;
    }
    for (size_t i = 0; i < count; i++) {
        tasks[i] = importer->tasks[first + i];
        importer->tasks[first + i].words = NULL;
    }
    *submit = *arguments;
    submit->id = importer->next_submit++;
    submit->tasks = tasks;
    submit->task_count = count;
    return submit;
}

static int settle_soc(rkre_importer *importer, rkre_error *err)
{
    if (importer->options->soc)
        importer->header->soc = importer->options->soc;
    return importer->header->soc || rkre_importer_dict(importer, err) ? 0 : -1;
}

int rkre_importer_submit(rkre_importer *importer, const rkre_submit *arguments, rkre_error *err)
{
    if (importer->next_submit == RKRE_IMPORT_MAX_CALLS)
        return rkre_fail(err, "has more than the limit of %d submits", RKRE_IMPORT_MAX_CALLS);
    if (settle_soc(importer, err) < 0 ||
        !add_submit(importer, arguments, 0, importer->task_count, err))
        return -1;
    importer->task_count = 0;
    return 0;
}

/* Without a trailer there is no telling, and the tasks stay together. */
static bool leads_to(const rkre_importer *importer, const rkre_task *task, const rkre_task *next)
{
    if (next->index != task->index + 1)
        return false;
    if (task->word_count <= task->amount)
        return true;
    uint64_t link = task->words[task->amount];
    if (rkre_word_offset(link) != RKRE_OFFSET_LINK)
        return false;
    if (importer->header->unknown & RKRE_UNKNOWN_RECORDS)
        return rkre_word_value(link) != 0;
    return rkre_word_value(link) == next->address;
}

int rkre_importer_submit_chains(rkre_importer *importer, rkre_error *err)
{
    if (importer->task_count > 0 && settle_soc(importer, err) < 0)
        return -1;
    const rkre_task *tasks = importer->tasks;
    for (size_t first = 0, end = 1; end <= importer->task_count; end++) {
        if (end < importer->task_count && leads_to(importer, &tasks[end - 1], &tasks[end]))
            continue;
        rkre_submit *submit = add_submit(importer, &(rkre_submit){0}, first, end - first, err);
        if (!submit)
            return -1;
        rkre_submit_on_one_core(submit, importer->header->soc);
        first = end;
    }
    importer->task_count = 0;
    return 0;
}
