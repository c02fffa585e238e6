/* Stores attachments compressed, in memory or a temporary file, and decompresses on demand. */
#ifndef KS_ATTACHMENTS_H
#define KS_ATTACHMENTS_H

#include <ksstream/bytes.h>
#include <ksstream/error.h>

struct ks_attachments;

struct ks_attachments *ks_attachments_new(void);
void ks_attachments_free(struct ks_attachments *attachments);

/* Ignores names that the format does not define. */
int ks_attachments_add(struct ks_attachments *attachments, uint16_t machine, struct ks_bytes name,
		       struct ks_bytes part, uint8_t skip, struct ks_error *err);

/* attachments may be NULL. The caller frees the result with g_free(). */
char *ks_attachments_unpack(const struct ks_attachments *attachments, uint16_t machine,
			    const char *name, struct ks_error *err);

#endif
