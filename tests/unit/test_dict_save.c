#include <fnmatch.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "core/assets.h"
#include "dict/save.h"

static json_t *parse(const char *text)
{
    json_t *json = json_loads(text, 0, NULL);
    assert_non_null(json);
    return json;
}

/* No command updates a chip's limits or bindings, so those keep the layout that reads best. */
static bool is_updated_by_commands(const char *path)
{
    return fnmatch("dict/*/*.json", path, 0) == 0 && fnmatch("*/soc.json", path, 0) != 0 &&
           fnmatch("*/bindings.json", path, 0) != 0;
}

static void built_in_files_are_canonical(void **state)
{
    (void)state;
    int checked = 0;
    for (const rkre_asset_entry *asset = rkre_assets; asset->path; asset++) {
        if (!is_updated_by_commands(asset->path))
            continue;
        json_t *file = parse(asset->bytes);
        rkre_text text = {0};
        rkre_dict_format(file, &text);
        if (strcmp(rkre_text_string(&text), asset->bytes) != 0)
            fail_msg("%s is not in the layout of rkre_dict_format", asset->path);
        rkre_text_free(&text);
        json_decref(file);
        checked++;
    }
    assert_true(checked > 0);
}

static void a_formula_takes_one_line(void **state)
{
    (void)state;
    json_t *file = parse("{\"order\":[\"a\",\"b\"],\"fields\":[{\"x\":1,\"y\":[2]},{}],\"e\":[]}");
    rkre_text text = {0};
    rkre_dict_format(file, &text);
    assert_string_equal(text.bytes, "{\n  \"order\": [\"a\", \"b\"],\n  \"fields\": [\n"
                                    "    {\"x\": 1, \"y\": [2]},\n    {}\n  ],\n  \"e\": []\n}\n");
    rkre_text_free(&text);
    json_decref(file);
}

static int add(json_t *file, const char *name, rkre_evidence evidence)
{
    return rkre_dict_add_evidence(file, name, &evidence, NULL);
}

static json_t *evidence_of(json_t *file, const char *name)
{
    return json_object_get(rkre_dict_json_find(file, name), "evidence");
}

static void evidence_only_grows(void **state)
{
    (void)state;
    json_t *file = parse("{\"registers\":[{\"name\":\"R\",\"fields\":[{\"name\":\"F\"}],"
                         "\"evidence\":[{\"source\":\"Mesa\",\"oracle\":\"document\","
                         "\"confidence\":\"high\"}]}]}");
    assert_int_equal(add(file, "R.F", (rkre_evidence){"Mesa", "document", "high", ""}), 0);
    assert_null(evidence_of(file, "R.F"));
    assert_int_equal(add(file, "R.F", (rkre_evidence){"x", "model", "low", "once"}), 1);
    assert_int_equal(add(file, "R.F", (rkre_evidence){"x", "model", "high", ""}), 1);
    assert_int_equal(add(file, "R.F", (rkre_evidence){"x", "model", "medium", "less"}), 0);
    assert_int_equal(add(file, "R.F", (rkre_evidence){"x", "silicon", "low", ""}), 1);
    json_t *expected =
        parse("[{\"source\":\"Mesa\",\"oracle\":\"document\",\"confidence\":\"high\"},"
              "{\"source\":\"x\",\"oracle\":\"model\",\"confidence\":\"high\",\"note\":\"once\"},"
              "{\"source\":\"x\",\"oracle\":\"silicon\",\"confidence\":\"low\"}]");
    assert_true(json_equal(evidence_of(file, "R.F"), expected));
    assert_int_equal(json_array_size(evidence_of(file, "R")), 1);

    assert_int_equal(add(file, "R", (rkre_evidence){"virtual", "silicon", "high", ""}), -1);
    assert_int_equal(add(file, "R", (rkre_evidence){"x", "hearsay", "high", ""}), -1);
    assert_int_equal(add(file, "R.G", (rkre_evidence){"x", "model", "high", ""}), -1);
    json_decref(expected);
    json_decref(file);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(built_in_files_are_canonical),
        cmocka_unit_test(a_formula_takes_one_line),
        cmocka_unit_test(evidence_only_grows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
