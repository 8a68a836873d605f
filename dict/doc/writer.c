#include "dict/doc/writer.h"

#include <ctype.h>
#include <string.h>

#define NAME_LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"

void rkre_doc_put_link(const rkre_doc_writer *w, const char *name)
{
    rkre_text_printf(w->out, "[%s](#", name);
    for (const char *at = name; *at; at++)
        if (isalnum((unsigned char)*at) || strchr("_-. ", *at))
            rkre_text_printf(w->out, "%c", *at == ' ' ? '-' : tolower((unsigned char)*at));
    rkre_text_puts(w->out, ")");
}

void rkre_doc_put_text(const rkre_doc_writer *w, const char *text)
{
    while (*text) {
        /* An underscore is markup only at the start of a word. */
        size_t length = *text == '_' ? 0 : strspn(text, NAME_LETTERS);
        char word[128] = "";
        memcpy(word, text, length < sizeof word ? length : 0);
        if (json_object_get(w->names, word))
            rkre_doc_put_link(w, word);
        else if (length)
            rkre_text_add(w->out, text, length);
        else if (strchr("\\`*_[]<>|&#~$", *text))
            rkre_text_printf(w->out, "\\%c", *text);
        else
            rkre_text_add(w->out, iscntrl((unsigned char)*text) ? " " : text, 1);
        text += length ? length : 1;
    }
}

void rkre_doc_put_built(const rkre_doc_writer *w, rkre_text *text)
{
    rkre_doc_put_text(w, rkre_text_string(text));
    w->out->failed |= text->failed;
    rkre_text_free(text);
}

void rkre_doc_put_code(const rkre_doc_writer *w, const char *text)
{
    rkre_text_puts(w->out, "`");
    for (const char *at = text; *at; at++) {
        bool breaks_out = *at == '`' || *at == '|' || iscntrl((unsigned char)*at);
        rkre_text_add(w->out, breaks_out ? " " : at, 1);
    }
    rkre_text_puts(w->out, "`");
}
