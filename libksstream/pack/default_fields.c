/* Default values for the fields of switches and wake-ups, so that short lines suffice. */
#include "packer_state.h"

constexpr int32_t DEFAULT_PRIO = 120;

/* Indexes into the fields of the standard sched_switch. */
enum { PREV_TASK_INDEX = 0, NEXT_TASK_INDEX = 4 };

/* *number is the default, and becomes the value. The field becomes a JSON integer. */
static int complete_number(struct ks_line *line, const char *name, int32_t *number,
			   struct ks_error *err)
{
	struct ks_json *value = ks_json_get(line->fields, name);
	__int128 integer = *number;

	if (value && ks_json_parse_integer(value, name, INT32_MIN, INT32_MAX, &integer, err))
		return -1;
	*number = (int32_t)integer;
	if (!ks_json_has_type(value, KS_JSON_INTEGER))
		ks_json_set(line->fields, name, ks_json_new_integer(line->fields->arena, *number));
	return 0;
}

/* The standard fields from index on are the task's name, pid and priority. */
static int complete_task(struct ks_packer *packer, const struct named_event *event, size_t index,
			 struct ks_line *line, int32_t *pid, struct ks_error *err)
{
	const struct ks_field_spec *fields = &event->standard->fields[index];
	struct ks_json *comm = ks_json_get(line->fields, fields[0].name);
	g_autofree char *idle_name = NULL;
	int32_t prio = DEFAULT_PRIO;
	const char *name;

	if (complete_number(line, fields[1].name, pid, err) ||
	    complete_number(line, fields[2].name, &prio, err))
		return -1;
	if (comm && event->has_format)
		return 0;
	if (comm) {
		name = ks_json_get_text(comm);
		ks_pack_name_task(packer, event->machine, *pid, name);
	} else if (*pid) {
		name = ks_pack_get_task(packer, event->machine, *pid)->latest_name ?:
			       ks_machine_get_saved_name(&packer->header->machines[event->machine],
							 *pid);
	} else {
		idle_name = g_strdup_printf("swapper/%u", line->entry.cpu);
		name = idle_name;
	}
	if (!ks_json_has_type(comm, KS_JSON_STRING))
		ks_json_set(line->fields, fields[0].name,
			    ks_json_new_string(line->fields->arena, name));
	return 0;
}

static int complete_state(const struct named_event *event, struct ks_line *line, int32_t pid,
			  struct ks_error *err)
{
	struct ks_json *value = ks_json_get(line->fields, "prev_state");
	bool is_letter = ks_json_has_type(value, KS_JSON_STRING) &&
			 !g_ascii_isdigit(*ks_json_get_text(value));
	const char *letter = is_letter ? ks_json_get_text(value) : pid ? "S" : "R";
	int32_t state = ks_kernel_parse_state(letter);

	if (state < 0)
		return ks_fail(err, "prev_state: '%s' is not R, R+ or one of the letters %s",
			       letter, KS_KERNEL_STATE_LETTERS);
	/* The other states have other bits in older kernels. */
	if (event->has_format && state > ks_kernel_parse_state("D"))
		return ks_fail(
			err,
			"prev_state: '%s' must be given as its number in the template's kernel",
			letter);
	if (is_letter)
		ks_json_set(line->fields, "prev_state", NULL);
	if (complete_number(line, "prev_state", &state, err))
		return -1;
	if (!event->has_format &&
	    (state < 0 || state > KS_KERNEL_STATE_PREEMPTED || (state & (state - 1))))
		return ks_fail_as(err, KS_ERROR_NEEDS_TEMPLATE,
				  "prev_state: %d is no state of a current kernel", state);
	return 0;
}

static int require_field(const struct ks_line *line, const char *name, struct ks_error *err)
{
	if (ks_json_get(line->fields, name))
		return 0;
	return ks_fail(err, "%s needs \"%s\" in \"fields\"", line->event, name);
}

static int complete_switch(struct ks_packer *packer, const struct named_event *event,
			   struct ks_line *line, struct ks_error *err)
{
	int32_t prev_pid = line->recorded_pid;
	int32_t next_pid = 0;

	if ((!line->has_pid && require_field(line, "prev_pid", err)) ||
	    require_field(line, "next_pid", err) ||
	    complete_task(packer, event, PREV_TASK_INDEX, line, &prev_pid, err) ||
	    complete_state(event, line, prev_pid, err) ||
	    complete_task(packer, event, NEXT_TASK_INDEX, line, &next_pid, err))
		return -1;
	if (!line->has_pid)
		line->entry.pid = line->recorded_pid = prev_pid;
	return 0;
}

int ks_pack_add_default_fields(struct ks_packer *packer, const struct named_event *event,
			       struct ks_line *line, struct ks_error *err)
{
	int32_t target_cpu = line->entry.cpu;
	int32_t pid = 0;

	if (event->standard && !strcmp(event->name, "sched_switch"))
		return complete_switch(packer, event, line, err);
	if (!event->standard || !g_str_has_prefix(event->name, "sched_wak"))
		return 0;
	if (require_field(line, "pid", err) || complete_task(packer, event, 0, line, &pid, err))
		return -1;
	return complete_number(line, "target_cpu", &target_cpu, err);
}
