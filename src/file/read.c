/* Reading files: the one place that opens any. */
#include "file/formats.h"

#ifdef TIR_NO_STDIO

char *tir_read_file(tir_context *cx, const char *path, size_t *size) {
    *size = 0;
    tir_fail(cx, TIR_ERROR_UNSUPPORTED, tir_nowhere(), "cannot read %.400s: this build has TIR_NO_STDIO", path);
    return NULL;
}

bool tir_index_file(tir_archive *archive, const char *path) {
    size_t size;
    return tir_read_file(&archive->cx, path, &size) != NULL;
}

const char *tir_read_part(tir_archive *archive, uint64_t offset, uint64_t size) {
    (void)archive, (void)offset, (void)size;
    return NULL;
}

void tir_close_file(tir_archive *archive) { (void)archive; }

#else

#include <errno.h>
#include <stdio.h>

/* The size of an ordinary file, or 0 for a pipe or a size past `long`. A directory claims a size, but has no byte. */
static int64_t tir_likely_size(FILE *file) {
    if (fseek(file, 0, SEEK_END) != 0) return 0;
    long size = ftell(file);
    rewind(file);
    return size < 0 || ungetc(getc(file), file) == EOF ? 0 : size;
}

/* `file` is NULL if it would not open. */
static char *tir_read_and_close(tir_context *cx, FILE *file, const char *path, size_t *size) {
    char *bytes = NULL;
    *size = 0;
    for (int64_t room = file ? tir_size_add(tir_likely_size(file), 4096) : 0; room && tir_poll(cx); room *= 2) {
        char *larger = (char *)tir_alloc_raw(cx, room);
        if (!larger) break;
        if (bytes) memcpy(larger, bytes, *size);
        tir_free(cx, bytes);
        bytes = larger;
        *size += fread(bytes + *size, 1, (size_t)room - *size, file);
        if (*size < (size_t)room) break;
    }
    if (!file || ferror(file))
        tir_fail(cx, TIR_ERROR_IO, tir_nowhere(), "cannot read %.400s: %s", path, strerror(errno));
    if (file) fclose(file);
    if (!tir_failed(cx)) return bytes;
    tir_free(cx, bytes);
    return NULL;
}

char *tir_read_file(tir_context *cx, const char *path, size_t *size) {
    return tir_read_and_close(cx, fopen(path, "rb"), path, size);
}

/* The offset lies within tir_likely_size, so it fits a long. */
static bool tir_read_at(FILE *file, uint64_t offset, char *bytes, size_t size) {
    return fseek(file, (long)offset, SEEK_SET) == 0 && fread(bytes, 1, size, file) == size;
}

const char *tir_read_part(tir_archive *archive, uint64_t offset, uint64_t size) {
    tir_blob *blob = tir_poll(&archive->cx) ? tir_blob_new(&archive->arena, (int64_t)size) : NULL;
    if (!blob) return NULL;
    FILE *file = (FILE *)archive->file;
    char *bytes = (char *)tir_blob_data(blob);
    if (tir_read_at(file, offset, bytes, (size_t)size)) return bytes;
    tir_fail(&archive->cx, TIR_ERROR_IO, tir_nowhere(), "cannot read %.400s: %s", archive->cx.file,
             feof(file) ? "it has become shorter since it was opened" : strerror(errno));
    return NULL;
}

bool tir_index_file(tir_archive *archive, const char *path) {
    FILE *file = fopen(path, "rb");
    char start[TIR_SAFETENSORS_PREFIX + 1];
    size_t size = file ? (size_t)tir_likely_size(file) : 0;
    if (size >= sizeof start && tir_read_at(file, 0, start, sizeof start) && tir_is_safetensors(start)) {
        archive->file = file;
        int64_t end = TIR_SAFETENSORS_PREFIX + (int64_t)tir_little_endian(start, TIR_SAFETENSORS_PREFIX);
        const char *header = tir_read_part(archive, 0, (uint64_t)tir_min64(end, (int64_t)size));
        return header && tir_index_safetensors(archive, header, size);
    }
    archive->owned = tir_read_and_close(&archive->cx, file, path, &size);
    return archive->owned && tir_index_archive(archive, archive->owned, size);
}

void tir_close_file(tir_archive *archive) {
    if (archive->file) fclose((FILE *)archive->file);
}

#endif
