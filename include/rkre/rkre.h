/* librkre: matrix products on the Rockchip NPU, or on the software NPU when there is no board.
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

typedef struct rkre_npu rkre_npu;
typedef struct rkre_weights rkre_weights;

/* Zero every member that you do not set, `reserved` too. */
typedef struct rkre_npu_options {
    const char *device;    /* "virtual" (the default), "auto" for the board's NPU, or its node */
    const char *soc;       /* of the virtual NPU: "rk3588" (the default) or "rk3568" */
    const char *dict;      /* a folder that replaces the built-in dictionary */
    uint32_t cores;        /* that share each product; by default one, whichever is free */
    uint64_t domain_bytes; /* of weights in one IOMMU domain; by default and at most 3 GiB */
    uint64_t reserved[4];
} rkre_npu_options;

typedef struct rkre_npu_info {
    const char *name;        /* "rk3588 rknpu 0.9.8 (/dev/dri/card1)" */
    const char *oracle;      /* what vouches for products: "silicon" or "model" */
    uint64_t resident_bytes; /* of packed weights, now */
    uint64_t uploaded_bytes; /* of packed weights, since the NPU was opened */
    uint64_t products;       /* calls of rkre_matmul that succeeded */
    uint32_t domains;        /* that hold weights */
    uint64_t reserved[4];
} rkre_npu_info;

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
/* NULL is ignored. */
RKRE_API void rkre_weights_destroy(rkre_weights *weights);

/* Computes c[m][n] = a[m][k] times the weights, and returns 0 when `c` is complete. */
RKRE_API int rkre_matmul(const rkre_weights *weights, uint32_t m, const void *a, void *c,
                         rkre_error *err);

/* Rounds floats to fp16 or bf16, to nearest with ties to even. */
RKRE_API void rkre_to_fp16(uint16_t *to, const float *from, size_t count);
RKRE_API void rkre_to_bf16(uint16_t *to, const float *from, size_t count);

#ifdef __cplusplus
}
#endif

#endif
