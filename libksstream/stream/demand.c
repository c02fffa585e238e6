#include <fcntl.h>

#include "demand.h"
#include "reader_state.h"

/*
 * A demand is the length of a read lock at this offset, far beyond that of pipe_budget.h. The lock
 * belongs to the process, so it cannot outlive it in a descriptor that the shell keeps open.
 */
constexpr off_t LOCK_OFFSET = (off_t)1 << 32;

void ks_reader_set_demand(struct ks_reader *reader, enum ks_demand demand)
{
	if (reader->demand || !demand)
		return;
	reader->demand = demand;
	if (reader->top->ops->set_demand)
		reader->top->ops->set_demand(reader->top, demand);
}

void ks_reader_forward_on_demand(struct ks_reader *reader, struct ks_writer *writer)
{
	ks_reader_forward(reader, writer);
	reader->adopts_demand = true;
}

void ks_pipe_publish_demand(int fd, enum ks_demand demand)
{
	fcntl(fd, F_SETLK,
	      &(struct flock){ .l_type = F_RDLCK, .l_start = LOCK_OFFSET, .l_len = demand });
}

enum ks_demand ks_pipe_query_demand(int fd)
{
	struct flock lock = { .l_type = F_WRLCK, .l_start = LOCK_OFFSET, .l_len = 1 };

	if (fcntl(fd, F_GETLK, &lock) || lock.l_type != F_RDLCK || lock.l_start != LOCK_OFFSET ||
	    lock.l_len >= KS_DEMAND_COUNT)
		return KS_DEMAND_ALL;
	return (enum ks_demand)lock.l_len;
}
