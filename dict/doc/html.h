/* Pieces of self-contained pages. */
#ifndef RKRE_DICT_DOC_HTML_H
#define RKRE_DICT_DOC_HTML_H

#include "core/text.h"
#include "dict/dict.h"

/* Text for HTML or XML, in an element or a quoted attribute. */
void rkre_html_escape(rkre_text *text, const char *bytes, size_t length);
/* Everything up to and including <body>, with page.css and a policy that forbids any request. */
void rkre_html_start(rkre_text *text, const char *title);
void rkre_html_end(rkre_text *text);
/* Keeps the JSON from `start` on from ending its script element: any '<' is in a string. */
void rkre_html_guard_json(rkre_text *text, size_t start);
/* The registers and their fields, for the page's scripts. */
void rkre_html_dictionary(rkre_text *text, const rkre_dict *dict);
/* A built-in .css or .js file as its element; any other as it is. */
void rkre_html_asset(rkre_text *text, const char *path);

/* Converts the Markdown that the reference is written in: headings, paragraphs, lists, tables,
 * fenced code, and code, bold and links within a line. Each heading starts a section with GitHub's
 * anchor. Nothing passes as markup, and a link can only lead within the page. */
void rkre_html_from_markdown(rkre_text *text, const char *markdown);

#endif
