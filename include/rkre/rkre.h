/* librkre: matrix products and convolutions on the Rockchip NPU, or on the software NPU when there
 * is no board.
 *
 *     rkre_error err;
 *     rkre_npu *npu = rkre_npu_open(NULL, &err);
 *     rkre_weights *b = rkre_weights_create(npu, RKRE_TYPE_FP16, k, n, data, RKRE_K_BY_N, &err);
 *     rkre_matmul(b, m, a, c, &err);
 *
 * Threads may share an NPU and its weights, and make any calls at once, except that nothing may
 * use an object while or after it is destroyed. A call that fails returns NULL or -1 and fills
 * `err`, which may be NULL. The library never prints or exits.
 *
 * An NPU and its weights belong to the process that opened it, which a fork does not disturb. In
 * the child, calls that would use them fail, and closing or destroying them does nothing. The child
 * may open an NPU of its own. */
#ifndef RKRE_RKRE_H
#define RKRE_RKRE_H

#include <stddef.h>
#include <stdint.h>

#include <rkre/error.h>

#ifdef __cplusplus
extern "C" {
#endif

#define RKRE_API __attribute__((visibility("default")))

/* The type of A and B, as C holds it, and the type of the product. */
typedef enum rkre_type {
    RKRE_TYPE_FP16,  /* uint16_t, to float */
    RKRE_TYPE_INT8,  /* int8_t, to int32_t */
    RKRE_TYPE_INT4,  /* int8_t from -8 to 7, to int16_t, which saturates */
    RKRE_TYPE_BF16,  /* uint16_t, to float */
    RKRE_TYPE_TF32,  /* float, of which the NPU keeps 10 bits of mantissa, to float */
    RKRE_TYPE_INT16, /* int16_t, to int32_t, which saturates */
} rkre_type;

/* How the caller holds B. */
typedef enum rkre_order {
    RKRE_K_BY_N, /* b[k][n] */
    RKRE_N_BY_K, /* b[n][k], as a linear layer stores its weights */
} rkre_order;

/* How a product is cut into tasks. */
typedef enum rkre_plan_kind {
    RKRE_VENDOR_PLAN,
    RKRE_LEAST_TRAFFIC, /* moves the fewest bytes, for which the CPU may add up slices of K */
} rkre_plan_kind;

typedef struct rkre_npu rkre_npu;
typedef struct rkre_weights rkre_weights;

/* Zero every member that you do not set, `reserved` too. */
typedef struct rkre_npu_options {
    const char *device;    /* "virtual" (the default), "auto" for the board's NPU, or its node */
    const char *soc;       /* of the virtual NPU: "rk3588" (the default), "rk3576" or "rk3568" */
    const char *dict;      /* a folder that replaces the built-in dictionary */
    uint32_t cores;        /* that share each product; by default one, whichever is free */
    uint64_t domain_bytes; /* of weights in one IOMMU domain; by default and at most 3 GiB */
    uint32_t plan;         /* an rkre_plan_kind */
    uint32_t plan_rows;    /* the M that RKRE_LEAST_TRAFFIC packs weights for; by default 512 */
    uint64_t reserved[3];
} rkre_npu_options;

typedef struct rkre_npu_info {
    const char *name;        /* "rk3588 rknpu 0.9.8 (/dev/dri/card1)" */
    const char *oracle;      /* what vouches for products: "silicon" or "model" */
    uint64_t resident_bytes; /* of packed weights, now */
    uint64_t uploaded_bytes; /* of packed weights, since the NPU was opened */
    uint64_t products;       /* products and convolutions that succeeded */
    uint32_t domains;        /* that hold weights */
    uint64_t reserved[4];
} rkre_npu_info;

/* What the NPU does to the sums of fp16 or int8 weights before it stores them:
 *
 *     c = activation(sum + bias + residual)
 *
 * An int8 result is scaled after the bias, by scale / 2^shift and by its channel's `scales`. Then
 * 1 stands for `in_step`, and after the activation for `out_step`; `zero_point` is added last, and
 * is the residual's too. Zero every member that you do not set. The arrays are copied. */
typedef struct rkre_stages {
    uint32_t narrow;                  /* not 0: C has the type of A, not that of the sums */
    int32_t scale, shift, zero_point; /* a scale of 0 is 1 */
    const void *bias;                 /* [n], of the type of the sums */
    const float *scales;              /* [n] */
    /* "relu", "relu6", "sigmoid", "tanh", "silu", "gelu", "hardswish", "exp", "rsqrt" or "table" */
    const char *activation;
    const float *table; /* its values, evenly spaced from `low` to `high` */
    size_t table_size;
    /* Unless both are 0, inputs are clamped to these. exp and rsqrt always have a range: by default
     * -12 to 4, and 1/16 to 16. */
    double low, high;
    double in_step, out_step; /* by default 1/16, and `in_step` */
    uint64_t reserved[4];
} rkre_stages;

/* A convolution, whatever the size of its input. 0 counts as 1 for strides, dilations and groups.
 */
typedef struct rkre_conv_shape {
    uint32_t channels, kernels, groups;
    uint32_t kernel[2], stride[2], dilation[2]; /* down, then across */
    uint32_t pad[4];                            /* top, left, bottom, right */
    int32_t pad_value;                          /* of int8 */
    uint64_t reserved[4];
} rkre_conv_shape;

/* "0.1.0". */
RKRE_API const char *rkre_version(void);

/* `options` may be NULL. */
RKRE_API rkre_npu *rkre_npu_open(const rkre_npu_options *options, rkre_error *err);
/* Also destroys the weights that are left. NULL is ignored. */
RKRE_API void rkre_npu_close(rkre_npu *npu);
/* The strings last until the NPU is closed. */
RKRE_API void rkre_npu_get_info(rkre_npu *npu, rkre_npu_info *info);

/* Packs the dense matrix `b` into the NPU's memory, where it stays. The caller's copy is not needed
 * afterwards. K and N may be anything from 1. */
RKRE_API rkre_weights *rkre_weights_create(rkre_npu *npu, rkre_type type, uint32_t k, uint32_t n,
                                           const void *b, rkre_order order, rkre_error *err);
/* The same, with stages for every product of these weights. `stages` may be NULL. */
RKRE_API rkre_weights *rkre_weights_create_fused(rkre_npu *npu, rkre_type type, uint32_t k,
                                                 uint32_t n, const void *b, rkre_order order,
                                                 const rkre_stages *stages, rkre_error *err);
/* The same for the fp16 or int8 kernels b[kernels][channels / groups][kernel[0]][kernel[1]]. */
RKRE_API rkre_weights *rkre_weights_create_conv(rkre_npu *npu, rkre_type type,
                                                const rkre_conv_shape *shape, const void *b,
                                                const rkre_stages *stages, rkre_error *err);
/* NULL is ignored. */
RKRE_API void rkre_weights_destroy(rkre_weights *weights);

/* Computes c[m][n] = a[m][k] times the weights, and returns 0 when `c` is complete. */
RKRE_API int rkre_matmul(const rkre_weights *weights, uint32_t m, const void *a, void *c,
                         rkre_error *err);

/* The same, with a residual that has the shape and type of `c`, and may be `c` or NULL. */
RKRE_API int rkre_matmul_add(const rkre_weights *weights, uint32_t m, const void *a,
                             const void *residual, void *c, rkre_error *err);

/* Gives the rows and columns of a convolution's result for an input of that size. */
RKRE_API int rkre_convolved_size(const rkre_weights *weights, uint32_t height, uint32_t width,
                                 uint32_t size[2], rkre_error *err);
/* Computes c[kernels][size[0]][size[1]] from a[channels][height][width], with a residual as above.
 */
RKRE_API int rkre_convolve(const rkre_weights *weights, uint32_t height, uint32_t width,
                           const void *a, const void *residual, void *c, rkre_error *err);

/* Rounds floats to fp16 or bf16, to nearest with ties to even. */
RKRE_API void rkre_to_fp16(uint16_t *to, const float *from, size_t count);
RKRE_API void rkre_to_bf16(uint16_t *to, const float *from, size_t count);

#ifdef __cplusplus
}
#endif

#endif
