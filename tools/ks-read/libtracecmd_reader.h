/* The reference reader: records, and their corrected times, from libtracecmd. */
#ifndef LIBTRACECMD_READER_H
#define LIBTRACECMD_READER_H

#include "recording/recording.h"

extern const struct ks_reference_reader libtracecmd_reader;

#endif
