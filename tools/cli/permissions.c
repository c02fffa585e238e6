#include <sys/xattr.h>

#include "permissions.h"

constexpr mode_t SHARED_READ = S_IRGRP | S_IROTH;

/* The intersection over all inputs. */
static struct {
	mode_t read_bits;
	bool has_gid; /* some input is not readable by everyone */
	gid_t gid; /* of that input */
} inputs = { .read_bits = SHARED_READ };

/* With an ACL, the mode bits do not tell which users have access. */
static bool has_acl(int fd)
{
	return fgetxattr(fd, "system.posix_acl_access", nullptr, 0) > 0;
}

void cli_record_input_permissions(int fd, const struct stat *status)
{
	mode_t read_bits = has_acl(fd) ? 0 : status->st_mode & SHARED_READ;

	if (read_bits == SHARED_READ)
		return;
	inputs.read_bits &= inputs.has_gid && inputs.gid != status->st_gid ? 0 : read_bits;
	inputs.has_gid = true;
	inputs.gid = status->st_gid;
}

mode_t cli_restrict_output_mode(int fd, gid_t gid, mode_t mode)
{
	mode_t read_bits = inputs.read_bits;

	if (inputs.has_gid && (inputs.gid != gid || has_acl(fd)))
		read_bits = 0;
	return mode & (S_IRWXU | (read_bits & S_IRGRP ? S_IRWXG : 0) |
		       (read_bits & S_IROTH ? S_IRWXO : 0));
}
