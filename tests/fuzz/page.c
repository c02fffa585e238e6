/* One ring buffer page, in each layout. */
#include <glib.h>

#include "memory_file.h"
#include "recording/tracedat/page.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	uint32_t page_size = MIN_PAGE_SIZE;
	uint8_t *page;

	while (page_size < size)
		page_size *= 2;
	page = memcpy(g_malloc0(page_size + KS_MATRIX_SLACK), data, size);
	for (unsigned int kind = 0; kind < 4; kind++) {
		const struct page_layout layout = { page_size, kind & 1 ? 4 : 8, kind & 2 };
		struct ks_matrix matrix = { 0 };
		struct ks_error err;
		int64_t lost;
		int result = ks_page_decode(&layout, page, true, &matrix, &lost, &err);

		if ((result && matrix.count) || ks_matrix_get_payload_size(&matrix) > page_size)
			abort();
		ks_matrix_release(&matrix);
	}
	g_free(page);
	return 0;
}
