#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <glib.h>

#include "fd_input.h"
#include "pipe_budget.h"

constexpr uint64_t BALANCE_INTERVAL = 512 << 10; /* bytes */
constexpr size_t DRAIN_SIZE = 64 << 10;
/*
 * A slow input is no deadlock, so the siblings are drained to disk only after this timeout.
 * Each expiry halves it, since an input that lags behind its siblings blocks repeatedly.
 */
constexpr int INITIAL_POLL_TIMEOUT_MS = 256;

static void publish_share(struct ks_fd_input *input, int share)
{
	if (input->is_pipe && share != input->pipe_share)
		ks_pipe_publish_share(input->fd, share);
	input->pipe_share = share;
}

void ks_fd_input_init(struct ks_fd_input *input, int fd, struct ks_fd_input *sibling)
{
	struct stat status;

	*input = (struct ks_fd_input){
		.fd = fd,
		.is_file = !fstat(fd, &status) && S_ISREG(status.st_mode),
		.is_pipe = fcntl(fd, F_GETPIPE_SZ) > 0,
		.needs_poll = sibling || (fcntl(fd, F_GETFL) & O_NONBLOCK),
		.poll_timeout_ms = INITIAL_POLL_TIMEOUT_MS,
		.null_fd = -1,
		.next = sibling ? sibling->next : input,
		.previous = sibling ? sibling : input,
	};
	input->next->previous = input;
	input->previous->next = input;
	if (sibling) {
		sibling->needs_poll = true;
		/* The writers get no budget until the number of siblings is known. */
		publish_share(sibling, 1);
		publish_share(input, 1);
	}
}

/* Sets pipe_count in the whole ring at once, which keeps a wide merge linear. */
static void count_pipes(struct ks_fd_input *input)
{
	struct ks_fd_input *other;
	int count = input->is_pipe;

	for (other = input->next; other != input; other = other->next)
		count += other->is_pipe;
	for (other = input->next; other != input; other = other->next)
		other->pipe_count = count;
	input->pipe_count = count;
}

void ks_fd_input_balance_pipe(struct ks_fd_input *input, int output_fd, uint64_t position)
{
	if (!input->is_pipe || input->is_eof || position < input->next_balance_position)
		return;
	input->next_balance_position = position + BALANCE_INTERVAL;
	if (!input->pipe_count)
		count_pipes(input);
	publish_share(input, MAX(ks_pipe_get_budget(output_fd) / input->pipe_count, 1));
	if (position >= KS_PIPE_GROWTH_THRESHOLD)
		ks_pipe_resize(input->fd, input->pipe_share);
}

void ks_fd_input_release(struct ks_fd_input *input)
{
	input->next->previous = input->previous;
	input->previous->next = input->next;
	if (input->null_fd >= 0)
		close(input->null_fd);
	ks_spill_release(&input->backlog);
}

/* Appends the result of one read(2) to the backlog. */
static int drain_input(struct ks_fd_input *input, struct ks_error *err)
{
	char bytes[DRAIN_SIZE];
	ssize_t size = read(input->fd, bytes, sizeof(bytes));

	if (size < 0 && (errno == EINTR || errno == EAGAIN))
		return 0;
	if (size < 0)
		return ks_fail(err, "cannot read another input: %s", g_strerror(errno));
	input->is_eof = !size;
	return size ? ks_spill_append(&input->backlog, bytes, (size_t)size, err) : 0;
}

static int drain_siblings_until_ready(struct ks_fd_input *input, struct ks_error *err)
{
	g_autoptr(GArray) fds = g_array_new(FALSE, FALSE, sizeof(struct pollfd));

	do {
		struct ks_fd_input *other = input;

		g_array_set_size(fds, 0);
		do {
			struct pollfd fd = { other->is_file || other->is_eof ? -1 : other->fd,
					     POLLIN, 0 };

			g_array_append_val(fds, fd);
		} while ((other = other->next) != input);
		if (poll((struct pollfd *)fds->data, fds->len, -1) < 0 && errno != EINTR)
			return ks_fail(err, "cannot wait for input: %s", g_strerror(errno));
		for (guint i = 1; (other = other->next) != input; i++)
			if (g_array_index(fds, struct pollfd, i).revents && drain_input(other, err))
				return -1;
	} while (!g_array_index(fds, struct pollfd, 0).revents);
	return 0;
}

static bool wait_until_readable(const struct ks_fd_input *input)
{
	struct pollfd own = { input->fd, POLLIN, 0 };

	return input->is_file || !input->needs_poll || poll(&own, 1, input->poll_timeout_ms) > 0;
}

static bool wait_until_deadline(const struct ks_fd_input *input)
{
	struct pollfd own = { input->fd, POLLIN, 0 };
	int64_t timeout_ms = (input->deadline_us - g_get_monotonic_time()) / 1000;

	/* The wait must not delay the draining of the siblings. */
	return poll(&own, 1, (int)CLAMP(timeout_ms, 0, input->poll_timeout_ms)) > 0;
}

static ssize_t read_backlog(struct ks_fd_input *input, void *to, size_t size, struct ks_error *err)
{
	size = MIN(size, (size_t)(input->backlog.size - input->backlog_position));
	if (ks_spill_read(&input->backlog, input->backlog_position, to, size, err))
		return -1;
	input->backlog_position += (off_t)size;
	/* A complete backlog may be read again; see ks_source_rewind(). */
	if (!input->is_eof)
		ks_spill_discard(&input->backlog, 0, input->backlog_position);
	return (ssize_t)size;
}

ssize_t ks_fd_input_read(struct ks_fd_input *input, void *to, size_t size, struct ks_error *err)
{
	if (input->backlog_position < input->backlog.size)
		return read_backlog(input, to, size, err);
	while (!input->is_eof) {
		ssize_t result;

		if (input->deadline_us) {
			if (!wait_until_deadline(input))
				return KS_INPUT_TIMEOUT;
		} else if (!wait_until_readable(input)) {
			input->poll_timeout_ms = MAX(input->poll_timeout_ms / 2, 1);
			if (drain_siblings_until_ready(input, err))
				return -1;
		}
		result = read(input->fd, to, size);
		if (result > 0)
			return result;
		if (result < 0 && errno != EINTR && errno != EAGAIN)
			return ks_fail(err, "cannot read: %s", g_strerror(errno));
		input->is_eof = !result;
	}
	return 0;
}

size_t ks_fd_input_splice(struct ks_fd_input *input, size_t size, int fd)
{
	ssize_t moved;

	if (input->is_eof || input->backlog_position < input->backlog.size ||
	    !wait_until_readable(input))
		return 0;
	/* The next read detects a seek past the end of a truncated file. */
	if (fd < 0 && input->is_file)
		return lseek(input->fd, (off_t)size, SEEK_CUR) < 0 ? 0 : size;
	if (fd < 0 && input->null_fd < 0)
		input->null_fd = open("/dev/null", O_WRONLY | O_CLOEXEC);
	moved = splice(input->fd, NULL, fd < 0 ? input->null_fd : fd, NULL, size, 0);
	return moved < 0 ? 0 : (size_t)moved;
}
