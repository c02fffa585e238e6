/* Converts JSON Lines to a stream in two passes, since the header depends on every line. */
#ifndef KS_PACKER_H
#define KS_PACKER_H

#include <ksstream/writer.h>

struct ks_packer;

/* name is that of the JSON input, for errors and the header. It must outlive the result. */
struct ks_packer *ks_packer_new(const char *name);
void ks_packer_free(struct ks_packer *packer);

/*
 * Optional, before ks_packer_read(): takes the header, formats and symbols from a template
 * stream. The output's header then records the entries that the lines lack, as a filter does.
 */
[[nodiscard]] int ks_packer_read_template(struct ks_packer *packer, int fd, const char *name,
					  struct ks_error *err);

/* Reads all lines. Returns the output's header, which packer owns. Errors name the line. */
struct ks_header *ks_packer_read(struct ks_packer *packer, int fd, struct ks_error *err);

/* Writes the template's attachments, and the entries in time order. */
[[nodiscard]] int ks_packer_write(struct ks_packer *packer, struct ks_writer *writer,
				  struct ks_error *err);

#endif
