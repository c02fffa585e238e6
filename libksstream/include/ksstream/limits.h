/* Input that exceeds these limits is refused before memory is allocated for it. */
#ifndef KSSTREAM_LIMITS_H
#define KSSTREAM_LIMITS_H

enum {
	KS_MAX_CPUS = 16384, /* CPU ids are below this */
	KS_MAX_STREAMS = 16384, /* and machines */
	KS_MAX_TASKS = 1 << 22, /* names of one machine: PID_MAX_LIMIT of Linux */
	KS_MIN_EVENT = -255,
	KS_MAX_EVENT = 65535,
	KS_MAX_MATRIX = 65536, /* entries */
	KS_MAX_PAYLOAD = 8 << 20, /* bytes in one entry */
	KS_MAX_MESSAGE = 256 << 20, /* bytes */
	KS_MAX_ITEMS = 1 << 24, /* msgpack values in one message */
	KS_MAX_ATTACHMENT = 256 << 20, /* bytes, decompressed */
};

#endif
