#include <fcntl.h>

#include "pipe_budget.h"

constexpr int DEFAULT_CAPACITY = 64 << 10;
constexpr int MAX_CAPACITY = 1 << 20;
constexpr int FULL_BUDGET = 4 * MAX_CAPACITY;
/* Two reads of cat(1). It is small since no budget limits the number of such pipes. */
constexpr int UNMANAGED_CAPACITY = 256 << 10;

/* The share that the reader of the pipe has published, or 0. */
static int query_share(int fd)
{
	struct flock lock = { .l_type = F_WRLCK, .l_len = 1 };

	if (fcntl(fd, F_GETPIPE_SZ) < 0 || fcntl(fd, F_OFD_GETLK, &lock) ||
	    lock.l_type != F_RDLCK || lock.l_len > FULL_BUDGET)
		return 0;
	return (int)lock.l_len;
}

int ks_pipe_get_budget(int output_fd)
{
	int share = query_share(output_fd);

	return share ? share : FULL_BUDGET;
}

void ks_pipe_publish_share(int fd, int share)
{
	/* In this order the writer never finds the pipe without a lock. */
	fcntl(fd, F_OFD_SETLK, &(struct flock){ .l_type = F_RDLCK, .l_len = share });
	fcntl(fd, F_OFD_SETLK, &(struct flock){ .l_type = F_UNLCK, .l_start = share });
}

void ks_pipe_resize(int fd, int share)
{
	int capacity = MAX_CAPACITY;

	/* The kernel would round up to a power of two. */
	while (capacity > share && capacity > DEFAULT_CAPACITY)
		capacity /= 2;
	if (fcntl(fd, F_GETPIPE_SZ) != capacity)
		fcntl(fd, F_SETPIPE_SZ, capacity);
}

void ks_pipe_grow_unmanaged(int fd)
{
	if (!query_share(fd) && fcntl(fd, F_GETPIPE_SZ) == DEFAULT_CAPACITY)
		ks_pipe_resize(fd, UNMANAGED_CAPACITY);
}
