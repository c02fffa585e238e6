/* libarchive, loaded on first use: linking its dependencies would slow every program's start. */
#ifndef KS_ARCHIVE_LIBRARY_H
#define KS_ARCHIVE_LIBRARY_H

#include <archive.h>

#include <ksstream/error.h>

#define KS_ARCHIVE_FUNCTIONS(X) \
	X(read_new) \
	X(read_support_filter_xz) \
	X(read_support_filter_bzip2) \
	X(read_support_format_raw) \
	X(read_support_format_empty) \
	X(read_open) \
	X(read_next_header) \
	X(filter_count) \
	X(read_data) \
	X(read_free) \
	X(error_string)

/* Each member is the function archive_MEMBER(). */
struct ks_archive_library {
#define KS_DECLARE_MEMBER(name) typeof(archive_##name) *(name);
	KS_ARCHIVE_FUNCTIONS(KS_DECLARE_MEMBER)
#undef KS_DECLARE_MEMBER
};

/* Fills library. The shared object stays loaded until the process exits. */
[[nodiscard]] int ks_archive_library_load(struct ks_archive_library *library, struct ks_error *err);

#endif
