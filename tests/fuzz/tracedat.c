/* A trace.dat file. */
#include "recording_harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	return fuzz_recording(data, size);
}
