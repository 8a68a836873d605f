#include "core/json.h"

#include "core/lines.h"

json_t *rkre_json_parse(const char *bytes, size_t size, rkre_error *err)
{
    json_error_t problem;
    rkre_lines text;
    rkre_lines_start(&text, bytes, size);
    json_t *json =
        json_loadb((const char *)text.bytes, text.size, JSON_REJECT_DUPLICATES, &problem);
    rkre_lines_free(&text);
    if (!json)
        rkre_error_set(err, "line %d, column %d: not JSON: %s", problem.line, problem.column,
                       problem.text);
    return json;
}

const char *rkre_json_string(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

const char *rkre_json_text(const json_t *object, const char *key)
{
    const char *text = rkre_json_string(object, key);
    return text ? text : "";
}

json_int_t rkre_json_integer(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}
