/* Reading a whole file: the one place that opens any. */
#include "file/file.h"

#ifdef TIR_NO_STDIO

char *tir_read_file(tir_context *cx, const char *path, size_t *size) {
    *size = 0;
    tir_fail(cx, TIR_ERROR_UNSUPPORTED, tir_nowhere(), "cannot read %.400s: this build has TIR_NO_STDIO", path);
    return NULL;
}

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

char *tir_read_file(tir_context *cx, const char *path, size_t *size) {
    FILE *file = fopen(path, "rb");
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

#endif
