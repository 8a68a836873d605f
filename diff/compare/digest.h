/* Differences as text: one by one, or with repeats gathered into a line each. */
#ifndef RKRE_DIFF_COMPARE_DIGEST_H
#define RKRE_DIFF_COMPARE_DIGEST_H

#include "core/map.h"
#include "diff/compare/allow.h"

/* `allowed` may be NULL in all of these. */
void rkre_difference_json(const rkre_difference *difference, const rkre_allowance *allowed,
                          rkre_text *text);
void rkre_difference_line(const rkre_difference *difference, const rkre_allowance *allowed,
                          bool colour, rkre_text *text);

/* A zeroed digest is empty. */
typedef struct rkre_digest {
    struct rkre_digest_group *groups;
    size_t count, capacity;
    rkre_map by_name;
} rkre_digest;

/* `allowed` must outlive the digest. */
int rkre_digest_add(rkre_digest *digest, const rkre_difference *difference,
                    const rkre_allowance *allowed, rkre_error *err);
/* Part by part, with what is allowed last. */
void rkre_digest_text(const rkre_digest *digest, bool colour, rkre_text *text);
void rkre_digest_free(rkre_digest *digest);

#endif
