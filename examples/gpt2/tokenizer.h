/* GPT-2's byte-level BPE, on the tables that export_gpt2.py writes. */
#ifndef GPT2_TOKENIZER_H
#define GPT2_TOKENIZER_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

enum { BYTES = 256, MERGES = 50000, END_OF_TEXT = BYTES + MERGES, CODE_POINTS = 0x110000 };

typedef struct tokenizer {
    const int32_t *bytes;   /* each byte's token */
    const int32_t *merges;  /* pair i makes token BYTES + i */
    const uint8_t *classes; /* each code point's */
} tokenizer;

/* The other two need tables for which this holds. */
bool is_sound(const tokenizer *tables);

/* Returns the number of tokens, or -1 if the text is not UTF-8. `tokens` needs room for two for each byte. */
int encode(const tokenizer *tables, const char *text, int32_t *tokens);

/* Writes the bytes of a token below END_OF_TEXT. A character may span several tokens. */
void decode(const tokenizer *tables, int32_t token, FILE *file);

#endif
