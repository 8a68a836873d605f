#include "npu/model/number.h"

enum {
    FP16_NAN = 0x7c01 /* the one that a board writes, in ork-driver's capture */
};

void rkre_lane_load(rkre_dtype type, const uint8_t *atoms, unsigned lane, size_t count,
                    double *values)
{
    if (type == RKRE_FP16) {
        for (size_t i = 0; i < count; i++) {
            uint16_t bits;
            memcpy(&bits, atoms + i * RKRE_ATOM + lane * sizeof bits, sizeof bits);
            values[i] = rkre_half_to_float(bits);
        }
        return;
    }
    for (size_t i = 0; i < count; i++)
        values[i] = rkre_dtype_load(type, atoms + i * RKRE_ATOM, lane);
}

static uint16_t to_fp16(double value)
{
    return isnan(value) ? FP16_NAN : rkre_fp16_from_float((float)value);
}

/* The loop is repeated for each type so that the choice of type stays out of it. */
#define STORE(element, expression)                                                                 \
    for (size_t i = 0; i < count; i++) {                                                           \
        element stored = (element)(expression);                                                    \
        memcpy(atoms + i * RKRE_ATOM + lane * sizeof stored, &stored, sizeof stored);              \
    }

void rkre_lane_store(rkre_dtype type, uint8_t *atoms, unsigned lane, size_t count,
                     const double *values)
{
    switch (type) {
    case RKRE_INT8:
        STORE(int8_t, rkre_clamp(values[i], INT8_MIN, INT8_MAX));
        break;
    case RKRE_INT16:
        STORE(int16_t, rkre_clamp(values[i], INT16_MIN, INT16_MAX));
        break;
    case RKRE_INT32:
        STORE(int32_t, rkre_saturate_int32(values[i]));
        break;
    case RKRE_FP16:
        STORE(uint16_t, to_fp16(values[i]));
        break;
    default:
        /* Processors differ in the NaN that they make. */
        STORE(float, isnan(values[i]) ? NAN : values[i]);
        break;
    }
}
