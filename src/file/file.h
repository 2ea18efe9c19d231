/* Tensors from outside: the caller's, and those in .npy, .npz and safetensors files. */
#ifndef TIR_FILE_FILE_H
#define TIR_FILE_FILE_H

#include "text/text.h"

/* ---- The caller's tensors, in which any field may be wrong ---- */

static inline bool tir_is_dtype(tir_dtype dtype) { return (int)dtype >= TIR_BOOL && (int)dtype < TIR_DTYPE_END; }

/* INT64_MAX if the type or the shape is unknown, or the size too large. */
TIR_INTERNAL int64_t tir_count_bytes(const tir_tensor *tensor);

/* What the address of an element must be a multiple of. */
TIR_INTERNAL int tir_alignment_of(tir_dtype dtype);

/* Whether a static tensor has the type and shape of `like`, which may be dynamic. */
TIR_INTERNAL bool tir_tensor_fits(const tir_tensor *tensor, const tir_tensor *like);

/* These fail with a message that calls the tensor, say, `input 2 (name)`. An index of -1 and an empty name are left
 * out. The second wants memory that is there and aligned for the element. */
TIR_INTERNAL bool tir_require_fit(tir_context *cx, const tir_tensor *tensor, const tir_tensor *like, const char *role,
                                  int index, const char *name);
TIR_INTERNAL bool tir_require_memory(tir_context *cx, const tir_tensor *tensor, const char *role, int index,
                                     const char *name);

/* A piece of a message, made without allocating. What does not fit becomes "...". Starts as TIR_ZERO. */
typedef struct tir_snippet {
    size_t size;
    char text[320];
} tir_snippet;

TIR_INTERNAL tir_snippet tir_show_tensor(const tir_tensor *tensor);   /* tensor<2x3xf32> */
TIR_INTERNAL void tir_list_name(tir_snippet *list, const char *name); /* a, b, c */

/* ---- Files ---- */

/* A file's bytes, to release with tir_free; or NULL. */
TIR_INTERNAL char *tir_read_file(tir_context *cx, const char *path, size_t *size);

/* One tensor of an archive. */
typedef struct tir_member {
    const char *name;
    const char *bytes; /* its elements; while `zipped`, its .npy file */
    uint64_t size;
    uint64_t offset; /* from the archive's `data_offset`, while `bytes` is NULL */
    bool zipped;
    uint32_t checksum;   /* of that file */
    tir_dtype dtype;     /* 0 for raw bits, and for a type that we lack */
    int width;           /* of an element; 0 for a type that we lack */
    const char *spelled; /* the type as the file writes it */
    tir_dims shape;
    bool big_endian, fortran_order;
} tir_member;

struct tir_archive {
    tir_context cx;
    tir_arena arena;
    char *owned; /* the file, if we read it and so may move its bytes */
    void *file;  /* or the FILE that members are read from when they are asked for */
    uint64_t data_offset;
    tir_member **members;
    int count;
    const uint32_t *checksum_table;
};

/* Lists the members of a file in any of the formats. The bytes are borrowed. */
TIR_INTERNAL bool tir_index_archive(tir_archive *archive, const char *bytes, size_t size);

/* The same for a path. Of a safetensors file that can seek, only the header is read. */
TIR_INTERNAL bool tir_index_file(tir_archive *archive, const char *path);
TIR_INTERNAL void tir_close_file(tir_archive *archive);

TIR_INTERNAL void tir_add_literal(tir_archive *archive, const tir_attr *literal);

/* As tir_archive_get. */
TIR_INTERNAL bool tir_read_member(tir_archive *archive, const char *name, const tir_tensor *like, tir_tensor *tensor);

TIR_INTERNAL bool tir_print_npy(tir_context *cx, const tir_tensor *tensor, tir_text_sink *sink, void *user);

#endif
