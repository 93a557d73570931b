/* Memory that was written down: the pages of a snapshot, and the segments of a core file. */
#pragma once

#include "include/memory.h"

enum { PU_PAGE_SIZE = 4096 };

/* What could be read of one page, from its start. */
typedef struct {
    uint64_t address;
    const uint8_t *bytes;
    size_t size;
    /* In a journal, nonzero for each byte that a reader has asked for, and not only read ahead. */
    const uint8_t *asked;
} pu_page;

/* A memory that holds only the pages that it is given. */
pu_memory *pu_pages_create(void);

/* Replaces the pages from `address`, which starts one, with `bytes`, which are not copied. No bytes remove a page. */
void pu_pages_put(pu_memory *pages, uint64_t address, const uint8_t *bytes, size_t size);

/* A memory that fetches each page from `source` when it is first read, and keeps it. `source` is not owned. */
pu_memory *pu_journal_create(pu_memory *source);

/* The pages fetched so far, in that order. The pointers hold until the journal is next used. */
const pu_page *pu_journal_pages(const pu_memory *journal, size_t *count);

/* Forgets every page, for when the source has changed. */
void pu_journal_clear(pu_memory *journal);

/* Tells in one pass which of many texts some bytes may hold, going by how the texts start. */
typedef struct pu_sieve pu_sieve;
enum { PU_SIEVE_BYTES = 4, PU_SIEVE_WORD_BYTES = 8 };

/* `starts` holds the first PU_SIEVE_BYTES of each text, one after another. */
pu_sieve *pu_sieve_create(const char *starts, size_t count);
void pu_sieve_destroy(pu_sieve *sieve);

/* Sets the place in `seen` of each text whose start occurs. All places must be false before. */
void pu_sieve_scan(const pu_sieve *sieve, const char *bytes, size_t size, bool *seen);

/* Adds the word at each offset of a text. The second returns where the next of all those lies, going on from `from` a
 * word at a time, or else `size`. */
void pu_sieve_add_words(pu_sieve *sieve, const char *text, size_t size);
size_t pu_sieve_next_word(const pu_sieve *sieve, const char *bytes, size_t size, size_t from);

/* A range of addresses whose bytes lie in another memory. */
typedef struct {
    uint64_t address, size;
    pu_memory *source;
    uint64_t offset;
} pu_segment;

/* A memory made of segments, which are sorted by address. They are copied; their sources are not owned. */
pu_memory *pu_segments_create(const pu_segment *segments, size_t count);
