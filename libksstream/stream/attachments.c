#include <zstd.h>

#include <ksstream/limits.h>

#include "attachments.h"
#include "file.h"

/* One machine's symbols take about 2 MiB, and a merged stream may have a thousand machines. */
constexpr size_t MEMORY_BUDGET = 16 << 20;
constexpr size_t INITIAL_TEXT_SIZE = 64 << 10;

static const char *const names[] = { "kallsyms", "printk" };

/* Parts are stored in memory until the budget is exhausted, and then in the spill file. */
struct attachment {
	GByteArray *start;
	GArray *rest; /* of struct extent */
	size_t size;
	uint8_t skip;
};

struct extent {
	off_t offset;
	size_t size;
};

struct ks_attachments {
	GHashTable *by_key;
	size_t memory_size;
	struct ks_spill spill;
};

static void free_attachment(void *data)
{
	struct attachment *attachment = data;

	g_byte_array_unref(attachment->start);
	g_array_unref(attachment->rest);
	g_free(attachment);
}

struct ks_attachments *ks_attachments_new(void)
{
	struct ks_attachments *attachments = g_new0(struct ks_attachments, 1);

	attachments->by_key = g_hash_table_new_full(NULL, NULL, NULL, free_attachment);
	return attachments;
}

void ks_attachments_free(struct ks_attachments *attachments)
{
	if (!attachments)
		return;
	ks_spill_release(&attachments->spill);
	g_hash_table_destroy(attachments->by_key);
	g_free(attachments);
}

/* NULL for an unknown name. */
static void *make_key(uint16_t machine, const void *name, size_t size)
{
	for (size_t n = 0; n < G_N_ELEMENTS(names); n++)
		if (size == strlen(names[n]) && !memcmp(name, names[n], size))
			return GSIZE_TO_POINTER(machine * G_N_ELEMENTS(names) + n + 1);
	return NULL;
}

static int store_part(struct ks_attachments *attachments, struct attachment *attachment,
		      struct ks_bytes part, struct ks_error *err)
{
	GArray *rest = attachment->rest;
	struct extent *last = rest->len ? &g_array_index(rest, struct extent, rest->len - 1) : NULL;

	if (!attachments->spill.is_open && attachments->memory_size + part.size <= MEMORY_BUDGET) {
		attachments->memory_size += part.size;
		g_byte_array_append(attachment->start, part.data, (guint)part.size);
		return 0;
	}
	if (last && last->offset + (off_t)last->size == attachments->spill.size)
		last->size += part.size;
	else
		g_array_append_vals(rest, &(struct extent){ attachments->spill.size, part.size },
				    1);
	return ks_spill_append(&attachments->spill, part.data, part.size, err);
}

int ks_attachments_add(struct ks_attachments *attachments, uint16_t machine, struct ks_bytes name,
		       struct ks_bytes part, uint8_t skip, struct ks_error *err)
{
	void *key = make_key(machine, name.data, name.size);
	struct attachment *attachment = g_hash_table_lookup(attachments->by_key, key);

	if (!key)
		return 0;
	if (!attachment) {
		attachment = g_new(struct attachment, 1);
		*attachment = (struct attachment){
			.start = g_byte_array_new(),
			.rest = g_array_new(FALSE, FALSE, sizeof(struct extent)),
			.skip = skip,
		};
		g_hash_table_insert(attachments->by_key, key, attachment);
	}
	attachment->size += part.size;
	if (attachment->size > KS_MAX_ATTACHMENT)
		return ks_fail(err, "an attachment exceeds the limit of %d bytes",
			       KS_MAX_ATTACHMENT);
	return store_part(attachments, attachment, part, err);
}

/* Reserves one byte after out->size for a NUL. *remaining is 0 at the end of a frame. */
static int decompress(ZSTD_DStream *zstd, ZSTD_inBuffer in, ZSTD_outBuffer *out, size_t *remaining,
		      struct ks_error *err)
{
	while (in.pos < in.size || (*remaining && out->pos == out->size)) {
		if (out->pos == out->size) {
			void *larger;

			if (out->size >= KS_MAX_ATTACHMENT)
				return ks_fail(err,
					       "decompressed size exceeds the limit of %d bytes",
					       KS_MAX_ATTACHMENT);
			larger = g_try_realloc(out->dst, 2 * out->size + 1);
			if (!larger)
				return ks_fail(err, "out of memory after %zu bytes", out->size);
			*out = (ZSTD_outBuffer){ larger, 2 * out->size, out->pos };
		}
		*remaining = ZSTD_decompressStream(zstd, out, &in);
		if (ZSTD_isError(*remaining))
			return ks_fail(err, "corrupt zstd data: %s", ZSTD_getErrorName(*remaining));
	}
	return 0;
}

static int decompress_parts(const struct ks_spill *spill, const struct attachment *attachment,
			    ZSTD_outBuffer *out, struct ks_error *err)
{
	ZSTD_DStream *zstd = ZSTD_createDStream();
	size_t remaining = 0;
	int result = decompress(
		zstd, (ZSTD_inBuffer){ attachment->start->data, attachment->start->len, 0 }, out,
		&remaining, err);

	for (guint i = 0; !result && i < attachment->rest->len; i++) {
		struct extent extent = g_array_index(attachment->rest, struct extent, i);
		g_autofree void *part = g_malloc(extent.size);

		result = ks_spill_read(spill, extent.offset, part, extent.size, err) ?:
				 decompress(zstd, (ZSTD_inBuffer){ part, extent.size, 0 }, out,
					    &remaining, err);
	}
	ZSTD_freeDStream(zstd);
	return !result && remaining ?
		       ks_fail(err, "truncated zstd frame at byte %zu", attachment->size) :
		       result;
}

char *ks_attachments_unpack(const struct ks_attachments *attachments, uint16_t machine,
			    const char *name, struct ks_error *err)
{
	void *key = make_key(machine, name, strlen(name));
	const struct attachment *found = attachments ?
						 g_hash_table_lookup(attachments->by_key, key) :
						 NULL;
	ZSTD_outBuffer out = { g_malloc(INITIAL_TEXT_SIZE + 1), INITIAL_TEXT_SIZE, 0 };
	size_t skip;

	if (found && decompress_parts(&attachments->spill, found, &out, err)) {
		ks_error_prefix(err, "%s of machine %u", name, machine);
		g_free(out.dst);
		return NULL;
	}
	((char *)out.dst)[out.pos] = '\0';
	skip = found ? MIN(found->skip, out.pos) : 0;
	memmove(out.dst, (char *)out.dst + skip, out.pos + 1 - skip);
	return g_realloc(out.dst, out.pos + 1 - skip);
}
