/*
 * Gives each task the tgid that it has in the template at the line's ts. The lines lack the hidden
 * ks/task_tgid entries, and may lack the forks, without which a reused pid would keep a stale tgid.
 */
#include "event/pid_table.h"
#include "event/pool.h"
#include "event/tgid_writer.h"
#include "packer_state.h"

struct tgid_change {
	int64_t ts;
	struct ks_tgid task;
	int32_t event; /* of the entry that makes the change */
	uint16_t stream;
};

struct tgid_changes {
	struct ks_tgids *template_tgids;
	struct ks_pid_table *recorded_tgids; /* 2 + the tgid of each pid's latest change */
	GArray *list; /* in the template's order */
	unsigned int applied_count;
	struct ks_tgid_writer *writer; /* NULL if list is empty */
};

void ks_pack_init_tgid_changes(struct ks_packer *packer)
{
	struct ks_events *events = packer->events;

	packer->tgid_changes = KS_NEW(events, struct tgid_changes, 1);
	*packer->tgid_changes = (struct tgid_changes){
		.template_tgids = ks_tgids_new(events),
		.recorded_tgids = ks_pid_table_new(events),
		.list = KS_OWN(events, g_array_new(FALSE, FALSE, sizeof(struct tgid_change))),
	};
}

void ks_pack_record_tgid_change(struct ks_packer *packer, const struct ks_entry *entry)
{
	struct tgid_changes *changes = packer->tgid_changes;
	uint16_t machine = packer->header->streams[entry->stream].machine;
	int32_t pid = ks_tgids_update(changes->template_tgids, entry);
	struct tgid_change change;
	uint32_t recorded;
	int32_t old_tgid;

	if (!pid)
		return;
	change = (struct tgid_change){ entry->ts,
				       { pid, ks_tgids_get(changes->template_tgids, machine, pid) },
				       entry->event,
				       entry->stream };
	recorded = ks_pid_table_get(changes->recorded_tgids, machine, pid);
	old_tgid = recorded ? (int32_t)recorded - 2 :
			      ks_machine_get_tgid(&packer->header->machines[machine], pid);
	if (change.task.tgid == old_tgid && entry->event != KS_EVENT_TASK_TGID)
		return;
	ks_pid_table_set(changes->recorded_tgids, machine, pid, (uint32_t)(change.task.tgid + 2));
	g_array_append_val(changes->list, change);
}

int ks_pack_create_tgid_writer(struct ks_packer *packer, ks_entry_fn *emit, struct ks_error *err)
{
	struct tgid_changes *changes = packer->tgid_changes;

	if (!changes || !changes->list->len)
		return 0;
	changes->writer = ks_tgid_writer_new(packer->events, packer->header, nullptr, emit, packer,
					     err);
	return changes->writer ? 0 : -1;
}

/* An entry that makes a change itself needs no ks/task_tgid for it. */
static bool precedes_entry(const struct tgid_change *change, const struct ks_entry *entry)
{
	return change->ts < entry->ts ||
	       (change->ts == entry->ts &&
		(change->event != entry->event || change->stream != entry->stream));
}

int ks_pack_write_tgids(struct ks_packer *packer, const struct ks_entry *entry,
			struct ks_error *err)
{
	struct tgid_changes *changes = packer->tgid_changes;

	if (!changes || !changes->writer)
		return 0;
	for (; changes->applied_count < changes->list->len; changes->applied_count++) {
		const struct tgid_change *change = &g_array_index(changes->list, struct tgid_change,
								  changes->applied_count);
		uint8_t payload[KS_TASK_TGID_SIZE];
		struct ks_entry statement;

		if (!precedes_entry(change, entry))
			break;
		statement = ks_task_tgid_make(&(struct ks_entry){ .stream = change->stream },
					      change->task, payload);
		if (ks_tgid_writer_prepare_entry(changes->writer, &statement, err))
			return -1;
	}
	return ks_tgid_writer_prepare_entry(changes->writer, entry, err);
}
