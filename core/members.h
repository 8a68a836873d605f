/* The JSON members of each kind of capture line, as tables that the reader and the writer share. */
#ifndef RKRE_CORE_MEMBERS_H
#define RKRE_CORE_MEMBERS_H

#include "core/event.h"

typedef enum rkre_member_type {
    RKRE_MEMBER_U32,
    RKRE_MEMBER_I32,
    RKRE_MEMBER_U64,
    RKRE_MEMBER_ADDRESS, /* 64 bits, as a hex string */
    RKRE_MEMBER_STRING,  /* a char array; left out when empty */
} rkre_member_type;

typedef struct rkre_member {
    const char *name; /* NULL ends a table */
    rkre_member_type type;
    size_t offset, size;
} rkre_member;

typedef struct rkre_event_format {
    const char *name;
    const rkre_member *members; /* of an rkre_event */
} rkre_event_format;

enum {
    RKRE_UNKNOWN_PARTS = 9,
    RKRE_AT_ZEROS = -1,
    RKRE_AT_LOST = -2,
    RKRE_DATA_ID_LENGTH = 16,
};

#define RKRE_DATA_MAGIC "RKREDATA"
#define RKRE_DATA_START (sizeof RKRE_DATA_MAGIC - 1 + RKRE_DATA_ID_LENGTH)

extern const rkre_event_format rkre_event_formats[RKRE_EVENT_OTHER + 1];
extern const rkre_member rkre_header_members[], rkre_runtime_members[]; /* of an rkre_header */
extern const rkre_member rkre_stamp_members[];                          /* of an rkre_event */
extern const rkre_member rkre_call_members[], rkre_task_members[];
/* By bit number of RKRE_UNKNOWN_*. */
extern const char *const rkre_unknown_names[RKRE_UNKNOWN_PARTS];
extern const char *const rkre_driver_names[3]; /* by rkre_driver; ends with NULL */

#endif
