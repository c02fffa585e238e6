#include <ksstream/limits.h>

#include "event/filtered.h"
#include "export_note.h"

#define GROUP "exported by ksstream"
#define TITLE "[" GROUP "]\n"

static const struct {
	const char *key;
	size_t offset; /* of a bool in struct ks_machine */
} flags[] = {
	{ "windowed", offsetof(struct ks_machine, windowed) },
	{ "salvaged", offsetof(struct ks_machine, salvaged) },
	{ "lacks_wakers", offsetof(struct ks_machine, lacks_wakers) },
	{ "lacks_irq_flags", offsetof(struct ks_machine, lacks_irq_flags) },
	{ "lacks_switches", offsetof(struct ks_machine, lacks_switches) },
	{ "staggered", offsetof(struct ks_machine, staggered) },
};

static void set_event_list(GKeyFile *note, const char *key, const struct ks_machine *machine,
			   const GPtrArray *formats, enum ks_filtered state)
{
	g_autofree int *ids = g_new(int, formats->len + 1);
	size_t count = 0;

	for (guint i = 0; i < formats->len; i++) {
		ids[count] = ((const struct ks_format *)formats->pdata[i])->id;
		count += ks_machine_get_filter_state(machine, ids[count]) == state;
	}
	g_key_file_set_integer_list(note, GROUP, key, ids, count);
}

char *ks_export_note_format(const struct ks_machine *machine, const struct ks_stream *stream,
			    const GPtrArray *formats)
{
	g_autoptr(GKeyFile) note = g_key_file_new();

	for (size_t i = 0; i < G_N_ELEMENTS(flags); i++)
		g_key_file_set_boolean(note, GROUP, flags[i].key,
				       G_STRUCT_MEMBER(const bool, machine, flags[i].offset));
	g_key_file_set_int64(note, GROUP, "resolution",
			     MAX(stream->resolution, ks_clock_get_resolution(stream->clock)));
	set_event_list(note, "dropped", machine, formats, KS_DROPPED);
	set_event_list(note, "thinned", machine, formats, KS_THINNED);
	return g_key_file_to_data(note, nullptr, nullptr);
}

static void get_event_list(GKeyFile *note, const char *key, int32_t **ids, size_t *count)
{
	size_t length = 0;
	g_autofree int *list = g_key_file_get_integer_list(note, GROUP, key, &length, nullptr);

	for (size_t i = 0; i < length; i++)
		if (list[i] >= 0 && list[i] <= KS_MAX_EVENT)
			*KS_APPEND(*ids, *count) = list[i];
}

void ks_export_note_parse(const char *text, struct ks_machine *machine, int64_t *resolution)
{
	g_autoptr(GKeyFile) note = nullptr;

	if (!g_str_has_prefix(text, TITLE))
		return;
	note = g_key_file_new();
	g_key_file_load_from_data(note, text, strlen(text), G_KEY_FILE_NONE, nullptr);
	for (size_t i = 0; i < G_N_ELEMENTS(flags); i++)
		G_STRUCT_MEMBER(bool, machine, flags[i].offset) |=
			g_key_file_get_boolean(note, GROUP, flags[i].key, nullptr);
	*resolution = g_key_file_get_int64(note, GROUP, "resolution", nullptr);
	*resolution = MAX(*resolution, 0);
	get_event_list(note, "dropped", &machine->dropped, &machine->n_dropped);
	get_event_list(note, "thinned", &machine->thinned, &machine->n_thinned);
}

bool ks_export_note_is_in(struct ks_bytes prefix)
{
	return prefix.size && memmem(prefix.data, prefix.size, TITLE, strlen(TITLE));
}
