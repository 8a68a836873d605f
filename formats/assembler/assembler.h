/* What the parts of the assembler share. */
#ifndef RKRE_FORMATS_ASSEMBLER_ASSEMBLER_H
#define RKRE_FORMATS_ASSEMBLER_ASSEMBLER_H

#include "core/mapping.h"
#include "formats/assembler.h"
#include "formats/import/importer.h"

/* What is known of a task beyond its rkre_task, until its submit is complete. */
typedef struct rkre_task_plan {
    bool fixed; /* keeps its address even if the task before runs into it */
    /* Where a word is to take the next task's address or amount, counted from 1; 0 for none. */
    uint32_t link_word, amount_word;
} rkre_task_plan;

typedef struct rkre_assembler {
    rkre_importer importer;
    const rkre_mapping *file; /* or NULL */
    size_t released;
    bool by_aliases; /* the listing has version 1 */
    bool in_submit, in_task;
    bool has_trailer, has_amount; /* the task has a .trailer line, or states its amount */
    rkre_submit submit;
    rkre_task task;
    rkre_task_plan plan;
    rkre_task_plan *plans; /* one for each gathered task */
    size_t plan_capacity;
    rkre_text graph; /* the JSON of the .graph lines so far */
} rkre_assembler;

/* The next token of a line, which it cuts off; NULL after the last. */
char *rkre_asm_token(char **rest);
int rkre_asm_number(const char *text, int64_t least, int64_t most, int64_t *value, rkre_error *err);
/* A number, or "buf3+0x40". */
int rkre_asm_address(const rkre_assembler *assembler, const char *text, int64_t *address,
                     rkre_error *err);
/* A line that adds words, with its first token cut off. */
int rkre_asm_words(rkre_assembler *assembler, const char *first, char *rest, rkre_error *err);

#endif
