/* The records of a perf.data file that describe events, tasks and loss. */
#ifndef PERF_RECORDS_H
#define PERF_RECORDS_H

#include "perf.h"

/* The types that perf itself writes. The kernel's are in linux/perf_event.h. */
enum {
	RECORD_ATTR = 64,
	RECORD_TRACING_DATA = 66,
	RECORD_FINISHED_ROUND = 68,
	RECORD_ID_INDEX = 69,
	RECORD_AUXTRACE = 71,
	RECORD_THREAD_MAP = 73,
	RECORD_FEATURE = 80,
	RECORD_COMPRESSED = 81,
	RECORD_COMPRESSED2 = 83,
};

/* Salvage can continue after SCAN_DAMAGED. Both failures set the error. */
enum scan_result { SCAN_FAILED = -1, SCAN_OK, SCAN_DAMAGED };

/* For any record but a sample, and those with compressed or trailing data. */
enum scan_result ks_perf_apply_record(struct perf_data *perf, uint32_t type, struct ks_bytes record,
				      struct ks_error *err);

/* After the last record: marks the loss that only perf's closing totals show. */
[[nodiscard]] int ks_perf_apply_lost_totals(struct perf_data *perf, struct ks_error *err);

#endif
