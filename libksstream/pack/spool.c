#include <errno.h>

#include <glib.h>

#include "spool.h"
#include "stream/file.h"
#include "stream/search.h"

struct item_position {
	int64_t ts;
	off_t offset;
};

static int fail_with_errno(const char *verb, struct ks_error *err)
{
	return ks_fail(err, KS_TEMPORARY_NAME ": cannot %s: %s", verb, g_strerror(errno));
}

int ks_spool_open(struct ks_spool *spool, struct ks_error *err)
{
	int fd = ks_file_create_temporary(err);

	if (fd < 0)
		return -1;
	*spool = (struct ks_spool){ .file = fdopen(fd, "w+"), .last_ts = INT64_MIN };
	return spool->file ? 0 : fail_with_errno("open", err);
}

void ks_spool_close(struct ks_spool *spool)
{
	if (spool->file)
		(void)fclose(spool->file);
	g_free(spool->payload);
	g_free(spool->order);
}

int ks_spool_add(struct ks_spool *spool, const struct ks_spool_item *item, struct ks_error *err)
{
	spool->is_unsorted |= item->entry.ts < spool->last_ts;
	spool->last_ts = item->entry.ts;
	spool->count++;
	if (fwrite(item, sizeof(*item), 1, spool->file) != 1 ||
	    fwrite(item->entry.data, 1, item->entry.size, spool->file) != item->entry.size)
		return fail_with_errno("write", err);
	return 0;
}

static int read_item(struct ks_spool *spool, struct ks_spool_item *item, struct ks_error *err)
{
	if (fread(item, sizeof(*item), 1, spool->file) != 1)
		return fail_with_errno("read", err);
	if (item->entry.size >= spool->payload_capacity) {
		spool->payload_capacity = item->entry.size + 1;
		spool->payload = g_realloc(spool->payload, spool->payload_capacity);
	}
	item->entry.data = spool->payload;
	if (fread(spool->payload, 1, item->entry.size, spool->file) != item->entry.size)
		return fail_with_errno("read", err);
	return 0;
}

int ks_spool_rewind(struct ks_spool *spool, struct ks_error *err)
{
	off_t offset = 0;

	if (fflush(spool->file) || fseeko(spool->file, 0, SEEK_SET))
		return fail_with_errno("write", err);
	if (!spool->is_unsorted)
		return 0;
	spool->order = g_new(struct item_position, spool->count);
	for (size_t i = 0; i < spool->count; i++) {
		struct ks_spool_item item;

		if (read_item(spool, &item, err))
			return -1;
		spool->order[i] = (struct item_position){ item.entry.ts, offset };
		offset += (off_t)(sizeof(item) + item.entry.size);
	}
	KS_SORT_BY(spool->order, spool->count, ts);
	return 0;
}

int ks_spool_next(struct ks_spool *spool, struct ks_spool_item *item, struct ks_error *err)
{
	if (spool->next_index == spool->count)
		return 0;
	if (spool->order && fseeko(spool->file, spool->order[spool->next_index].offset, SEEK_SET))
		return fail_with_errno("read", err);
	spool->next_index++;
	return read_item(spool, item, err) ? -1 : 1;
}
