/* Everything that is named, each stored once under a dense id: strings, functions, frames and runs of frames. */
#pragma once

#include "include/vocabulary.h"

typedef struct pu_names pu_names;

/* Text fields are string ids; 0 is the empty string and means "none". So does line 0. */
typedef struct {
    uint32_t name, signature, module, file, category;
    uint32_t first_line;
    uint32_t language;
} pu_function;

typedef struct {
    /* The address of generated code that has no name, and otherwise 0. */
    uint64_t address;
    uint32_t function;
    uint32_t line;
    uint32_t kind;
    uint32_t approximate;
} pu_frame;

/* Text is UTF-8 as far as the target's was; more than PU_MAX_NAME_BYTES are cut off. */
enum { PU_MAX_NAME_BYTES = 4096 };
uint32_t pu_names_string(pu_names *names, const char *text, size_t size);
uint32_t pu_names_text(pu_names *names, const char *terminated);
uint32_t pu_names_function(pu_names *names, const pu_function *function);
uint32_t pu_names_frame(pu_names *names, const pu_frame *frame);
/* A run is the frames that one physical frame stands for, youngest first. Run 0 is empty. */
uint32_t pu_names_run(pu_names *names, const uint32_t *frames, size_t count);

bool pu_names_starts_with(const pu_names *names, uint32_t string, const char *prefix);

/* Empties the table, and returns another with all that it held. */
pu_names *pu_names_move_out(pu_names *names);
uint32_t pu_names_copy_run(pu_names *to, const pu_names *from, uint32_t run);

/* The pointers below hold until the next name is added. */
const char *pu_names_string_at(const pu_names *names, uint32_t id, size_t *size);
const pu_function *pu_names_functions(const pu_names *names, size_t *count);
const pu_frame *pu_names_frames(const pu_names *names, size_t *count);
const uint32_t *pu_names_run_at(const pu_names *names, uint32_t id, size_t *count);
