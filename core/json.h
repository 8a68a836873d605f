/* Reading JSON; core/output.h writes it.
 *
 *     json_t *file = rkre_json_parse(text.bytes, text.length, err);
 *     if (file && rkre_json_integer(file, "format") == 1)
 *         puts(rkre_json_text(file, "title"));
 */
#ifndef RKRE_CORE_JSON_H
#define RKRE_CORE_JSON_H

#include <jansson.h>

#include "core/error.h"

/* A whole file, in an encoding that core/lines.h takes. A repeated key is an error. */
json_t *rkre_json_parse(const char *bytes, size_t size, rkre_error *err);

/* A member. When it is absent or of another type, these give NULL, "" and 0. */
const char *rkre_json_string(const json_t *object, const char *key);
const char *rkre_json_text(const json_t *object, const char *key);
json_int_t rkre_json_integer(const json_t *object, const char *key);

#endif
