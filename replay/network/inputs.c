/* Turns floats into a model's input, with the very rounding of librknnrt 1.6.0, and sets up the
 * tasks that fetch an image as that runtime does. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/dtype.h"
#include "core/stored.h"
#include "core/util.h"
#include "core/word.h"
#include "dict/fields.h"
#include "replay/network/internal.h"

enum {
    CONVERTER_SCALE_BITS = 15,
    CONVERTER_CHANNELS = 4,
};

/* Where pad columns read a converted zero, an image whose zero point is the least int8 is stored
 * unsigned, and the converter moves it back. */
static bool is_stored_unsigned(const rkre_network *network, const rkre_graph_tensor *tensor)
{
    return rkre_soc_has(network->model->soc, RKRE_TRAIT_ZERO_PAD_COLUMNS) &&
           rkre_stored_image_pitch(tensor) && !strcmp(tensor->type, "int8") &&
           tensor->zero_point == INT8_MIN;
}

/* The CPU does to an image what the CNA's converter would: a scale of 15 bits, and an offset that
 * is a whole number. */
static void quantize_image(const rkre_graph_tensor *tensor, float mean, float deviation,
                           float *values, uint64_t count)
{
    int exponent;
    float fraction = frexpf(1 / (deviation * (float)tensor->scale), &exponent);
    float scale =
        ldexpf(roundf(ldexpf(fraction, CONVERTER_SCALE_BITS)), exponent - CONVERTER_SCALE_BITS);
    float offset =
        nearbyintf((float)tensor->zero_point - mean / (deviation * (float)tensor->scale));
    for (uint64_t i = 0; i < count; i++)
        values[i] = values[i] * scale + offset;
}

static void normalize(const rkre_graph_tensor *tensor, float mean, float deviation, float *values,
                      uint64_t count)
{
    if (tensor->quantized && rkre_stored_image_pitch(tensor)) {
        quantize_image(tensor, mean, deviation, values, count);
        return;
    }
    for (uint64_t i = 0; i < count; i++) {
        values[i] = (values[i] - mean) / deviation;
        if (tensor->quantized)
            values[i] = (float)(values[i] / tensor->scale + tensor->zero_point);
    }
}

int rkre_network_set_input(rkre_network *network, size_t input, const float *values,
                           uint64_t *overflowed, rkre_error *err)
{
    const rkre_rknn *model = network->model;
    const rkre_rknn_input *rule = &model->inputs[input];
    uint32_t position = model->graph->inputs.items[input];
    rkre_graph_tensor tensor = model->graph->tensors[position];
    uint64_t count = rkre_shape_count(&tensor.shape);
    float *stored = malloc((count + 1) * sizeof *stored);
    if (!stored)
        return rkre_fail_memory(err);
    /* Only the first channels of a tensor of four dimensions have means of their own. */
    uint64_t channels = tensor.shape.rank == 4 ? tensor.shape.sizes[1] : 1;
    uint64_t plane = tensor.shape.rank == 4 ? tensor.shape.sizes[2] * tensor.shape.sizes[3] : count;
    memcpy(stored, values, count * sizeof *stored);
    for (uint64_t at = 0; at < count; at += plane) {
        uint64_t channel = at / plane % channels;
        channel = channel < RKRE_COUNT(rule->means) ? channel : 0;
        normalize(&tensor, rule->means[channel], rule->deviations[channel], stored + at, plane);
    }
    if (is_stored_unsigned(network, &tensor)) {
        for (uint64_t i = 0; i < count; i++)
            stored[i] = nearbyintf(stored[i]) - INT8_MIN;
        tensor.type = "uint8";
    }
    for (uint64_t i = 0, halves = strcmp(tensor.type, "fp16") ? 0 : count; i < halves; i++)
        *overflowed +=
            isfinite(values[i]) && isinf(rkre_fp16_to_float(rkre_fp16_from_float(stored[i])));
    tensor.quantized = false;
    int status = rkre_network_write(network, position, &tensor, stored, err);
    free(stored);
    return status;
}

typedef struct task_words {
    uint64_t *words;
    uint32_t count;
} task_words;

/* NULL when the chip has no such field, or the task does not write it. */
static uint64_t *word_of(task_words task, const rkre_field *field)
{
    for (uint32_t i = task.count; field && !field->derived && i-- > 0;)
        if (task.words[i] && rkre_word_offset(task.words[i]) == field->offset)
            return &task.words[i];
    return NULL;
}

static int64_t get(task_words task, const rkre_field *field)
{
    const uint64_t *word = word_of(task, field);
    return word ? rkre_field_quantity(field, rkre_word_value(*word)) : 0;
}

static void set(task_words task, const rkre_field *field, int64_t quantity)
{
    uint64_t *word = word_of(task, field);
    uint32_t bits;
    if (field && word && rkre_field_encode(field, quantity, &bits))
        *word = rkre_word_with_value(*word, rkre_field_set(field, rkre_word_value(*word), bits));
}

/* The file sets the converter up for raw pixels, or not at all. */
static void bypass_converter(const rkre_dict *dict, const rkre_graph_tensor *image, task_words task)
{
    const rkre_fields *f = rkre_dict_bindings(dict);
    /* A chip with an enable in its place binds the bypass to a formula of that. */
    if (f->cvt_bypass && f->cvt_bypass->derived)
        set(task, rkre_dict_field(dict, f->cvt_bypass->full_name, NULL), 0);
    set(task, f->cvt_bypass, 1);
    set(task, f->cvt_type, 0);
    set(task, f->data_sign, strcmp(image->type, "int8") == 0);
    for (size_t channel = 0; channel < CONVERTER_CHANNELS; channel++) {
        set(task, f->all[RKRE_SETTING_cvt_shift_0 + channel], 0);
        set(task, f->all[RKRE_SETTING_cvt_scale_0 + channel], 1);
        set(task, f->all[RKRE_SETTING_cvt_offset_0 + channel], 0);
    }
    set(task, f->cvt_lanes, image->shape.sizes[1] == 3 ? 0xfff : 0xffff);
}

/* After bypass_converter, which leaves it changing nothing. */
static void keep_converter(const rkre_network *network, const rkre_dict *dict,
                           const rkre_graph_tensor *image, task_words task)
{
    const rkre_fields *f = rkre_dict_bindings(dict);
    bool shifts = is_stored_unsigned(network, image), converts = !strcmp(image->type, "int8");
    set(task, f->cvt_bypass, !converts);
    set(task, f->data_sign, !shifts);
    set(task, f->cvt_lanes, converts ? ((1 << image->shape.sizes[1]) - 1) * 0x111 : 0);
    for (size_t channel = 0; shifts && channel < image->shape.sizes[1]; channel++)
        set(task, f->all[RKRE_SETTING_cvt_offset_0 + channel], INT8_MIN);
}

/* Both hold a byte for each channel. One passes the converter, and the file has it for raw pixels.
 * Toolkit 1.6.2 gives the other only its first byte. */
static void pad_with_zero_point(const rkre_network *network, const rkre_dict *dict,
                                const rkre_graph_tensor *image, task_words task)
{
    const rkre_fields *f = rkre_dict_bindings(dict);
    int64_t pixel = 0;
    if (strcmp(image->type, "int8") != 0)
        return;
    for (size_t channel = 0; channel < image->shape.sizes[1]; channel++)
        pixel = pixel << 8 | (uint8_t)image->zero_point;
    set(task, f->pad_value, pixel);
    set(task, f->image_pad, is_stored_unsigned(network, image) ? 0 : pixel);
}

/* The file's addresses count on padded rows, and its strides do not. */
static void pad_rows(const rkre_dict *dict, const rkre_graph_tensor *image, task_words task)
{
    const rkre_fields *f = rkre_dict_bindings(dict);
    const rkre_soc *soc = rkre_dict_soc(dict);
    int64_t width = (int64_t)image->shape.sizes[3], pitch = (int64_t)rkre_stored_image_pitch(image);
    if (!width || pitch == width)
        return;
    if (rkre_soc_has(soc, RKRE_TRAIT_IMAGE_STRIDE_ATOMS)) {
        int64_t pixel_bytes = (int64_t)image->shape.sizes[1] * (strstr(image->type, "16") ? 2 : 1);
        set(task, f->line_stride, pitch * pixel_bytes / soc->atom_bytes);
    } else if (get(task, f->line_stride) == width) {
        if (get(task, f->in_width) == width)
            set(task, f->in_width, pitch);
        set(task, f->line_stride, pitch);
        set(task, f->surface_stride, get(task, f->surface_stride) / width * pitch);
    }
}

static const rkre_graph_tensor *image_at(const rkre_network *network, uint64_t address)
{
    const rkre_graph *graph = network->model->graph;
    for (size_t i = 0; i < graph->inputs.count; i++) {
        const rkre_graph_tensor *tensor = &graph->tensors[graph->inputs.items[i]];
        if (address - network->addresses[graph->inputs.items[i]] < tensor->bytes &&
            tensor->shape.rank == 4 && rkre_stored_image_pitch(tensor))
            return tensor;
    }
    return NULL;
}

void rkre_network_prepare_images(const rkre_network *network, uint64_t *words)
{
    const rkre_rknn *model = network->model;
    const rkre_dict *dict = rkre_device_about(network->device)->dict;
    const rkre_fields *f = rkre_dict_bindings(dict);
    for (size_t i = 0; i < model->task_count; i++) {
        const rkre_task *own = &model->tasks[i];
        task_words task = {words + (own->words - model->words), own->amount};
        const rkre_graph_tensor *image =
            get(task, f->argb_in) ? image_at(network, (uint64_t)get(task, f->feature_address))
                                  : NULL;
        if (image) {
            bypass_converter(dict, image, task);
            if (rkre_soc_has(model->soc, RKRE_TRAIT_ZERO_PAD_COLUMNS)) {
                keep_converter(network, dict, image, task);
                pad_with_zero_point(network, dict, image, task);
            }
            pad_rows(dict, image, task);
        }
    }
}
