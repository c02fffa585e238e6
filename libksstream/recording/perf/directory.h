/* The directory form of perf.data: "data" has the header, and each "data.N" more records. */
#ifndef PERF_DIRECTORY_H
#define PERF_DIRECTORY_H

/* Opens the directory's "data". Returns -1 unless that is a regular file in perf.data format. */
int ks_perf_open_directory(int directory_fd);

/* Whether path leads to a data.N in such a directory. Its content has no magic number. */
bool ks_perf_is_part(const char *path);

#endif
