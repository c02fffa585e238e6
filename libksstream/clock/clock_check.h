/* Detects from a header that the recorder described a clock incorrectly. */
#ifndef KS_CLOCK_CHECK_H
#define KS_CLOCK_CHECK_H

#include <ksstream/header.h>

/*
 * The stream's actual unit: that of the header, or KS_UNIT_COUNTS if the kernel's statistics
 * contradict a nanosecond label and no calibration has converted the stream since.
 */
enum ks_unit ks_check_clock_unit(const struct ks_header *header, const struct ks_stream *stream);

/* The KS_ERROR_UNIT_* code for a stream that does not count nanoseconds. */
enum ks_error_code ks_stream_get_conversion_code(const struct ks_header *header,
						 const struct ks_stream *stream);

/* Returns 0, or -1 with the evidence in err, which does not name the file. */
typedef int ks_clock_check_fn(const struct ks_header *header, uint16_t machine,
			      struct ks_error *err);

/* Fails if the time ranges of the machine's buffers are too far apart to be on one clock. */
[[nodiscard]] ks_clock_check_fn ks_check_buffer_distance;

/* trace-cmd labels every buffer with the top buffer's clock. Checks units, then distance. */
[[nodiscard]] ks_clock_check_fn ks_check_mixed_clocks;

/*
 * "trace-cmd record --tsc2nsec" without "-C x86-tsc" scales a clock that counts no cycles,
 * and "trace-cmd split" gives converted and unconverted timestamps the same label.
 */
[[nodiscard]] ks_clock_check_fn ks_check_tsc_conversion;

/* Fails, and names the file, unless the machine's durations are true nanoseconds. */
[[nodiscard]] int ks_check_nanoseconds(const struct ks_header *header, uint16_t machine,
				       struct ks_error *err);

#endif
