/* How `rkre reg` and the reference put fields and words into text. */
#ifndef RKRE_DICT_SPELL_H
#define RKRE_DICT_SPELL_H

#include "core/text.h"
#include "dict/dict.h"

/* "13:4", or "13" for one bit. */
void rkre_spell_bits(const rkre_field *field, rkre_text *text);
/* A field's stored number, and what it stands for if that differs: "31 (32)", "2 (fp16)". `value`
 * is the register's. */
void rkre_spell_value(const rkre_field *field, uint32_t value, rkre_text *text);
/* "Mesa (document, high): note". */
void rkre_spell_evidence(const rkre_evidence *evidence, rkre_text *text);
/* What a word that writes no register does: padding, the marker or the start. False for others. */
bool rkre_spell_control_word(uint64_t word, rkre_text *text);

/* True when nothing better than low confidence backs the meaning. */
bool rkre_evidence_is_weak(const rkre_evidence *evidence, size_t count);

#endif
