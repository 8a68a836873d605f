#include "formats/import/hex_tokens.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "core/digits.h"

enum {
    MOST_TOKENS = 1 << 24,
    WORD_DIGITS = 16,
    LONGEST_DECIMAL = 20,
};

static const char HEX_DIGITS[] = "0123456789abcdefABCDEF";

/* The state within one line. */
typedef struct scan {
    rkre_hex_tokens *tokens;
    const char *start;
    uint32_t line;
    uint64_t letters; /* a hash of those since the last run; 0 for none */
    uint32_t setting;
    bool in_run;
} scan;

/* Neither "#define" nor a count, as in "#12 0x0201000000b11040", starts a comment. */
static bool is_hash_comment(const char *text)
{
    if (text[0] != '#' || strncmp(text, "#define", strlen("#define")) == 0)
        return false;
    size_t digits = strspn(text + 1, "0123456789");
    return digits == 0 || digits > 6 || (text[1 + digits] != ' ' && text[1 + digits] != ':');
}

static bool is_url(const char *line, const char *at)
{
    return at[0] == '/' && at[1] == '/' && at - line >= 2 && at[-1] == ':' &&
           isalpha((unsigned char)at[-2]) && at[2] != ' ';
}

static void blank_comments(rkre_hex_tokens *tokens, char *line, uint32_t number)
{
    for (char *at = line; *at; at++) {
        bool spaced = at == line || at[-1] == ' ' || at[-1] == ',';
        if (tokens->in_comment) {
            tokens->in_comment = !(at[0] == '*' && at[1] == '/');
            if (!tokens->in_comment)
                *at++ = ' ';
            *at = ' ';
        } else if (at[0] == '/' && at[1] == '*' && (spaced || at[-1] != '.')) {
            tokens->in_comment = true;
            tokens->comment_line = number;
            *at++ = ' ';
            *at = ' ';
        } else if (is_url(line, at)) {
            at += strspn(at, "/") - 1;
        } else if ((at[0] == '/' && at[1] == '/') || (spaced && is_hash_comment(at))) {
            *at = '\0';
            return;
        }
    }
}

static int add_token(scan *state, rkre_hex_token token, rkre_error *err)
{
    rkre_hex_tokens *tokens = state->tokens;
    if (tokens->count == MOST_TOKENS)
        return rkre_fail(err, "has more than the limit of %d numbers", MOST_TOKENS);
    if (!state->in_run && state->letters) {
        const uint64_t *known = rkre_map_get(&tokens->settings, state->letters);
        state->setting = known ? (uint32_t)*known : (uint32_t)tokens->settings.count + 1;
        if (!rkre_map_put(&tokens->settings, state->letters, state->setting))
            return rkre_fail_memory(err);
    }
    token.line = state->line;
    token.setting = state->setting;
    token.first = !state->in_run;
    state->in_run = true;
    state->letters = 0;
    rkre_hex_token *slot = RKRE_PUSH(tokens->items, tokens->count, tokens->capacity);
    if (!slot)
        return rkre_fail_memory(err);
    *slot = token;
    return 0;
}

static void add_letters(scan *state, const char *text, size_t length)
{
    state->in_run = false;
    for (size_t i = 0; i < length; i++)
        if (!isdigit((unsigned char)text[i]))
            state->letters = state->letters * 0x100000001b3 + (unsigned char)text[i];
}

/* One long string of bytes, as `xxd -p` prints. */
static int add_bytes(scan *state, const char *text, size_t length, rkre_error *err)
{
    for (size_t i = 0; i < length; i += 2) {
        const char pair[3] = {text[i], text[i + 1]};
        rkre_hex_token token = {.value = rkre_leading_number(pair, 16), .digits = 2};
        if (add_token(state, token, err) < 0)
            return -1;
    }
    return 0;
}

/* Without a type, as in C's "ULL" or Rust's "u64", or an assembler's "h" for hex. */
static size_t strip_suffix(const char *text, size_t length)
{
    static const char *const suffixes[] = {"u64", "u32", "u8", "i64", "i32"};
    for (size_t i = 0; i < RKRE_COUNT(suffixes); i++) {
        size_t size = strlen(suffixes[i]);
        if (length > size && strncmp(text + length - size, suffixes[i], size) == 0)
            return length - size;
    }
    if (length > 8 && tolower((unsigned char)text[length - 1]) == 'h')
        return length - 1;
    while (length > 1 && strchr("uUlL", text[length - 1]))
        length--;
    return length;
}

/* False for text that was not meant as a number. */
static bool parse_token(const char *text, size_t length, rkre_hex_token *token)
{
    char digits[2 * WORD_DIGITS + 1];
    size_t count = 0, strange = 0;
    token->prefixed = length >= 2 && text[0] == '0' && tolower((unsigned char)text[1]) == 'x';
    length = strip_suffix(text, length);
    for (size_t i = token->prefixed ? 2 : 0; i < length && count < sizeof digits - 1; i++) {
        if (text[i] == '_' || text[i] == '\'')
            continue;
        strange += !isxdigit((unsigned char)text[i]);
        digits[count++] = text[i];
    }
    digits[count] = '\0';
    token->digits = (uint8_t)RKRE_MIN(count, (size_t)WORD_DIGITS);

    /* Python prints a list of words in decimal, where each has 17 digits or more. */
    bool decimal = !token->prefixed && count > WORD_DIGITS && count <= LONGEST_DECIMAL &&
                   digits[0] != '0' && strspn(digits, "0123456789") == count;
    token->damaged = !rkre_digits(digits, decimal ? 10 : 16, &token->value) || strange ||
                     (count > WORD_DIGITS && !decimal);
    bool near_miss = strange <= 1 && isdigit((unsigned char)digits[0]) &&
                     (count == 8 || (count >= WORD_DIGITS && count <= WORD_DIGITS + 1));
    return token->prefixed || !token->damaged || near_miss;
}

static size_t token_length(const char *text)
{
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || text[length] == '_' ||
           (length > 0 && text[length] == '\'' && isxdigit((unsigned char)text[length + 1])))
        length++;
    return length;
}

/* An index, an address or a timestamp: "[12]", "0x40:", "0x7f00 <regcmd+16>:". */
static size_t label_length(const char *text)
{
    if (text[0] == '[') {
        size_t inside = strspn(text + 1, " .:xX0123456789abcdefABCDEF");
        bool one_number = text[1 + inside] == ']' && inside < WORD_DIGITS;
        bool before_more = one_number || (text[1 + inside] == ']' && text[2 + inside] == ' ');
        return before_more ? inside + 2 : 0;
    }
    size_t length = strspn(text, "xX0123456789abcdefABCDEF");
    if (length > 0 && text[length] == ' ' && text[length + 1] == '<') {
        length += 2 + strcspn(text + length + 2, "> ");
        length += text[length] == '>';
    }
    return length > 0 && text[length] == ':' ? length + 1 : 0;
}

static bool follows_address_key(const scan *state, const char *text)
{
    static const char *const keys[] = {"addr=", "address=", "ptr=", "pointer=", "iova="};
    for (size_t i = 0; i < RKRE_COUNT(keys); i++) {
        size_t length = strlen(keys[i]);
        if (length <= (size_t)(text - state->start) && !strncasecmp(text - length, keys[i], length))
            return true;
    }
    return false;
}

static int read_token(scan *state, const char *text, size_t length, rkre_error *err)
{
    rkre_hex_token token = {.place = follows_address_key(state, text)};
    if (length > LONGEST_DECIMAL && length % 2 == 0 && strspn(text, HEX_DIGITS) == length)
        return add_bytes(state, text, length, err);
    if (!parse_token(text, length, &token)) {
        add_letters(state, text, length);
        return 0;
    }
    /* A short number after a whole word starts other columns, such as its register and value. */
    const rkre_hex_tokens *tokens = state->tokens;
    if (state->in_run && tokens->items[tokens->count - 1].digits > 12 && token.digits <= 8 &&
        (token.value || token.digits > 2))
        add_letters(state, "|", 1);
    return add_token(state, token, err);
}

/* xxd ends a row with its 16 bytes as text, which may look like hex or start a comment. */
static void cut_gloss(char *line)
{
    enum {
        OFFSET_DIGITS = 8,
        ROW_DIGITS = 32
    };
    if (strspn(line, HEX_DIGITS) != OFFSET_DIGITS || line[OFFSET_DIGITS] != ':')
        return;
    char *at = line + OFFSET_DIGITS + 1;
    size_t digits = 0;
    while (digits < ROW_DIGITS && at[0] == ' ' && isxdigit((unsigned char)at[1])) {
        size_t group = strspn(at + 1, HEX_DIGITS);
        digits += group;
        at += 1 + group;
    }
    size_t gap = strspn(at, " ");
    if (digits == ROW_DIGITS && gap >= 2 && strlen(at + gap) <= ROW_DIGITS / 2 &&
        strspn(at + gap, HEX_DIGITS) < OFFSET_DIGITS)
        *at = '\0';
}

static int read_line(rkre_importer *importer, void *tokens, char *line, rkre_error *err)
{
    scan state = {.tokens = tokens, .start = line, .line = (uint32_t)importer->lines.number};
    cut_gloss(line);
    blank_comments(tokens, line, state.line);
    for (const char *at = rkre_line_message(line); *at;) {
        size_t length = state.in_run ? 0 : label_length(at);
        if (length == 0 && (length = token_length(at)) > 0 &&
            read_token(&state, at, length, err) < 0)
            return -1;
        if (length == 0 && !strchr(" ,\"'`{}[]()\\", *at))
            add_letters(&state, at, 1);
        at += length ? length : 1;
    }
    return 0;
}

int rkre_hex_tokens_read(rkre_importer *importer, rkre_hex_tokens *tokens, rkre_error *err)
{
    if (rkre_importer_each_line(importer, read_line, tokens, err) < 0)
        return -1;
    if (tokens->in_comment)
        return rkre_fail(err, "line %u: a comment starts here and never ends",
                         tokens->comment_line);
    return 0;
}

void rkre_hex_tokens_free(rkre_hex_tokens *tokens)
{
    free(tokens->items);
    rkre_map_free(&tokens->settings);
}
