/* A dictionary from a stranger goes through every generator, and its text through the Markdown
 * converter and `rkre reg`. */
#include <stdlib.h>
#include <string.h>

#include "dict/doc/doc.h"
#include "dict/doc/html.h"
#include "dict/lookup.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void look_up(const rkre_dict *dict, const char *subject, const char *setting, rkre_text *out)
{
    rkre_lookup lookup;
    if (rkre_lookup_start(dict, subject, &lookup, NULL) < 0)
        return;
    rkre_lookup_set(&lookup, setting, NULL);
    rkre_lookup_text(&lookup, out);
    rkre_lookup_json(&lookup, out);
}

static void generate(const rkre_dict *dict, rkre_text *out)
{
    size_t count;
    const rkre_register *registers = rkre_dict_registers(dict, &count);
    rkre_doc_html(&(rkre_doc){.dict = dict}, out);
    rkre_doc_header(dict, out);
    rkre_doc_xml(dict, out);
    for (size_t i = 0; i < count; i++) {
        look_up(dict, registers[i].name, registers[i].dispute, out);
        look_up(dict, registers[i].meaning, registers[i].dispute, out);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size);
    if (!text)
        return 0;
    rkre_text out = {0};
    rkre_html_from_markdown(&out, text);
    if (strstr(rkre_text_string(&out), "<script"))
        abort();
    rkre_dict *dict = rkre_dict_parse(rkre_soc_default(), "fuzz", text, strlen(text), NULL);
    if (dict)
        generate(dict, &out);
    rkre_dict_free(dict);
    rkre_text_free(&out);
    free(text);
    return 0;
}
