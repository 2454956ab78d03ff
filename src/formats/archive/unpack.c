#include "formats/archive/unpack.h"

#include "base/error.h"
#include "base/file.h"

#include <lzma.h>
#include <zstd.h>
#define ZLIB_CONST
#include <zlib.h>

enum {
    BLOCK_SIZE = 256 << 10,
    RESIDENT_BYTES = 8 << 20,
    FREE_BYTES = 256 << 20, /* any file may unpack to this much */
    MOST_EXPANSION = 1000,
    LARGEST_WINDOW_LOG = 29, /* which bounds a decoder's memory; xz -9 and zstd --long need 26 and 27 */
    ZLIB_TRIAL_BYTES = 4096,
    ZLIB_OR_GZIP_WINDOW = MAX_WBITS + 32,
};

enum progress {
    GOES_ON,
    ENDED,
    DAMAGED,
};

struct decoder {
    enum packing packing;
    z_stream zlib;
    ZSTD_DCtx *zstd;
    lzma_stream xz;
};

static bool starts_with(struct cursor bytes, const char *magic)
{
    return bytes.remaining >= strlen(magic) && memcmp(bytes.next, magic, strlen(magic)) == 0;
}

/* Its two bytes are also "x^" and the like, so some of it must unpack too. */
static bool is_zlib(struct cursor bytes)
{
    if (bytes.remaining < 8 || (bytes.next[0] & 0x8f) != Z_DEFLATED || (bytes.next[0] << 8 | bytes.next[1]) % 31)
        return false;
    uint8_t trial[ZLIB_TRIAL_BYTES];
    uLongf size = sizeof trial;
    int status = uncompress(trial, &size, bytes.next, bytes.remaining);
    return status == Z_OK || status == Z_BUF_ERROR || (bytes.next[0] == 'x' && bytes.next[1] != '^' && size);
}

enum packing packing_of(struct cursor bytes)
{
    /* pzstd starts with a skippable frame. */
    return starts_with(bytes, "\x1f\x8b\x08")                                                 ? PACKING_GZIP
           : starts_with(bytes, "\x28\xb5\x2f\xfd") || starts_with(bytes, "\x50\x2a\x4d\x18") ? PACKING_ZSTD
           : starts_with(bytes, "\3757zXZ")                                                   ? PACKING_XZ
           : is_zlib(bytes)                                                                   ? PACKING_ZLIB
                                                                                              : PACKING_NONE;
}

const char *packing_name(enum packing packing)
{
    return (const char *[]){"plain", "gzip", "zlib", "zstd", "xz"}[packing];
}

uint64_t unpack_limit(uint64_t size)
{
    return FREE_BYTES + size * MOST_EXPANSION;
}

bool unpack_put(struct unpacking *unpacking, const void *bytes, size_t size, GError **error)
{
    if (size > *unpacking->bytes_left)
        return fail(error, "it unpacks to over %d times its size; if that is right, unpack it first", MOST_EXPANSION);
    *unpacking->bytes_left -= size;
    return spool_write(unpacking->spool, bytes, size, error);
}

static bool decoder_open(struct decoder *decoder)
{
    if (decoder->packing == PACKING_XZ)
        return lzma_stream_decoder(&decoder->xz, 1U << LARGEST_WINDOW_LOG, 0) == LZMA_OK;
    if (decoder->packing != PACKING_ZSTD)
        return inflateInit2(&decoder->zlib, ZLIB_OR_GZIP_WINDOW) == Z_OK;
    decoder->zstd = decoder->zstd ? decoder->zstd : ZSTD_createDCtx();
    return decoder->zstd &&
           !ZSTD_isError(ZSTD_DCtx_setParameter(decoder->zstd, ZSTD_d_windowLogMax, LARGEST_WINDOW_LOG));
}

static void decoder_close(struct decoder *decoder)
{
    inflateEnd(&decoder->zlib);
    ZSTD_freeDCtx(decoder->zstd);
    lzma_end(&decoder->xz);
}

static enum progress decode(struct decoder *decoder, struct cursor *packed, uint8_t *out, size_t *out_size)
{
    size_t offered = MIN(packed->remaining, BLOCK_SIZE);
    if (decoder->packing == PACKING_ZSTD) {
        ZSTD_inBuffer from = {packed->next, offered, 0};
        ZSTD_outBuffer to = {out, BLOCK_SIZE, 0};
        size_t status = ZSTD_decompressStream(decoder->zstd, &to, &from);
        cursor_take(packed, from.pos);
        *out_size = to.pos;
        return ZSTD_isError(status) ? DAMAGED : status ? GOES_ON : ENDED;
    }
    if (decoder->packing == PACKING_XZ) {
        lzma_stream *xz = &decoder->xz;
        xz->next_in = packed->next, xz->avail_in = offered;
        xz->next_out = out, xz->avail_out = BLOCK_SIZE;
        lzma_ret status = lzma_code(xz, LZMA_RUN);
        cursor_take(packed, offered - xz->avail_in);
        *out_size = BLOCK_SIZE - xz->avail_out;
        return status == LZMA_STREAM_END ? ENDED : status == LZMA_OK || status == LZMA_BUF_ERROR ? GOES_ON : DAMAGED;
    }
    z_stream *zlib = &decoder->zlib;
    zlib->next_in = packed->next, zlib->avail_in = (uInt)offered;
    zlib->next_out = out, zlib->avail_out = BLOCK_SIZE;
    int status = inflate(zlib, Z_NO_FLUSH);
    cursor_take(packed, offered - zlib->avail_in);
    *out_size = BLOCK_SIZE - zlib->avail_out;
    return status == Z_STREAM_END ? ENDED : status == Z_OK || status == Z_BUF_ERROR ? GOES_ON : DAMAGED;
}

/* Streams may be joined end to end, with zeros between them. */
static bool begin_next_stream(struct decoder *decoder, struct cursor *packed)
{
    while (packed->remaining && !*packed->next)
        cursor_take(packed, 1);
    if (packing_of(*packed) != decoder->packing)
        return false;
    inflateEnd(&decoder->zlib);
    return decoder_open(decoder);
}

bool unpack_stream(struct unpacking *unpacking, enum packing packing, struct cursor *packed, GError **error)
{
    struct decoder decoder = {.packing = packing};
    g_autofree uint8_t *block = g_malloc(BLOCK_SIZE);
    bool is_fine = decoder_open(&decoder) || fail(error, "no memory to unpack it");
    unpacking->fault = NULL;
    for (const uint8_t *resident = packed->next; is_fine && !unpacking->fault;) {
        size_t size, before = packed->remaining;
        enum progress progress = decode(&decoder, packed, block, &size);
        is_fine = unpack_put(unpacking, block, size, error);
        if (progress == ENDED && !begin_next_stream(&decoder, packed))
            break;
        if (progress == DAMAGED)
            unpacking->fault = "are damaged";
        else if (progress == GOES_ON && !size && packed->remaining == before)
            unpacking->fault = "are cut short";
        if (unpacking->is_mapped && packed->next - resident > RESIDENT_BYTES) {
            file_give_back_pages(resident, packed->next);
            resident = packed->next;
        }
    }
    decoder_close(&decoder);
    return is_fine;
}

bool unpack_block(enum packing packing, struct cursor packed, void *out, size_t size)
{
    if (packing == PACKING_ZSTD)
        return ZSTD_decompress(out, size, packed.next, packed.remaining) == size;
    uLongf unpacked = size;
    return uncompress(out, &unpacked, packed.next, packed.remaining) == Z_OK && unpacked == size;
}
