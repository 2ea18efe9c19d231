/* The tensors of an archive, whatever its format: listing them, finding one, and making it dense and native. */
#include "file/formats.h"

#include <stdio.h>

bool tir_bad_file(tir_archive *archive, const tir_member *member, const char *format, ...) {
    char reason[400];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    const char *name = member ? member->name : "";
    bool broken = strncmp(reason, "is damaged", 10) == 0 || strncmp(reason, "is cut short", 12) == 0;
    return tir_fail(&archive->cx, TIR_ERROR_INVALID, tir_nowhere(), "%.300s%s%.200s%s %s%s", archive->cx.file,
                    *name ? " (" : "", name, *name ? ")" : "", reason,
                    broken ? ", so copy or write the file again" : "");
}

tir_member *tir_add_member(tir_archive *archive, const char *name) {
    tir_member *member = TIR_NEW(&archive->arena, tir_member, 1);
    TIR_APPEND(&archive->arena, tir_member *, archive->members, archive->count, member);
    if (!tir_poll(&archive->cx)) return NULL;
    member->name = name;
    return member;
}

bool tir_check_member_size(tir_archive *archive, const tir_member *member) {
    if (member->shape.overflow)
        return tir_fail(&archive->cx, TIR_ERROR_LIMIT, tir_nowhere(),
                        "%.400s holds a tensor of rank above %d, the most supported (TIR_MAX_RANK)", archive->cx.file,
                        TIR_MAX_RANK);
    int64_t needed = tir_size_mul(tir_dims_product(member->shape), member->width);
    if (member->width == 0 || (uint64_t)needed == member->size) return true;
    const char *shape = tir_show_dims(&archive->arena, member->shape);
    if (needed == INT64_MAX) return tir_bad_file(archive, member, "is damaged: the shape %s is too large", shape);
    return tir_bad_file(archive, member, "is %s: the shape %s needs %lld bytes, but it has %lld",
                        (uint64_t)needed > member->size ? "cut short" : "damaged", shape, (long long)needed,
                        (long long)member->size);
}

const char *tir_settle(const tir_archive *archive, const char *bytes, uint64_t size, size_t room) {
    size_t excess = (uintptr_t)bytes % TIR_ALIGNMENT;
    if (!archive->owned || excess == 0 || excess > room) return bytes;
    return (const char *)memmove(archive->owned + (bytes - archive->owned) - excess, bytes, (size_t)size);
}

bool tir_index_archive(tir_archive *archive, const char *bytes, size_t size) {
    if (size >= 6 && memcmp(bytes, "\x93NUMPY", 6) == 0) {
        tir_member *member = tir_add_member(archive, "");
        return member && tir_read_npy(archive, member, bytes, size);
    }
    if (size >= 4 && (memcmp(bytes, "PK\3\4", 4) == 0 || memcmp(bytes, "PK\5\6", 4) == 0))
        return tir_index_zip(archive, bytes, size);
    if (size > TIR_SAFETENSORS_PREFIX && tir_is_safetensors(bytes)) return tir_index_safetensors(archive, bytes, size);
    if (size >= 12 && memcmp(bytes, "version http", 12) == 0)
        return tir_bad_file(archive, NULL, "is a Git LFS pointer: fetch its data with `git lfs pull`");
    return tir_bad_file(archive, NULL, "is not a .npy, .npz or safetensors file: write it with numpy.save");
}

void tir_add_literal(tir_archive *archive, const tir_attr *literal) {
    tir_member *member = tir_add_member(archive, "");
    if (!member) return;
    member->dtype = literal->type->dtype;
    member->width = tir_width(member->dtype);
    member->shape = literal->type->shape;
    member->size = (uint64_t)tir_byte_size(literal->type);
    member->big_endian = tir_host_is_big_endian();
    member->bytes = (const char *)literal->data;
    char *filled = literal->splat ? TIR_NEW(&archive->arena, char, (int64_t)member->size) : NULL;
    if (!filled) return;
    for (uint64_t i = 0; i < member->size; i++) filled[i] = member->bytes[i % (uint64_t)member->width];
    member->bytes = filled;
}

static tir_member *tir_find_member(tir_archive *archive, const char *name) {
    for (int i = 0; i < archive->count; i++)
        if (name ? strcmp(archive->members[i]->name, name) == 0 : archive->count == 1) return archive->members[i];
    tir_snippet names = TIR_ZERO;
    for (int i = 0; i < archive->count; i++) tir_list_name(&names, archive->members[i]->name);
    if (name)
        tir_fail(&archive->cx, TIR_ERROR_ARGUMENT, tir_nowhere(), "%.300s has no tensor named \"%.200s\": %s%s",
                 archive->cx.file, name, names.size ? "its names are " : "it names none", names.text);
    else
        tir_fail(&archive->cx, TIR_ERROR_ARGUMENT, tir_nowhere(), "%.300s holds %d tensors, so one must be named: %s",
                 archive->cx.file, archive->count, names.text);
    return NULL;
}

/* The type to read a member as. Raw bits stand for any type of their size that NumPy lacks. */
static tir_dtype tir_member_dtype(const tir_member *member, const tir_tensor *like) {
    bool raw = !member->dtype || tir_is(member->dtype, TIR_KIND_UNSIGNED);
    bool wanted = like && tir_is_dtype(like->dtype) && !tir_numpy_code(like->dtype);
    return raw && wanted && tir_width(like->dtype) == member->width ? like->dtype : member->dtype;
}

/* Copies the elements into row-major order, reversing the bytes of each part if `flip` is its size less one. */
static void tir_copy_member(const tir_member *member, char *out, int flip) {
    const tir_dims *shape = &member->shape;
    int64_t index[TIR_MAX_RANK] = TIR_ZERO, count = (int64_t)member->size / member->width;
    for (int64_t i = 0; i < count; i++) {
        int64_t from = member->fortran_order ? 0 : i;
        for (int axis = shape->n - 1; member->fortran_order && axis >= 0; axis--)
            from = from * shape->v[axis] + index[axis];
        for (int byte = 0; byte < member->width; byte++) *out++ = member->bytes[from * member->width + (byte ^ flip)];
        tir_next_index(index, shape->v, shape->n);
    }
}

/* NumPy takes any byte but 0 for true, and arrays from images hold 255. */
static bool tir_has_odd_booleans(const tir_member *member, tir_dtype dtype) {
    unsigned char seen = 0;
    for (uint64_t i = 0; dtype == TIR_BOOL && i < member->size; i++) seen |= (unsigned char)member->bytes[i];
    return seen > 1;
}

static bool tir_make_native(tir_archive *archive, tir_member *member, tir_dtype dtype) {
    int flip = member->big_endian != tir_host_is_big_endian() ? tir_width(tir_part_dtype(dtype)) - 1 : 0;
    bool reorder = flip || (member->fortran_order && member->shape.n > 1);
    bool odd = tir_has_odd_booleans(member, dtype);
    if (!reorder && !odd && (uintptr_t)member->bytes % (uintptr_t)tir_alignment_of(dtype) == 0) return true;
    tir_blob *blob = tir_blob_new(&archive->arena, (int64_t)member->size);
    if (!blob) return false;
    char *copy = (char *)tir_blob_data(blob);
    if (reorder)
        tir_copy_member(member, copy, flip);
    else
        memcpy(copy, member->bytes, (size_t)member->size);
    for (uint64_t i = 0; odd && i < member->size; i++) copy[i] = (char)(copy[i] != 0);
    member->bytes = copy;
    member->big_endian = tir_host_is_big_endian();
    member->fortran_order = false;
    return true;
}

bool tir_read_member(tir_archive *archive, const char *name, const tir_tensor *like, tir_tensor *tensor) {
    tir_member *member = tir_find_member(archive, name);
    if (!member || (member->zipped && !tir_unzip_member(archive, member))) return false;
    tir_tensor found = {tir_member_dtype(member, like), member->shape.n, member->shape.v, NULL};
    if (!found.dtype)
        return tir_bad_file(archive, member, "has elements of type '%.60s', %s", member->spelled,
                            member->width ? "raw bits that stand only for a type of their size which NumPy lacks"
                                          : "which is not a number type that tensorir knows");
    if (like && !tir_require_fit(&archive->cx, &found, like, archive->cx.file, -1, member->name)) return false;
    if (archive->file && !member->bytes)
        member->bytes = tir_read_part(archive, archive->data_offset + member->offset, member->size);
    if (tir_failed(&archive->cx) || !tir_make_native(archive, member, found.dtype)) return false;
    found.data = (void *)member->bytes;
    *tensor = found;
    return true;
}
