/* What the readers of the file formats share. */
#ifndef TIR_FILE_FORMATS_H
#define TIR_FILE_FORMATS_H

#include "file/file.h"

/* Fails with the file's name before the message, and the member's if it has one. `member` may be NULL. */
TIR_INTERNAL bool tir_bad_file(tir_archive *archive, const tir_member *member, const char *format, ...)
    TIR_PRINTF(3, 4);

/* NULL on failure. `name` is borrowed. */
TIR_INTERNAL tir_member *tir_add_member(tir_archive *archive, const char *name);

/* Checks that a member's bytes are as many as its shape needs. */
TIR_INTERNAL bool tir_check_member_size(tir_archive *archive, const tir_member *member);

/* In a file that we own, moves bytes down onto a cache line, over as many as `room` that are spent. */
TIR_INTERNAL const char *tir_settle(const tir_archive *archive, const char *bytes, uint64_t size, size_t room);

static inline uint64_t tir_little_endian(const char *bytes, int size) {
    uint64_t value = 0;
    while (size-- > 0) value = value << 8 | (unsigned char)bytes[size];
    return value;
}

static inline bool tir_host_is_big_endian(void) {
    const uint16_t one = 1;
    return *(const unsigned char *)&one == 0;
}

enum { TIR_SAFETENSORS_PREFIX = 8 }; /* bytes that give the length of its header */

/* For a file that is longer than that. */
static inline bool tir_is_safetensors(const char *bytes) {
    return bytes[TIR_SAFETENSORS_PREFIX] == '{' && tir_little_endian(bytes + 4, 4) == 0;
}

/* Bytes of the archive's open file, on a cache line in its arena; or NULL. */
TIR_INTERNAL const char *tir_read_part(tir_archive *archive, uint64_t offset, uint64_t size);

/* Each fills a member from a .npy file, or an archive from its file: if that is open, from the header alone. */
TIR_INTERNAL bool tir_read_npy(tir_archive *archive, tir_member *member, const char *bytes, uint64_t size);
TIR_INTERNAL bool tir_index_zip(tir_archive *archive, const char *bytes, size_t size);
TIR_INTERNAL bool tir_index_safetensors(tir_archive *archive, const char *bytes, size_t size);

/* How NumPy spells a type, such as "f4"; NULL if it lacks it. */
TIR_INTERNAL const char *tir_numpy_code(tir_dtype dtype);

/* Verifies a zipped member and reads its header. */
TIR_INTERNAL bool tir_unzip_member(tir_archive *archive, tir_member *member);

/* ---- Headers, which are Python literals in .npy and JSON in safetensors ---- */

typedef struct tir_header_text {
    const char *at, *end;
    tir_arena *arena;
    bool bad; /* sticks, and ends every loop */
} tir_header_text;

/* Skips spaces and then `word`, if that is next. */
TIR_INTERNAL bool tir_header_take(tir_header_text *text, const char *word);
TIR_INTERNAL void tir_header_expect(tir_header_text *text, const char *word);

/* Inside a list, skips to the next item, or past `close` and gives false. */
TIR_INTERNAL bool tir_header_more(tir_header_text *text, const char *close);

/* A quoted string, decoded; "" if there is none. */
TIR_INTERNAL const char *tir_header_string(tir_header_text *text);

/* A list of sizes. One that overflows is INT64_MAX. */
TIR_INTERNAL tir_dims tir_header_sizes(tir_header_text *text, const char *open, const char *close);

#endif
