/* The task names that the lines give, and which of them the header saves. */
#include "event/cache.h"
#include "packer_state.h"

struct task *ks_pack_get_task(struct ks_packer *packer, uint16_t machine, int32_t pid)
{
	struct task new_task = { ks_cache_make_key(machine, pid), machine, .pid = pid };
	struct task *task = g_hash_table_lookup(packer->tasks, &new_task);

	if (!task) {
		task = g_memdup2(&new_task, sizeof(new_task));
		g_hash_table_add(packer->tasks, task);
	}
	return task;
}

/* Ignores ks-dump's placeholders, for pid 0 and for an unknown name. */
void ks_pack_name_task(struct ks_packer *packer, uint16_t machine, int32_t pid, const char *name)
{
	struct task *task;

	if (!pid || !strcmp(name, "<...>"))
		return;
	task = ks_pack_get_task(packer, machine, pid);
	if (g_strcmp0(task->latest_name, name))
		task->latest_name = intern_string(packer, name);
	if (!task->first_name)
		task->first_name = task->latest_name;
}

/* The key has the name as JSON has it. It lasts until the next use of packer->key. */
static const char *make_name_key(struct ks_packer *packer, uint16_t machine, int32_t pid,
				 const char *name)
{
	g_autofree char *valid_name = g_utf8_make_valid(name, -1);

	g_string_printf(packer->key, "%u %d %s", machine, pid, valid_name);
	return packer->key->str;
}

void ks_pack_add_template_name(struct ks_packer *packer, uint16_t machine, int32_t pid,
			       const char *name)
{
	g_hash_table_add(packer->template_names,
			 intern_string(packer, make_name_key(packer, machine, pid, name)));
}

/* A task's first name replaces the saved one, unless the task has that name in the template. */
void ks_pack_save_task_names(struct ks_packer *packer)
{
	g_autoptr(GList) tasks = g_hash_table_get_keys(packer->tasks);

	for (const GList *link = tasks; link; link = link->next) {
		const struct task *task = link->data;
		struct ks_machine *machine = &packer->header->machines[task->machine];

		if (task->first_name &&
		    !g_hash_table_contains(packer->template_names,
					   make_name_key(packer, task->machine, task->pid,
							 task->first_name)))
			*KS_APPEND(machine->tasks, machine->n_tasks) =
				(struct ks_task){ task->pid, g_strdup(task->first_name) };
	}
	for (size_t m = 0; m < packer->header->n_machines; m++) {
		struct ks_machine *machine = &packer->header->machines[m];

		/* The sort keeps the first name of a pid, so reverse the order. */
		for (size_t i = 0; i < machine->n_tasks / 2; i++) {
			struct ks_task first = machine->tasks[i];

			machine->tasks[i] = machine->tasks[machine->n_tasks - 1 - i];
			machine->tasks[machine->n_tasks - 1 - i] = first;
		}
		ks_machine_sort_tasks(machine);
	}
}
