/* The benchmark's baseline for ks-read: counts events with tracecmd_iterate_events(). */
#include <stdio.h>
#include <stdlib.h>

#include <trace-cmd.h>

static int count_record(struct tracecmd_input *, struct tep_record *, int, void *count)
{
	++*(unsigned long *)count;
	return 0;
}

int main(int argc, char **argv)
{
	struct tracecmd_input *handle =
		argc == 2 ? tracecmd_open(argv[1], TRACECMD_FL_LOAD_NO_PLUGINS) : NULL;
	unsigned long count = 0;

	if (!handle || tracecmd_iterate_events(handle, NULL, 0, count_record, &count) < 0)
		return 2;
	printf("%lu events\n", count);
	(void)fflush(stdout);
	_Exit(0);
}
