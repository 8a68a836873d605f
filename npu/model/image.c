#include "npu/model/image.h"

#include "npu/model/number.h"

enum {
    /* ARGB_IN for images of one to four channels */
    IMAGE_OF_ONE = 8,
    IMAGE_OF_FOUR = 11,
    /* PER_CHANNEL_CVT_EN, as the vendor sets it: the bytes of an atom that hold whole pixels */
    CONVERTS_THREE = 0xfff,
    CONVERTS_ALL = 0xffff,
    CONVERTERS = 4, /* which the channels take in turn */
};

static int check_converter(rkre_exec *job, const rkre_conv *conv)
{
    const rkre_settings *set = &job->set;
    if (set->cvt_bypass && !set->data_sign && conv->type == RKRE_INT8)
        return rkre_refuse(job, &set->data_sign, "unsigned input needs the converter");
    if (set->cvt_bypass)
        return 0;
    if (conv->type != RKRE_INT8)
        return rkre_refuse(job, &set->cvt_bypass, "the converter is modelled only for 8 bits");
    if (rkre_exec_expect(job, &set->cvt_rounding, 0) < 0)
        return -1;
    bool three = conv->is_image && conv->real_channels == 3;
    return rkre_exec_expect(job, &set->cvt_lanes, three ? CONVERTS_THREE : CONVERTS_ALL);
}

int rkre_image_check(rkre_exec *job, const rkre_conv *conv)
{
    const rkre_settings *set = &job->set;
    if (check_converter(job, conv) < 0 ||
        rkre_exec_expect(job, &set->nonalign_dma, conv->is_image) < 0)
        return -1;
    if (!conv->is_image)
        return 0;
    if (set->argb_in < IMAGE_OF_ONE || set->argb_in > IMAGE_OF_FOUR || conv->depthwise ||
        (conv->type != RKRE_INT8 && conv->type != RKRE_FP16))
        return rkre_refuse(job, &set->argb_in, "not modelled");
    if (conv->channels > conv->group_channels)
        return rkre_refuse(job, &set->in_channels, "not modelled for an image");
    if (rkre_exec_expect(job, &set->group_line_off, 1) < 0)
        return -1;
    return rkre_exec_expect(job, &set->in_channels_real, set->argb_in - IMAGE_OF_ONE + 1);
}

static void convert_channel(const rkre_conv *conv, size_t channel, uint8_t *row)
{
    const rkre_settings *set = conv->set;
    size_t which = channel % CONVERTERS;
    double scale = rkre_operand16(set->all[RKRE_SETTING_cvt_scale_0 + which], false) *
                   rkre_shift_factor(set->all[RKRE_SETTING_cvt_shift_0 + which]);
    double offset = rkre_operand16(set->all[RKRE_SETTING_cvt_offset_0 + which], false);
    double before = set->cvt_type ? offset : 0, after = offset - before;

    for (int64_t x = 0; x < conv->width; x++) {
        uint8_t *byte = row + (size_t)x * conv->pixel_bytes + channel;
        double value = set->data_sign ? (int8_t)*byte : *byte;
        value = rkre_round_even((value + before) * scale) + after;
        *byte = (uint8_t)(int8_t)rkre_clamp(value, INT8_MIN, INT8_MAX);
    }
}

void rkre_image_convert(const rkre_conv *conv, uint8_t *row)
{
    for (size_t channel = 0; !conv->set->cvt_bypass && channel < conv->real_channels; channel++)
        convert_channel(conv, channel, row);
}

void rkre_image_fetch_row(rkre_dma *dma, const rkre_conv *conv, int64_t y, uint8_t *row)
{
    int64_t pixel_bytes = (int64_t)conv->pixel_bytes;
    const rkre_soc *soc = dma->job->model->soc;
    int64_t unit = rkre_soc_has(soc, RKRE_TRAIT_IMAGE_STRIDE_ATOMS) ? soc->atom_bytes : pixel_bytes;
    rkre_dma_read(dma, y * conv->set->line_stride * unit, row, (size_t)(conv->width * pixel_bytes));
    rkre_image_convert(conv, row);
}
