#include "stacks.h"

/* The ids that recent kernels use. */
enum { KERNEL_STACK_ID = 4, USER_STACK_ID = 12 };

/* Both formats have one 32-bit field, and then the frames, aligned to a long. */
static unsigned int get_frames_offset(const struct stack_encoder *encoder)
{
	return KS_COMMON_SIZE + encoder->long_size;
}

static bool is_id_used(const struct ks_header *header, const struct attr_table *attrs, int32_t id)
{
	if (ks_header_find_format(header, 0, id))
		return true;
	for (guint i = 0; i < attrs->attrs->len; i++) {
		const struct attr *attr = attrs->attrs->pdata[i];

		if (attr->is_tracepoint && attr->event == id)
			return true;
	}
	return false;
}

/* The kernel's user_stack holds eight frames, so this one declares an array without a size. */
static char *build_format_text(const struct stack_encoder *encoder, const char *name, int32_t id,
			       bool is_kernel)
{
	return g_strdup_printf(
		"name: %s\nID: %d\nformat:\n"
		"\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"
		"\tfield:unsigned char common_flags;\toffset:2;\tsize:1;\tsigned:0;\n"
		"\tfield:unsigned char common_preempt_count;\toffset:3;\tsize:1;\tsigned:0;\n"
		"\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n"
		"\tfield:%s;\toffset:8;\tsize:4;\tsigned:%d;\n"
		"\tfield:u%u caller[];\toffset:%u;\tsize:0;\tsigned:0;\n\n"
		"print fmt: \"\\t=> %%ps\\n\", (void *)REC->caller[0]\n",
		name, id, is_kernel ? "int size" : "unsigned int tgid", is_kernel,
		8 * encoder->long_size, get_frames_offset(encoder));
}

static int define_format(const struct stack_encoder *encoder, struct ks_header *header,
			 const struct attr_table *attrs, bool is_kernel, int32_t *id,
			 struct ks_error *err)
{
	struct ks_format format = { .system = "ftrace",
				    .name = is_kernel ? "kernel_stack" : "user_stack" };
	g_autofree char *text = nullptr;

	for (*id = is_kernel ? KERNEL_STACK_ID : USER_STACK_ID; is_id_used(header, attrs, *id);)
		if (++*id > KS_MAX_EVENT)
			return ks_fail(err, "no event id is free for %s", format.name);
	format.id = *id;
	text = build_format_text(encoder, format.name, *id, is_kernel);
	format.text = text;
	return ks_header_add_format(header, 0, &format, err);
}

int ks_perf_stacks_define(struct stack_encoder *encoder, struct ks_header *header,
			  const struct attr_table *attrs, struct ks_error *err)
{
	return define_format(encoder, header, attrs, true, &encoder->kernel_event, err) ?:
		       define_format(encoder, header, attrs, false, &encoder->user_event, err);
}

static uint64_t load_frame(const struct stack_encoder *encoder, const struct sample *sample,
			   size_t index)
{
	return ks_load(sample->frames + index * sizeof(uint64_t), 8, encoder->big_endian);
}

/* The entry has the frames from first to before end. value is its size or tgid. */
static void append_stack(const struct stack_encoder *encoder, const struct sample *sample,
			 int32_t event, uint32_t value, size_t first, size_t end,
			 struct ks_matrix *output)
{
	uint8_t payload[UINT16_MAX];
	bool big_endian = encoder->big_endian;
	struct ks_entry entry = {
		.ts = sample->ts,
		.data = payload,
		.size = get_frames_offset(encoder),
		.pid = (int32_t)ks_load(sample->payload.data + KS_COMMON_PID_AT, 4, big_endian),
		.event = event,
	};

	memset(payload, 0, entry.size);
	memcpy(payload, sample->payload.data, KS_COMMON_SIZE);
	ks_store(payload + KS_COMMON_TYPE_AT, 2, big_endian, (uint64_t)event);
	ks_store(payload + KS_COMMON_SIZE, 4, big_endian, value);
	for (size_t i = first; i < end; i++, entry.size += encoder->long_size)
		ks_store(payload + entry.size, encoder->long_size, big_endian,
			 load_frame(encoder, sample, i));
	ks_matrix_append(output, &entry);
}

void ks_perf_stacks_append(const struct stack_encoder *encoder, const struct sample *sample,
			   struct ks_bytes record, struct ks_matrix *output)
{
	uint32_t tid_offset = sample->attr->tid_offset;
	uint32_t tgid = tid_offset ? (uint32_t)ks_load(record.data + tid_offset, 4,
						       encoder->big_endian) :
				     0;

	/* A context marker precedes each part. A guest's frames are omitted. */
	for (size_t first = 1, end; first < sample->frame_count; first = end + 1) {
		uint64_t context = load_frame(encoder, sample, first - 1);

		for (end = first; end < sample->frame_count &&
				  load_frame(encoder, sample, end) < (uint64_t)PERF_CONTEXT_MAX;)
			end++;
		if (end > first && context == (uint64_t)PERF_CONTEXT_KERNEL)
			append_stack(encoder, sample, encoder->kernel_event,
				     (uint32_t)(end - first), first, end, output);
		else if (end > first && context == (uint64_t)PERF_CONTEXT_USER)
			append_stack(encoder, sample, encoder->user_event, tgid, first, end,
				     output);
	}
}
