/* A perf.data file or pipe. Inputs in other formats are kept out of the corpus. */
#include "recording_harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	return ks_perf_data_format.probe((struct ks_bytes){ data, size }) ?
		       fuzz_recording(data, size) :
		       -1;
}
