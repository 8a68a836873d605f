/* What the parts of the reference share as they write its Markdown. */
#ifndef RKRE_DICT_DOC_WRITER_H
#define RKRE_DICT_DOC_WRITER_H

#include "dict/doc/doc.h"

typedef struct rkre_doc_writer {
    const rkre_doc *doc;
    rkre_text *out;
    const rkre_register *registers;
    size_t register_count;
    json_t *names; /* of the registers, as keys */
    json_t *seen;  /* the entries of seen.json, by name */
} rkre_doc_writer;

/* Text from a dictionary, so that it stays text. Names of registers become links. */
void rkre_doc_put_text(const rkre_doc_writer *w, const char *text);
/* Moves `text` out in the same way, and leaves it empty. */
void rkre_doc_put_built(const rkre_doc_writer *w, rkre_text *text);
void rkre_doc_put_code(const rkre_doc_writer *w, const char *text);
/* A link to the section with the heading `name`. */
void rkre_doc_put_link(const rkre_doc_writer *w, const char *name);

/* The section of one register. */
void rkre_doc_put_register(const rkre_doc_writer *w, const rkre_register *reg);
void rkre_doc_put_example(const rkre_doc_writer *w);
/* The same, without the registers that are 0. */
void rkre_doc_put_short_example(const rkre_doc_writer *w, const rkre_doc_example *example);
/* Its chapter: variables, formulas and examples. */
void rkre_doc_put_operator(const rkre_doc_writer *w, const rkre_doc_operator *op);

#endif
