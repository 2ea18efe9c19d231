/* NumPy's .npz format: a zip file of .npy files, which must be stored rather than compressed. */
#include "file/formats.h"

/* The sizes of the records, without their names and comments. */
enum { TIR_ZIP_LOCAL = 30, TIR_ZIP_ENTRY = 46, TIR_ZIP_END = 22, TIR_ZIP64_LOCATOR = 20, TIR_ZIP64_END = 56 };

typedef struct tir_zip {
    tir_archive *archive;
    const char *bytes;
    uint64_t size;
} tir_zip;

/* The record of `size` bytes at `offset`, if it is all there and has that signature. */
static const char *tir_zip_record(const tir_zip *zip, uint64_t offset, uint64_t size, const char *signature) {
    bool inside = offset <= zip->size && size <= zip->size - offset;
    return inside && memcmp(zip->bytes + offset, signature, 4) == 0 ? zip->bytes + offset : NULL;
}

static bool tir_bad_zip(const tir_zip *zip) {
    return tir_bad_file(zip->archive, NULL, "is damaged or cut short: its zip directory does not match its contents");
}

/* Sizes and offsets that are all ones stand, in order, in the extra field with tag 1. */
static void tir_read_zip64_fields(const char *extra, uint64_t size, uint64_t *fields, int count) {
    while (size >= 4) {
        uint64_t length = tir_little_endian(extra + 2, 2), used = 0;
        if (length > size - 4) return;
        for (int i = 0; i < count && tir_little_endian(extra, 2) == 1; i++)
            if (fields[i] == UINT32_MAX && (used += 8) <= length) fields[i] = tir_little_endian(extra + used - 4, 8);
        extra += length + 4;
        size -= length + 4;
    }
}

/* Reads the directory entry at `*offset`, and moves past it. Files that are not .npy are passed over. */
static bool tir_index_zip_entry(const tir_zip *zip, uint64_t *offset) {
    const char *entry = tir_zip_record(zip, *offset, TIR_ZIP_ENTRY, "PK\1\2");
    if (!entry) return tir_bad_zip(zip);
    uint64_t name_size = tir_little_endian(entry + 28, 2), extra_size = tir_little_endian(entry + 30, 2);
    *offset += TIR_ZIP_ENTRY + name_size + extra_size + tir_little_endian(entry + 32, 2);
    if (*offset > zip->size) return tir_bad_zip(zip);
    const char *name = entry + TIR_ZIP_ENTRY;
    if (name_size < 4 || memcmp(name + name_size - 4, ".npy", 4) != 0) return true;
    if (tir_little_endian(entry + 10, 2) != 0)
        return tir_bad_file(zip->archive, NULL, "is compressed: write it with numpy.savez, not savez_compressed");
    enum { SIZE, STORED_SIZE, OFFSET, FIELDS };
    uint64_t fields[FIELDS] = {tir_little_endian(entry + 24, 4), tir_little_endian(entry + 20, 4),
                               tir_little_endian(entry + 42, 4)};
    tir_read_zip64_fields(name + name_size, extra_size, fields, FIELDS);
    const char *local = tir_zip_record(zip, fields[OFFSET], TIR_ZIP_LOCAL, "PK\3\4");
    if (!local) return tir_bad_zip(zip);
    uint64_t start =
        fields[OFFSET] + TIR_ZIP_LOCAL + tir_little_endian(local + 26, 2) + tir_little_endian(local + 28, 2);
    if (start > zip->size || fields[SIZE] > zip->size - start || fields[SIZE] != fields[STORED_SIZE])
        return tir_bad_zip(zip);
    tir_member *member =
        tir_add_member(zip->archive, tir_arena_text(&zip->archive->arena, name, (size_t)name_size - 4));
    if (!member) return false;
    member->zipped = true;
    member->checksum = (uint32_t)tir_little_endian(entry + 16, 4);
    member->bytes = zip->bytes + start;
    member->size = fields[SIZE];
    return true;
}

bool tir_index_zip(tir_archive *archive, const char *bytes, size_t size) {
    const tir_zip zip = {archive, bytes, size};
    const char *end = NULL; /* a comment of up to 64 KiB may follow it */
    for (size_t back = TIR_ZIP_END; !end && back <= size && back <= TIR_ZIP_END + 0xFFFF; back++)
        end = tir_zip_record(&zip, size - back, TIR_ZIP_END, "PK\5\6");
    if (!end) return tir_bad_zip(&zip);
    uint64_t count = tir_little_endian(end + 10, 2), offset = tir_little_endian(end + 16, 4);
    const char *locator =
        tir_zip_record(&zip, (uint64_t)(end - bytes) - TIR_ZIP64_LOCATOR, TIR_ZIP64_LOCATOR, "PK\6\7");
    const char *wide =
        locator ? tir_zip_record(&zip, tir_little_endian(locator + 8, 8), TIR_ZIP64_END, "PK\6\6") : NULL;
    if (wide) {
        count = tir_little_endian(wide + 32, 8);
        offset = tir_little_endian(wide + 48, 8);
    }
    for (uint64_t i = 0; i < count; i++)
        if (!tir_index_zip_entry(&zip, &offset)) return false;
    if (archive->count > 0 || count == 0) return true;
    return tir_bad_file(archive, NULL, "is a zip file with no .npy in it: save a PyTorch checkpoint as safetensors");
}

/* CRC-32, eight bytes at a time. Row k of the table is the remainder of a byte that k zero bytes follow. */
static const uint32_t *tir_new_checksum_table(tir_arena *arena) {
    uint32_t *table = TIR_NEW(arena, uint32_t, 8 * 256);
    for (uint32_t i = 0; table && i < 8 * 256; i++) {
        uint32_t crc = i < 256 ? i : table[i - 256];
        for (int bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (crc & 1 ? 0xEDB88320u : 0);
        table[i] = crc;
    }
    return table;
}

static uint32_t tir_checksum(const uint32_t *table, const unsigned char *at, uint64_t size) {
    uint32_t crc = UINT32_MAX;
    for (; size >= 8; size -= 8, at += 8)
        crc = table[7 * 256 + (at[0] ^ (crc & 255))] ^ table[6 * 256 + (at[1] ^ (crc >> 8 & 255))] ^
              table[5 * 256 + (at[2] ^ (crc >> 16 & 255))] ^ table[4 * 256 + (at[3] ^ crc >> 24)] ^
              table[3 * 256 + at[4]] ^ table[2 * 256 + at[5]] ^ table[256 + at[6]] ^ table[at[7]];
    for (; size > 0; size--) crc = table[*at++ ^ (crc & 255)] ^ crc >> 8;
    return ~crc;
}

bool tir_unzip_member(tir_archive *archive, tir_member *member) {
    if (!archive->checksum_table) archive->checksum_table = tir_new_checksum_table(&archive->arena);
    if (!archive->checksum_table) return false;
    if (tir_checksum(archive->checksum_table, (const unsigned char *)member->bytes, member->size) != member->checksum)
        return tir_bad_file(archive, member, "is damaged: its checksum is wrong");
    return tir_read_npy(archive, member, member->bytes, member->size);
}
