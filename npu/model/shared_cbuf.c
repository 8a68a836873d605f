#include "npu/model/shared_cbuf.h"

#include <inttypes.h>

#include "npu/model/image.h"

enum {
    ENTRY_BYTES = 64,
    SMALL_GROUP_BYTES = 1024, /* of weights, which then leave a shared bank's features alone */
};

/* What the task has in a field, whatever its setting was restated to. */
static int64_t as_written(const rkre_exec *job, const int64_t *setting)
{
    return rkre_regfile_quantity(&job->core->regs, job->model->fields->all[setting - job->set.all]);
}

/* A part of the CBUF, whose end leads back to its start. */
typedef struct ring {
    uint8_t *bytes;
    size_t size;
} ring;

static void ring_copy(ring area, size_t at, uint8_t *bytes, size_t size, bool write)
{
    for (size_t part; size; size -= part, bytes += part, at += part) {
        at %= area.size;
        part = RKRE_MIN(size, area.size - at);
        memcpy(write ? area.bytes + at : bytes, write ? bytes : area.bytes + at, part);
    }
}

static size_t group_bytes(const rkre_exec *job, const rkre_conv *conv)
{
    return (size_t)as_written(job, &job->set.kernel_bytes) *
           RKRE_MIN(conv->group_kernels, conv->kernels);
}

/* The entries that features may take. Unless they are few, weights also take what lies before them
 * in their first bank. */
static size_t feature_room(const rkre_exec *job, const rkre_conv *conv, size_t entries)
{
    const rkre_soc *soc = job->model->soc;
    bool few = conv->depthwise ? conv->taps == 1 : group_bytes(job, conv) <= SMALL_GROUP_BYTES;
    size_t bank = soc->cbuf_bank_bytes / ENTRY_BYTES;
    return RKRE_MIN(few ? entries : entries / bank * bank, soc->feature_entries);
}

static void read_row(rkre_dma *port, const rkre_conv *conv, int64_t y, uint8_t *row)
{
    const rkre_settings *set = conv->set;
    if (conv->is_image) {
        rkre_dma_read(port, y * set->line_stride * RKRE_ATOM, row,
                      (size_t)conv->width * conv->pixel_bytes);
    } else {
        int64_t start = set->group_line_off ? y * set->line_stride
                                            : y / 4 * set->line_stride + y % 4 * set->dma_width;
        for (int64_t s = 0; s < (int64_t)conv->pixel_bytes / RKRE_ATOM; s++)
            rkre_dma_atoms(port, (start + s * set->surface_stride) * RKRE_ATOM, RKRE_ATOM,
                           row + s * RKRE_ATOM, conv->pixel_bytes, RKRE_ATOM, (size_t)conv->width,
                           false);
    }
    rkre_image_convert(conv, row);
}

/* The columns beside an int8 image do not take the pad value, but a pixel of their own that passes
 * the converter. With the converter on, that is measured only on the right. Gives a row with those
 * columns. */
static int pad_image(rkre_exec *job, rkre_conv *conv, uint8_t *row)
{
    rkre_settings *set = &job->set;
    size_t pixel = conv->pixel_bytes, left = (size_t)set->pad_left;
    uint32_t value = (uint32_t)set->pad_value;
    memset(conv->padding, 0, sizeof conv->padding);
    memcpy(conv->padding[0], &value, sizeof value);
    conv->width += set->pad_left + set->pad_right;
    uint32_t raw = (uint32_t)RKRE_MAX(set->image_pad, 0);
    rkre_copy_atoms(row, pixel, (const uint8_t *)&raw, 0, pixel, (size_t)conv->width);
    rkre_image_convert(conv, row);
    bool differs = memcmp(row, &value, pixel) != 0 && (set->pad_right || (left && set->cvt_bypass));
    for (size_t x = 0; !set->cvt_bypass && x < left; x++)
        memcpy(row + x * pixel, &value, pixel);
    set->pad_left = 0;
    return differs ? rkre_assume(job, ASSUME_IMAGE_PAD_COLUMNS, &set->pad_value,
                                 "columns beside the image read another value")
                   : 0;
}

/* New rows are stored from FETCH_BASE on. The task's own start at DATA_BASE, and may lie further
 * apart than they were stored. */
static int fetch_features(rkre_exec *job, rkre_conv *conv, uint8_t *cbuf)
{
    const rkre_settings *set = &job->set;
    int64_t bank = job->model->soc->cbuf_bank_bytes / ENTRY_BYTES;
    int64_t first = (set->data_bank_end - set->data_bank_count) * bank;
    int64_t end = set->coupled ? set->data_bank_end * bank : set->weight_base;
    size_t row_size = (size_t)conv->width * conv->pixel_bytes;
    const int64_t *bases[] = {&set->data_base, &set->fetch_base};
    const int64_t *entries[] = {&set->data_entries, &set->row_entries};
    for (size_t i = 0; i < RKRE_COUNT(bases); i++) {
        if (first < 0 || *bases[i] < first || *bases[i] >= end || end > set->weight_base)
            return rkre_refuse(job, bases[i],
                               "not modelled, as it lies outside the features' banks");
        if ((size_t)*entries[i] * ENTRY_BYTES < row_size)
            return rkre_refuse(job, entries[i], "too few for a row of %zu bytes", row_size);
    }
    ring area = {cbuf + first * ENTRY_BYTES, (size_t)(end - first) * ENTRY_BYTES};
    size_t room = feature_room(job, conv, (size_t)(end - first));
    conv->rows_held = RKRE_MIN(room / (size_t)set->row_entries, (size_t)set->in_height);
    if (conv->rows_held < (size_t)set->in_height)
        rkre_warn(job, &set->weight_base, "only %zu of %" PRId64 " rows fit; the rest are wrong",
                  conv->rows_held, set->in_height);

    bool pads = conv->is_image && conv->type == RKRE_INT8;
    size_t left = pads ? (size_t)set->pad_left * conv->pixel_bytes : 0;
    conv->row_bytes = left + row_size + (pads ? (size_t)set->pad_right * conv->pixel_bytes : 0);
    int64_t rows = as_written(job, &set->dma_height);
    uint8_t *held =
        rkre_exec_scratch(job, RKRE_SCRATCH_FEATURES, (conv->rows_held + 1) * conv->row_bytes);
    if (!held || rkre_exec_charge(job, (uint64_t)rows * row_size, RKRE_WORK_PER_VALUE / 8) < 0)
        return -1;
    uint8_t *spare = held + conv->rows_held * conv->row_bytes;
    rkre_dma port = rkre_dma_open(job, &set->feature_address, 1);
    for (int64_t y = 0; y < rows && rkre_exec_status(job) == 0; y++) {
        read_row(&port, conv, y, spare);
        if ((y + 1) * set->data_entries <= end - first)
            ring_copy(area, (size_t)(set->fetch_base - first + y * set->data_entries) * ENTRY_BYTES,
                      spare, row_size, true);
    }
    if (pads && pad_image(job, conv, spare) < 0)
        return -1;
    for (size_t y = 0; y < conv->rows_held; y++) {
        uint8_t *row = held + y * conv->row_bytes;
        if (pads)
            memcpy(row, spare, conv->row_bytes);
        ring_copy(area,
                  (size_t)(set->data_base - first + (int64_t)y * set->row_entries) * ENTRY_BYTES,
                  row + left, row_size, false);
    }
    conv->features = held;
    rkre_spoil(conv->spoiled, sizeof conv->spoiled, 0);
    return rkre_exec_status(job);
}

/* An image's weights have the taps of a row side by side, and a depthwise int8 weight is the sum
 * of two. The second is the negated zero point, so its -128 stands for 128. WEIGHT_OFFSET may
 * hold it for all. */
static const uint8_t *rearrange(rkre_exec *job, rkre_conv *conv, const uint8_t *weights,
                                size_t size)
{
    rkre_settings *set = &job->set;
    bool single = set->weight_offset > 0;
    size *= single ? 2 : 1;
    uint8_t *out = rkre_exec_scratch(job, RKRE_SCRATCH_WEIGHTS, size);
    if (out && conv->depthwise) {
        for (size_t i = 0; i < size / 2; i++) {
            const int8_t *first = (const int8_t *)weights + (single ? i : i / 2 * 4 + i % 2);
            int64_t second = single ? set->weight_offset : first[2];
            ((int16_t *)out)[i] = (int16_t)(*first - (int8_t)-second);
        }
        conv->wide_weights = true;
        set->weight_bytes = (int64_t)size;
    }
    size_t height = (size_t)set->kernel_height, width = (size_t)set->kernel_width;
    size_t pitch = rkre_align(RKRE_IMAGE_LANES * width, RKRE_ATOM);
    for (size_t first = 0; out && conv->is_image && first < conv->kernels;
         first += conv->group_kernels) {
        size_t count = RKRE_MIN(conv->group_kernels, conv->kernels - first);
        for (size_t tap = 0; tap < conv->taps; tap++)
            rkre_copy_atoms(out + (first * conv->taps + tap * count) * RKRE_IMAGE_LANES,
                            RKRE_IMAGE_LANES,
                            weights + (first * height + tap / width * count) * pitch +
                                tap % width * RKRE_IMAGE_LANES,
                            pitch, RKRE_IMAGE_LANES, count);
    }
    return out;
}

/* Groups of kernels follow one another through the weights' banks. One that touches more banks
 * than there are overwrites itself, which gives every limit that rocket-userspace measured. */
static int check_groups(rkre_exec *job, const rkre_conv *conv, size_t room)
{
    size_t bank = job->model->soc->cbuf_bank_bytes, bytes = group_bytes(job, conv);
    size_t total = (size_t)as_written(job, &job->set.weight_bytes);
    if (bytes > room)
        return rkre_hang(job, &job->set.weight_base, "a group of kernels needs %zu bytes", bytes);
    for (size_t at = 0, kernel = 0; at < total; at += bytes, kernel += conv->group_kernels)
        if (at % bank + RKRE_MIN(bytes, total - at) > rkre_align(room, bank))
            rkre_spoil_from(job, kernel, &job->set.weight_base,
                            "kernels from %zu on are wrong: their group touches too many banks",
                            kernel);
    return 0;
}

/* Of two cores that share a convolution, one loads the weights for both. */
static int fetch_weights(rkre_exec *job, rkre_conv *conv, uint8_t *cbuf)
{
    const rkre_settings *set = &job->set;
    const rkre_soc *soc = job->model->soc;
    size_t size = (size_t)as_written(job, &set->weight_bytes);
    size_t start = (size_t)set->weight_base * ENTRY_BYTES;
    size_t end = (size_t)RKRE_MIN(set->weight_bank_end, soc->cbuf_banks) * soc->cbuf_bank_bytes;
    bool in_rows = conv->is_image && size != conv->kernels * conv->taps * RKRE_IMAGE_LANES;
    bool rearranges = conv->type == RKRE_INT8 && (conv->depthwise || in_rows);
    if (end <= start)
        return rkre_hang(job, &set->weight_base, "no room is left for weights");
    if (rearranges && size > end - start)
        return rkre_refuse(job, &set->weight_bytes, "not modelled, as they do not fit their banks");
    if (!conv->depthwise && check_groups(job, conv, end - start) < 0)
        return -1;
    bool reuses = set->weight_reuse && (!set->coupled || set->weights_shared);
    if (reuses && size > end - start)
        rkre_spoil_from(job, 0, &set->weight_reuse, "%zu bytes of weights did not fit their banks",
                        size);
    conv->weights = cbuf + start;
    if (!reuses || size > end - start) {
        rkre_dma port = rkre_dma_open(job, &set->weight_address, RKRE_ATOM);
        if (!(conv->weights = rkre_dma_view(&port, size, RKRE_SCRATCH_WEIGHTS)))
            return -1;
        memcpy(cbuf + start, conv->weights, RKRE_MIN(size, end - start));
    }
    if (conv->is_image)
        conv->weight_channels = RKRE_IMAGE_LANES;
    if (rearranges)
        conv->weights = rearrange(job, conv, cbuf + start, size);
    return rkre_exec_status(job);
}

/* The CBUF is cleared when the first convolution after a reset comes. */
int rkre_shared_cbuf_fetch(rkre_exec *job, rkre_conv *conv)
{
    rkre_model *model = job->model;
    size_t size = (size_t)model->soc->cbuf_banks * model->soc->cbuf_bank_bytes;
    uint8_t *cbuf = rkre_exec_scratch(job, RKRE_SCRATCH_SHARED_CBUF, size);
    bool in_use = false;
    for (size_t i = 0; i < RKRE_MAX_CORES; i++)
        in_use |= model->cores[i].used && model->cores[i].feature_top;
    if (!cbuf)
        return -1;
    if (!in_use)
        memset(cbuf, 0, size);
    job->core->feature_top = 1;
    return fetch_weights(job, conv, cbuf) < 0 ? -1 : fetch_features(job, conv, cbuf);
}
