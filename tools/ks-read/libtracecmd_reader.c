#include <signal.h>
#include <unistd.h>

#include <trace-cmd.h>

#include "cli/output.h"
#include "libtracecmd_reader.h"
#include "recording/cpu_merge.h"

constexpr uint32_t BATCH_EVENTS = 512;

struct handles {
	struct tracecmd_input *top;
	GHashTable *instances; /* by name */
};

static void handle_fatal_signal(int)
{
	static const char message[] = "ks-read: libtracecmd crashed on this file, whose formats "
				      "may be damaged; use the native reader\n";

	/* It only calls unlink(). */
	/* NOLINTNEXTLINE(bugprone-signal-handler,cert-sig30-c,cert-msc54-cpp) */
	cli_output_abandon();
	(void)!write(STDERR_FILENO, message, sizeof(message) - 1);
	_exit(CLI_ERROR);
}

static void *open_handles(int fd, struct ks_error *err)
{
	static const int signals[] = { SIGSEGV, SIGBUS, SIGFPE, SIGABRT };
	struct tracecmd_input *top = nullptr;
	struct handles *handles;

	/* libtracecmd passes every format to libtraceevent without validation. */
	for (size_t i = 0; i < G_N_ELEMENTS(signals); i++)
		(void)signal(signals[i], handle_fatal_signal);
	tracecmd_set_loglevel(TEP_LOG_NONE);
	if (!lseek(fd, 0, SEEK_SET))
		top = tracecmd_open_fd(dup(fd), TRACECMD_FL_LOAD_NO_PLUGINS);
	if (!top) {
		ks_error_set(err, "libtracecmd cannot open it; the native reader can");
		return NULL;
	}
	handles = g_new(struct handles, 1);
	handles->top = top;
	handles->instances = g_hash_table_new_full(g_str_hash, g_str_equal, NULL,
						   (GDestroyNotify)tracecmd_close);
	for (int i = 0; i < tracecmd_buffer_instances(top); i++) {
		struct tracecmd_input *handle = tracecmd_buffer_instance_handle(top, i);

		if (handle)
			g_hash_table_insert(handles->instances,
					    (char *)tracecmd_buffer_instance_name(top, i), handle);
	}
	return handles;
}

static void close_handles(void *state)
{
	struct handles *handles = state;

	g_hash_table_destroy(handles->instances);
	tracecmd_close(handles->top);
	g_free(handles);
}

static int read_batch(void *state, const char *buffer, uint16_t cpu, struct ks_batch *batch,
		      struct ks_error *err)
{
	const struct handles *handles = state;
	bool big_endian = tep_is_file_bigendian(tracecmd_get_tep(handles->top));
	struct tracecmd_input *handle = *buffer ? g_hash_table_lookup(handles->instances, buffer) :
						  handles->top;
	struct tep_record *record;

	if (!handle)
		return ks_fail(err, "libtracecmd cannot open buffer '%s'", buffer);
	while (batch->events.count < BATCH_EVENTS && (record = tracecmd_read_data(handle, cpu))) {
		const uint8_t *data = record->data;
		const struct ks_entry event = {
			.ts = (int64_t)record->ts,
			.data = data,
			.size = (uint32_t)record->size,
			.event = (int32_t)ks_load(data + KS_COMMON_TYPE_AT, 2, big_endian),
			.pid = (int32_t)ks_load(data + KS_COMMON_PID_AT, 4, big_endian),
		};

		ks_batch_add_gap(batch, batch->events.count, MAX(record->missed_events, -1));
		ks_matrix_append(&batch->events, &event);
		tracecmd_free_record(record);
	}
	return batch->events.count > 0;
}

const struct ks_reference_reader libtracecmd_reader = { open_handles, read_batch, close_handles };
