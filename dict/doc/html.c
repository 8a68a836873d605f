#include "dict/doc/html.h"

#include <inttypes.h>
#include <string.h>

#include "core/assets.h"
#include "core/output.h"
#include "dict/doc/doc.h"

void rkre_html_escape(rkre_text *text, const char *bytes, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        if (bytes[i] == '&')
            rkre_text_puts(text, "&amp;");
        else if (bytes[i] == '<')
            rkre_text_puts(text, "&lt;");
        else if (bytes[i] == '>')
            rkre_text_puts(text, "&gt;");
        else if (bytes[i] == '"')
            rkre_text_puts(text, "&quot;");
        else
            rkre_text_add(text, &bytes[i], 1);
    }
}

void rkre_html_asset(rkre_text *text, const char *path)
{
    const char *bytes = rkre_asset(path, NULL), *ending = strrchr(path, '.');
    if (!bytes)
        text->failed = true;
    else if (strcmp(ending, ".css") == 0)
        rkre_text_printf(text, "<style>\n%s</style>\n", bytes);
    else if (strcmp(ending, ".js") == 0)
        rkre_text_printf(text, "<script>\n%s</script>\n", bytes);
    else
        rkre_text_puts(text, bytes);
}

void rkre_html_start(rkre_text *text, const char *title)
{
    rkre_text safe = {0};
    rkre_text_safe(&safe, title);
    rkre_text_puts(text, "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
                         "<meta name=\"viewport\" content=\"width=device-width\">\n"
                         "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src "
                         "'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src "
                         "data:\">\n<link rel=\"icon\" href=\"data:,\">\n<title>");
    rkre_html_escape(text, safe.bytes, safe.length);
    rkre_text_puts(text, "</title>\n");
    rkre_html_asset(text, "dict/doc/page.css");
    rkre_html_asset(text, "dict/doc/page.js");
    rkre_text_puts(text, "</head>\n<body>\n");
    text->failed |= safe.failed;
    rkre_text_free(&safe);
}

void rkre_html_guard_json(rkre_text *text, size_t start)
{
    if (!strchr(rkre_text_string(text) + start, '<'))
        return;
    rkre_text guarded = {.failed = text->failed};
    for (size_t i = 0; i < text->length; i++) {
        if (i >= start && text->bytes[i] == '<')
            rkre_text_puts(&guarded, "\\u003c");
        else
            rkre_text_add(&guarded, &text->bytes[i], 1);
    }
    rkre_text_free(text);
    *text = guarded;
}

static void put_field(const rkre_field *field, rkre_text *json)
{
    rkre_begin_object(json, NULL);
    rkre_put(json, "name", field->name, "low", field->low, "width", field->width, "kind",
             rkre_field_kind_name(field->kind), "scale", field->scale);
    rkre_begin_object(json, "values");
    for (size_t i = 0; i < field->value_count; i++) {
        char key[16];
        snprintf(key, sizeof key, "%" PRIu32, field->values[i].value);
        rkre_put(json, key, field->values[i].name);
    }
    rkre_end_object(json);
    rkre_put(json, "meaning", field->meaning);
    rkre_end_object(json);
}

void rkre_html_dictionary(rkre_text *text, const rkre_dict *dict)
{
    size_t count;
    const rkre_register *registers = rkre_dict_registers(dict, &count);
    rkre_text_puts(text, "<script id=\"registers\" type=\"application/jsonl\">\n");
    size_t start = text->length;
    for (const rkre_register *reg = registers; reg < registers + count; reg++) {
        rkre_begin_object(text, NULL);
        rkre_put(text, "offset", reg->offset, "name", reg->name, "meaning", reg->meaning, "port",
                 (int)reg->port, "known", reg->known_mask);
        rkre_begin_array(text, "fields");
        for (size_t i = 0; i < reg->field_count; i++)
            put_field(&reg->fields[i], text);
        rkre_end_array(text);
        rkre_end_line(text);
    }
    if (!text->failed)
        rkre_html_guard_json(text, start);
    rkre_text_puts(text, "</script>\n");
}

void rkre_html_end(rkre_text *text)
{
    rkre_text_puts(text, "</body>\n</html>\n");
}

void rkre_doc_html_part(const rkre_doc *doc, rkre_text *text)
{
    rkre_text markdown = {0};
    rkre_doc_markdown(doc, &markdown);
    rkre_html_asset(text, "dict/doc/reference.css");
    rkre_text_puts(text, "<div id=\"reference\">\n<nav><input id=\"search\" type=\"search\" "
                         "aria-label=\"Search\" placeholder=\"Search: name, offset, text\">"
                         "<p id=\"found\" role=\"status\"></p><div id=\"index\"></div></nav>\n"
                         "<article>\n");
    rkre_html_from_markdown(text, rkre_text_string(&markdown));
    rkre_text_puts(text, "</article>\n</div>\n");
    rkre_html_asset(text, "dict/doc/reference.js");
    text->failed |= markdown.failed;
    rkre_text_free(&markdown);
}

void rkre_doc_html(const rkre_doc *doc, rkre_text *text)
{
    char title[64];
    snprintf(title, sizeof title, "%s NPU reference", rkre_dict_soc(doc->dict)->title);
    rkre_html_start(text, title);
    rkre_html_dictionary(text, doc->dict);
    rkre_doc_html_part(doc, text);
    rkre_html_end(text);
}
