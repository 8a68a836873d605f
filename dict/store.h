/* Where the files of a dictionary come from: a folder, or the copy of dict/SOC/ in the program. */
#ifndef RKRE_DICT_STORE_H
#define RKRE_DICT_STORE_H

#include <jansson.h>

#include "core/soc.h"

enum {
    RKRE_DICT_VERSION = 1
};

typedef struct rkre_dict_file {
    json_t *json;   /* the caller's to release */
    char name[512]; /* for messages */
} rkre_dict_file;

/* Parses `file` ("registers.json") from FOLDER/SOC/ or FOLDER/, or the built-in one when `folder`
 * is NULL, and checks its "format" and "soc". 1 when read, 0 when absent, -1 on error; `err` has
 * a message in both of the latter cases. */
int rkre_dict_file_load(const rkre_soc *soc, const char *folder, const char *file,
                        rkre_dict_file *out, rkre_error *err);
/* The same for text in memory; 1 or -1. */
int rkre_dict_file_parse(const rkre_soc *soc, const char *name, const char *text, size_t length,
                         rkre_dict_file *out, rkre_error *err);

#endif
