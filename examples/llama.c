/* A Llama-style decoder with its projections on the NPU, in fp16. It reads the float checkpoints
 * of llama2.c, takes the prompt in one pass (prefill), and then decodes greedily, a token at a
 * time, against a cache of keys and values. The gate projection
 * has its SiLU fused in. Norms and attention stay on the CPU.
 *
 *     cc llama.c $(pkg-config --cflags --libs rkre) -lm -o llama
 *     ./llama -d auto -t tokenizer.bin -n 64 stories15M.bin "Once upon a time"
 */
#include <errno.h>
#include <math.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <rkre/rkre.h>

enum {
    TOKEN_START = 1,
    TOKEN_END = 2,
    FIRST_BYTE_TOKEN = 3,
    MAX_SIZE = 1 << 20,
    MAX_PIECE = 1024,
};

/* A checkpoint starts with this. A negative vocabulary means a classifier of its own. */
typedef struct config {
    int32_t dim, hidden, layers, heads, kv_heads, vocabulary, context;
} config;

enum {
    QUERY,
    KEY,
    VALUE,
    OUTPUT,
    GATE,
    DOWN,
    UP,
    PROJECTIONS,
};

typedef struct layer {
    float *attention_norm, *feed_norm;
    rkre_weights *weights[PROJECTIONS];
    float *keys, *values; /* [position][kv_dim] */
} layer;

typedef struct model {
    config config;
    size_t head_size, kv_dim;
    float *embedding, *final_norm;
    layer *layers;
    rkre_weights *classifier;
} model;

typedef struct piece {
    float score;
    char *text;
} piece;

__attribute__((format(printf, 1, 2))) _Noreturn static void fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fputs("llama: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    exit(2);
}

static void *allocate(size_t count, size_t size)
{
    void *memory = calloc(count, size);
    if (!memory)
        fail("out of memory");
    return memory;
}

static FILE *open_file(const char *path, const char *mode)
{
    FILE *file = fopen(path, mode);
    if (!file)
        fail("%s: %s", path, strerror(errno));
    return file;
}

static void read_exactly(FILE *file, const char *path, void *to, size_t size, size_t count)
{
    if (fread(to, size, count, file) != count)
        fail("%s: the file ends early", path);
}

static float *read_floats(FILE *file, const char *path, size_t count)
{
    float *floats = allocate(count, sizeof *floats);
    read_exactly(file, path, floats, sizeof *floats, count);
    return floats;
}

/* After this the NPU has the only copy that is needed. */
static rkre_weights *upload(rkre_npu *npu, const float *matrix, size_t inputs, size_t outputs,
                            const rkre_stages *stages)
{
    rkre_error err;
    uint16_t *halves = allocate(inputs * outputs, sizeof *halves);
    rkre_to_fp16(halves, matrix, inputs * outputs);
    rkre_weights *weights = rkre_weights_create_fused(npu, RKRE_TYPE_FP16, inputs, outputs, halves,
                                                      RKRE_N_BY_K, stages, &err);
    if (!weights)
        fail("%s", err.text);
    free(halves);
    return weights;
}

static rkre_weights *load_matrix(rkre_npu *npu, FILE *file, const char *path, size_t inputs,
                                 size_t outputs, const rkre_stages *stages)
{
    float *matrix = read_floats(file, path, inputs * outputs);
    rkre_weights *weights = upload(npu, matrix, inputs, outputs, stages);
    free(matrix);
    return weights;
}

/* The checkpoint holds each projection for all layers together. */
static void load_projections(model *m, rkre_npu *npu, FILE *file, const char *path, int first,
                             int last)
{
    static const rkre_stages silu = {.activation = "silu"};
    for (int kind = first; kind <= last; kind++) {
        size_t inputs = kind == DOWN ? m->config.hidden : m->config.dim, outputs = m->config.dim;
        if (kind == KEY || kind == VALUE)
            outputs = m->kv_dim;
        if (kind == GATE || kind == UP)
            outputs = m->config.hidden;
        for (int i = 0; i < m->config.layers; i++)
            m->layers[i].weights[kind] =
                load_matrix(npu, file, path, inputs, outputs, kind == GATE ? &silu : NULL);
    }
}

static void check_config(const config *c, const char *path)
{
    const int64_t sizes[] = {c->dim,      c->hidden,  c->layers,           c->heads,
                             c->kv_heads, c->context, llabs(c->vocabulary)};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++)
        if (sizes[i] < 1 || sizes[i] > MAX_SIZE)
            fail("%s: not a float checkpoint of llama2.c", path);
    if (c->dim % (2 * c->heads) != 0 || c->heads % c->kv_heads != 0)
        fail("%s: the heads do not divide the model's width", path);
}

static void load_model(model *m, rkre_npu *npu, const char *path)
{
    FILE *file = open_file(path, "rb");
    config *c = &m->config;
    read_exactly(file, path, c, sizeof *c, 1);
    check_config(c, path);
    bool shares_embedding = c->vocabulary > 0;
    c->vocabulary = abs(c->vocabulary);
    m->head_size = c->dim / c->heads;
    m->kv_dim = m->head_size * c->kv_heads;
    m->layers = allocate(c->layers, sizeof *m->layers);
    m->embedding = read_floats(file, path, (size_t)c->vocabulary * c->dim);
    for (int i = 0; i < c->layers; i++)
        m->layers[i].attention_norm = read_floats(file, path, c->dim);
    load_projections(m, npu, file, path, QUERY, OUTPUT);
    for (int i = 0; i < c->layers; i++) {
        m->layers[i].feed_norm = read_floats(file, path, c->dim);
        m->layers[i].keys = allocate(c->context * m->kv_dim, sizeof(float));
        m->layers[i].values = allocate(c->context * m->kv_dim, sizeof(float));
    }
    load_projections(m, npu, file, path, GATE, UP);
    m->final_norm = read_floats(file, path, c->dim);
    if (shares_embedding) {
        m->classifier = upload(npu, m->embedding, c->dim, c->vocabulary, NULL);
    } else {
        free(read_floats(file, path, c->context * m->head_size)); /* tables of rotations */
        m->classifier = load_matrix(npu, file, path, c->dim, c->vocabulary, NULL);
    }
    fclose(file);
}

static void free_model(model *m)
{
    for (int i = 0; i < m->config.layers; i++) {
        free(m->layers[i].attention_norm);
        free(m->layers[i].feed_norm);
        free(m->layers[i].keys);
        free(m->layers[i].values);
    }
    free(m->layers);
    free(m->embedding);
    free(m->final_norm);
}

static void project(const rkre_weights *weights, const float *in, size_t rows, size_t width,
                    float *out)
{
    rkre_error err;
    uint16_t *halves = allocate(rows * width, sizeof *halves);
    rkre_to_fp16(halves, in, rows * width);
    if (rkre_matmul(weights, rows, halves, out, &err) < 0)
        fail("%s", err.text);
    free(halves);
}

static float dot(const float *a, const float *b, size_t count)
{
    float sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

static void normalize(const float *in, const float *gain, size_t rows, size_t dim, float *out)
{
    for (size_t row = 0; row < rows; row++, in += dim, out += dim) {
        float scale = 1 / sqrtf(dot(in, in, dim) / (float)dim + 1e-5F);
        for (size_t i = 0; i < dim; i++)
            out[i] = in[i] * scale * gain[i];
    }
}

static void rotate(float *vector, size_t width, size_t head_size, size_t position)
{
    for (size_t i = 0; i < width; i += 2) {
        float angle = (float)position * powf(10000, -(float)(i % head_size) / (float)head_size);
        float x = vector[i], y = vector[i + 1];
        vector[i] = x * cosf(angle) - y * sinf(angle);
        vector[i + 1] = x * sinf(angle) + y * cosf(angle);
    }
}

/* One head of one token, over the `count` positions so far. */
static void attend(const model *m, const layer *l, int head, const float *query, size_t count,
                   float *out)
{
    size_t size = m->head_size, first = head / (m->config.heads / m->config.kv_heads) * size;
    float *scores = allocate(count, sizeof *scores), best = -INFINITY, total = 0;
    for (size_t t = 0; t < count; t++) {
        scores[t] = dot(query, l->keys + t * m->kv_dim + first, size) / sqrtf((float)size);
        best = fmaxf(best, scores[t]);
    }
    for (size_t t = 0; t < count; t++)
        total += scores[t] = expf(scores[t] - best);
    memset(out, 0, size * sizeof *out);
    for (size_t t = 0; t < count; t++)
        for (size_t i = 0; i < size; i++)
            out[i] += scores[t] / total * l->values[t * m->kv_dim + first + i];
    free(scores);
}

static void add_attention(const model *m, layer *l, float *x, size_t rows, size_t position)
{
    size_t dim = m->config.dim;
    float *in = allocate(rows * dim, sizeof *in), *queries = allocate(rows * dim, sizeof *queries);
    normalize(x, l->attention_norm, rows, dim, in);
    project(l->weights[QUERY], in, rows, dim, queries);
    project(l->weights[KEY], in, rows, dim, l->keys + position * m->kv_dim);
    project(l->weights[VALUE], in, rows, dim, l->values + position * m->kv_dim);
    for (size_t row = 0; row < rows; row++) {
        rotate(queries + row * dim, dim, m->head_size, position + row);
        rotate(l->keys + (position + row) * m->kv_dim, m->kv_dim, m->head_size, position + row);
        for (int head = 0; head < m->config.heads; head++) {
            size_t at = row * dim + head * m->head_size;
            attend(m, l, head, queries + at, position + row + 1, in + at);
        }
    }
    project(l->weights[OUTPUT], in, rows, dim, queries);
    for (size_t i = 0; i < rows * dim; i++)
        x[i] += queries[i];
    free(in);
    free(queries);
}

static void add_feed_forward(const model *m, const layer *l, float *x, size_t rows)
{
    size_t dim = m->config.dim, hidden = m->config.hidden;
    float *in = allocate(rows * dim, sizeof *in);
    float *gate = allocate(rows * hidden, sizeof *gate), *up = allocate(rows * hidden, sizeof *up);
    normalize(x, l->feed_norm, rows, dim, in);
    project(l->weights[GATE], in, rows, dim, gate);
    project(l->weights[UP], in, rows, dim, up);
    for (size_t i = 0; i < rows * hidden; i++)
        gate[i] *= up[i];
    project(l->weights[DOWN], gate, rows, hidden, in);
    for (size_t i = 0; i < rows * dim; i++)
        x[i] += in[i];
    free(in);
    free(gate);
    free(up);
}

/* Takes `rows` tokens from `position` on, and gives the logits after the last. */
static void forward(model *m, const int *tokens, size_t rows, size_t position, float *logits)
{
    size_t dim = m->config.dim;
    float *x = allocate(rows * dim, sizeof *x), *last = x + (rows - 1) * dim;
    for (size_t row = 0; row < rows; row++)
        memcpy(x + row * dim, m->embedding + tokens[row] * dim, dim * sizeof *x);
    for (int i = 0; i < m->config.layers; i++) {
        add_attention(m, &m->layers[i], x, rows, position);
        add_feed_forward(m, &m->layers[i], x, rows);
    }
    normalize(last, m->final_norm, 1, dim, last);
    project(m->classifier, last, 1, dim, logits);
    free(x);
}

static piece *load_pieces(const char *path, int count)
{
    FILE *file = open_file(path, "rb");
    piece *pieces = allocate(count, sizeof *pieces);
    int32_t length;
    read_exactly(file, path, &length, sizeof length, 1); /* of the longest */
    for (int i = 0; i < count; i++) {
        read_exactly(file, path, &pieces[i].score, sizeof(float), 1);
        read_exactly(file, path, &length, sizeof length, 1);
        if (length < 0 || length >= MAX_PIECE)
            fail("%s: not a tokenizer of llama2.c", path);
        pieces[i].text = allocate(length + 1, 1);
        read_exactly(file, path, pieces[i].text, 1, length);
    }
    fclose(file);
    return pieces;
}

static int find_piece(const piece *pieces, int count, const char *text, size_t length)
{
    for (int i = 0; i < count; i++)
        if (strncmp(pieces[i].text, text, length) == 0 && pieces[i].text[length] == '\0')
            return i;
    return -1;
}

/* Joins the two neighbours that make the best piece. False when no two make one. */
static bool merge(const piece *pieces, int vocabulary, int *tokens, size_t count)
{
    int best = -1;
    size_t place = 0;
    for (size_t i = 1; i + 1 < count; i++) {
        char text[2 * MAX_PIECE];
        int length =
            snprintf(text, sizeof text, "%s%s", pieces[tokens[i]].text, pieces[tokens[i + 1]].text);
        int joined = find_piece(pieces, vocabulary, text, length);
        if (joined >= 0 && (best < 0 || pieces[joined].score > pieces[best].score)) {
            best = joined;
            place = i;
        }
    }
    if (best < 0)
        return false;
    memmove(tokens + place, tokens + place + 1, (count - place - 1) * sizeof *tokens);
    tokens[place] = best;
    return true;
}

/* Each of these fills `tokens`, which has room for strlen(prompt) + 2, and gives the count. */
static size_t encode(const piece *pieces, int vocabulary, const char *prompt, int *tokens)
{
    size_t count = 0;
    tokens[count++] = TOKEN_START;
    int space = *prompt ? find_piece(pieces, vocabulary, " ", 1) : -1;
    if (space >= 0)
        tokens[count++] = space;
    while (*prompt) {
        size_t length = 1;
        while ((prompt[length] & 0xc0) == 0x80)
            length++;
        int token = find_piece(pieces, vocabulary, prompt, length);
        tokens[count++] = token >= 0 ? token : FIRST_BYTE_TOKEN + (unsigned char)*prompt;
        prompt += token >= 0 ? length : 1;
        if (tokens[count - 1] >= vocabulary)
            fail("the tokenizer cannot spell the prompt");
    }
    while (merge(pieces, vocabulary, tokens, count))
        count--;
    return count;
}

static size_t parse_tokens(int vocabulary, const char *prompt, int *tokens)
{
    size_t count = 0;
    for (char *end; *prompt; prompt = end + strspn(end, " ,")) {
        long token = strtol(prompt, &end, 10);
        if (end == prompt || token < 0 || token >= vocabulary)
            fail("without -t, the prompt is numbers of tokens, below %d", vocabulary);
        tokens[count++] = (int)token;
    }
    if (count == 0)
        tokens[count++] = TOKEN_START;
    return count;
}

static void print_token(const piece *pieces, int token)
{
    const char *text = pieces ? pieces[token].text : "";
    int byte = strncmp(text, "<0x", 3) == 0 ? (int)strtol(text + 3, NULL, 16) : -1;
    if (!pieces)
        printf("%d ", token);
    else if (byte < 0)
        fputs(text, stdout);
    else if (byte >= ' ' || byte == '\n')
        putchar(byte);
    fflush(stdout);
}

static void generate(model *m, const piece *pieces, const char *prompt, long steps, FILE *log)
{
    int vocabulary = m->config.vocabulary;
    int *tokens = allocate(strlen(prompt) + 2, sizeof *tokens);
    float *logits = allocate(vocabulary, sizeof *logits);
    size_t rows = pieces ? encode(pieces, vocabulary, prompt, tokens)
                         : parse_tokens(vocabulary, prompt, tokens);
    if (rows > (size_t)m->config.context)
        fail("the prompt is longer than the model's context, %d tokens", m->config.context);
    fputs(pieces ? prompt : "", stdout);
    for (size_t position = 0; steps-- > 0 && position < (size_t)m->config.context; rows = 1) {
        forward(m, tokens, rows, position, logits);
        position += rows;
        if (log && fwrite(logits, sizeof *logits, vocabulary, log) != (size_t)vocabulary)
            fail("cannot write the logits: %s", strerror(errno));
        tokens[0] = 0;
        for (int i = 1; i < vocabulary; i++)
            tokens[0] = logits[i] > logits[tokens[0]] ? i : tokens[0];
        if (pieces && (tokens[0] == TOKEN_START || tokens[0] == TOKEN_END))
            break;
        print_token(pieces, tokens[0]);
    }
    putchar('\n');
    free(tokens);
    free(logits);
}

int main(int argc, char **argv)
{
    const char *usage = "usage: llama [-d DEVICE] [-c CORES] [-t TOKENIZER] [-n STEPS] [-l LOGITS] "
                        "CHECKPOINT [PROMPT]";
    const char *tokenizer = NULL, *log_path = NULL;
    rkre_npu_options options = {0};
    long steps = 32;
    for (int option; (option = getopt(argc, argv, ":d:c:t:n:l:")) != -1;) {
        if (option == 'd')
            options.device = optarg;
        else if (option == 'c')
            options.cores = strtoul(optarg, NULL, 10);
        else if (option == 't')
            tokenizer = optarg;
        else if (option == 'n')
            steps = strtol(optarg, NULL, 10);
        else if (option == 'l')
            log_path = optarg;
        else
            fail("%s", usage);
    }
    if (optind == argc || argc - optind > 2)
        fail("%s", usage);

    rkre_error err;
    rkre_npu *npu = rkre_npu_open(&options, &err);
    if (!npu)
        fail("%s", err.text);
    model m;
    load_model(&m, npu, argv[optind]);
    piece *pieces = tokenizer ? load_pieces(tokenizer, m.config.vocabulary) : NULL;
    FILE *log = log_path ? open_file(log_path, "wb") : NULL;
    generate(&m, pieces, optind + 1 < argc ? argv[optind + 1] : "", steps, log);
    if (log && fclose(log) != 0)
        fail("%s: %s", log_path, strerror(errno));

    rkre_npu_info info;
    rkre_npu_get_info(npu, &info);
    fprintf(stderr, "%llu products against %llu bytes of resident weights on %s (oracle: %s)\n",
            (unsigned long long)info.products, (unsigned long long)info.resident_bytes, info.name,
            info.oracle);
    for (int i = 0; pieces && i < m.config.vocabulary; i++)
        free(pieces[i].text);
    free(pieces);
    free_model(&m);
    rkre_npu_close(npu);
    return 0;
}
