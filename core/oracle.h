/* What vouches for a result. Every verdict names one. */
#ifndef RKRE_CORE_ORACLE_H
#define RKRE_CORE_ORACLE_H

#include <string.h>

typedef enum rkre_oracle {
    RKRE_ORACLE_NONE,
    RKRE_ORACLE_MODEL,    /* the software NPU */
    RKRE_ORACLE_VENDOR,   /* what the vendor's runtime or compiler emits */
    RKRE_ORACLE_SILICON,  /* a board */
    RKRE_ORACLE_DOCUMENT, /* somebody's word, as evidence in a dictionary */
} rkre_oracle;

static inline const char *rkre_oracle_name(rkre_oracle oracle)
{
    static const char *const names[] = {"none", "model", "vendor", "silicon", "document"};
    return names[oracle];
}

/* RKRE_ORACLE_NONE for any other word. */
static inline rkre_oracle rkre_oracle_named(const char *name)
{
    rkre_oracle oracle = RKRE_ORACLE_DOCUMENT;
    while (oracle && strcmp(name, rkre_oracle_name(oracle)) != 0)
        oracle--;
    return oracle;
}

#endif
