/* Call chains, as entries in the formats of ftrace's kernel_stack and user_stack. */
#ifndef PERF_STACKS_H
#define PERF_STACKS_H

#include <ksstream/header.h>
#include <ksstream/matrix.h>

#include "attrs.h"

struct stack_encoder {
	int32_t kernel_event, user_event;
	unsigned int long_size; /* the kernel's */
	bool big_endian;
};

/* Chooses ids that neither the machine nor attrs use, and adds the two formats to the header. */
[[nodiscard]] int ks_perf_stacks_define(struct stack_encoder *encoder, struct ks_header *header,
					const struct attr_table *attrs, struct ks_error *err);

/* Appends an entry for each of the kernel and user parts of the sample's call chain. */
void ks_perf_stacks_append(const struct stack_encoder *encoder, const struct sample *sample,
			   struct ks_bytes record, struct ks_matrix *output);

#endif
