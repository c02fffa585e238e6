/* Parses an offset table in CSV, as written by ks-sync, by hand or by a spreadsheet. */
#ifndef KS_OFFSET_CSV_H
#define KS_OFFSET_CSV_H

#include "clock.h"

constexpr size_t KS_OFFSET_CSV_MAX_SIZE = 64 << 20;

/* Sets all of step but its text. The caller frees step->clock.table. Errors name the line. */
[[nodiscard]] int ks_offset_csv_parse(const char *text, size_t size, struct ks_step *step,
				      struct ks_error *err);

#endif
