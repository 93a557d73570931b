#include "include/tables.h"
#include "tables/numbering.h"

#include <string.h>

typedef struct {
    const char *start;
    const char *end;
} text_span;

struct pu_collapsed {
    size_t max_nodes;
    size_t line_count;
    double stackless_weight;

    tree_builder tree;
    double *weight;
    size_t node_capacity;

    numbering name_index;
    size_t *name_offsets; /* one more than there are names */
    size_t offset_capacity;
    char *names;
    size_t names_capacity;
};

static bool resize(void *array_pointer, size_t count, size_t item_size) {
    void *array;
    memcpy(&array, array_pointer, sizeof array);
    if (!(array = realloc(array, count * item_size)))
        return false;
    memcpy(array_pointer, &array, sizeof array);
    return true;
}

static bool reserve(void *array_pointer, size_t *capacity, size_t count, size_t item_size) {
    if (count <= *capacity)
        return true;
    if (!resize(array_pointer, count * 2, item_size))
        return false;
    *capacity = count * 2;
    return true;
}

static bool reserve_node(pu_collapsed *parser) {
    size_t count = parser->tree.index.count + 1;
    return count <= parser->node_capacity || (resize(&parser->tree.parent, count * 2, sizeof(int32_t)) &&
                                              resize(&parser->tree.label, count * 2, sizeof(int32_t)) &&
                                              reserve(&parser->weight, &parser->node_capacity, count, sizeof(double)));
}

typedef struct {
    const pu_collapsed *parser;
    const char *text;
    size_t size;
} name_key;

static bool name_matches(const void *context, int32_t label) {
    const name_key *key = context;
    const size_t *offset = &key->parser->name_offsets[label];
    return offset[1] - offset[0] == key->size + 1 && !memcmp(key->parser->names + offset[0], key->text, key->size);
}

static uint32_t name_hash(const name_key *key) {
    uint64_t hash = key->size, word = 0;
    for (size_t at = 0; at + sizeof word < key->size; at += sizeof word) {
        memcpy(&word, key->text + at, sizeof word);
        hash = numbering_fold(hash, word);
    }
    if (key->size < sizeof word)
        memcpy(&word, key->text, key->size);
    else
        memcpy(&word, key->text + key->size - sizeof word, sizeof word);
    return numbering_mix(hash, word);
}

/* -1 without memory. */
static int32_t name_label(pu_collapsed *parser, const name_key *key) {
    size_t known = parser->name_index.count, used = parser->name_offsets[known];
    if (!reserve(&parser->name_offsets, &parser->offset_capacity, known + 2, sizeof(size_t)) ||
        !reserve(&parser->names, &parser->names_capacity, used + key->size + 1, 1))
        return -1;
    int32_t label = numbering_find(&parser->name_index, name_hash(key), name_matches, key);
    if (parser->name_index.count > known) {
        memcpy(parser->names + used, key->text, key->size);
        parser->names[used + key->size] = '\n';
        parser->name_offsets[known + 1] = used + key->size + 1;
    }
    return label;
}

/* The child of `parent` with this name, or a failure. */
static int32_t named_child(pu_collapsed *parser, int32_t parent, const name_key *key) {
    tree_builder *tree = &parser->tree;
    size_t known = tree->index.count, next = parent + 1;
    if (next < known && tree->parent[next] == parent && name_matches(key, tree->label[next]))
        return (int32_t)next;
    if (known >= parser->max_nodes)
        return PU_TABLES_FULL;
    int32_t label = reserve_node(parser) ? name_label(parser, key) : -1;
    if (label < 0)
        return PU_TABLES_NO_MEMORY;
    parser->weight[known] = 0;
    return tree_child(tree, parent, label);
}

static int add_stack(pu_collapsed *parser, text_span stack, double weight) {
    int32_t node = -1;
    for (const char *at = stack.start; at < stack.end;) {
        const char *separator = memchr(at, ';', stack.end - at);
        name_key key = {parser, at, (separator ? separator : stack.end) - at};
        if (key.size && (node = named_child(parser, node, &key)) < 0)
            return node;
        at += key.size + 1;
    }
    *(node < 0 ? &parser->stackless_weight : &parser->weight[node]) += weight;
    return 0;
}

static bool is_blank(char c) {
    return c == ' ' || c == '\t';
}

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static text_span trimmed(text_span text) {
    while (text.start < text.end && is_blank(text.start[0]))
        text.start++;
    while (text.start < text.end && is_blank(text.end[-1]))
        text.end--;
    return text;
}

/* Negative unless all of the word, which a blank or a line's end follows, is a decimal number. */
static double parse_weight(text_span word) {
    enum { MAX_EXACT_DIGITS = 15 };
    double whole = 0;
    const char *at = word.start;
    for (; is_digit(*at); at++)
        whole = whole * 10 + (*at - '0');
    if (at == word.end && at - word.start <= MAX_EXACT_DIGITS)
        return whole;
    if (word.start + strspn(word.start, "0123456789.eE+-") != word.end)
        return -1;
    char *end;
    double weight = strtod(word.start, &end);
    return end == word.end ? weight : -1;
}

static int parse_line(pu_collapsed *parser, text_span line) {
    /* Files that were joined with cat have byte order marks in the middle too. */
    if (line.end - line.start >= 3 && !memcmp(line.start, "\xef\xbb\xbf", 3))
        line.start += 3;
    line = trimmed(line);
    if (line.start == line.end)
        return 0;
    text_span word = {line.end, line.end};
    while (word.start > line.start && !is_blank(word.start[-1]))
        word.start--;
    double weight = parse_weight(word);
    /* "#name 3" is a private JS method, not a comment. */
    if (line.start[0] == '#' && (weight < 0 || line.start[1] == ' '))
        return 0;
    return weight < 0 ? PU_COLLAPSED_NO_WEIGHT
                      : add_stack(parser, trimmed((text_span){line.start, word.start}), weight);
}

/* A carriage return without a line feed ends a line too. */
static int parse_up_to_line_feed(pu_collapsed *parser, text_span text) {
    for (;;) {
        const char *carriage_return = memchr(text.start, '\r', text.end - text.start);
        parser->line_count++;
        int failure = parse_line(parser, (text_span){text.start, carriage_return ? carriage_return : text.end});
        if (failure || !carriage_return || carriage_return + 1 == text.end)
            return failure;
        text.start = carriage_return + 1;
    }
}

int64_t pu_collapsed_parse(pu_collapsed *parser, const char *text, size_t size) {
    const char *at = text;
    for (const char *end; (end = memchr(at, '\n', text + size - at)); at = end + 1) {
        int failure = parse_up_to_line_feed(parser, (text_span){at, end});
        if (failure)
            return failure;
    }
    return at - text;
}

pu_collapsed_tree pu_collapsed_result(const pu_collapsed *parser) {
    return (pu_collapsed_tree){
        .line_count = parser->line_count,
        .node_count = parser->tree.index.count,
        .parent = parser->tree.parent,
        .label = parser->tree.label,
        .weight = parser->weight,
        .stackless_weight = parser->stackless_weight,
        .names_size = parser->name_offsets[parser->name_index.count],
        .names = parser->names,
    };
}

pu_collapsed *pu_collapsed_create(size_t max_nodes) {
    pu_collapsed *parser = calloc(1, sizeof *parser);
    if (!parser || !reserve(&parser->name_offsets, &parser->offset_capacity, 1, sizeof(size_t))) {
        free(parser);
        return NULL;
    }
    parser->name_offsets[0] = 0;
    parser->max_nodes = max_nodes;
    return parser;
}

void pu_collapsed_destroy(pu_collapsed *parser) {
    if (!parser)
        return;
    free(parser->tree.index.slots);
    free(parser->tree.parent);
    free(parser->tree.label);
    free(parser->weight);
    free(parser->name_index.slots);
    free(parser->name_offsets);
    free(parser->names);
    free(parser);
}
