/* Permissions under which an output file is no more readable than any input file. */
#ifndef CLI_PERMISSIONS_H
#define CLI_PERMISSIONS_H

#include <sys/stat.h>

/* Records who may read the regular file fd, whose fstat() result is status. */
void cli_record_input_permissions(int fd, const struct stat *status);

/*
 * Returns mode without the group's or others' bits if that class of the file fd,
 * whose group is gid, could include a user who may not read a recorded input.
 */
mode_t cli_restrict_output_mode(int fd, gid_t gid, mode_t mode);

#endif
