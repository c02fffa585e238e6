/* The plot's texts. All are escaped for a terminal, and to be freed with g_free(). */
#ifndef PLOT_LABELS_H
#define PLOT_LABELS_H

#include "plot.h"

/* The legend's names; NULL for the kinds that have their task's colour. */
extern const char *const box_kind_names[KS_BOX_KIND_COUNT];

/* "victim 194", within columns; a truncated name ends in the one-column mark. */
char *label_format_task(const struct ks_timeline_lane *task, size_t columns, const char *mark);

char *label_format_lane(const struct ks_timeline_lane *lane, size_t columns, const char *mark);
char *label_format_machine(const struct plot *plot, uint16_t machine);

/* The timeline's subject and its main cause, or a generic title. */
char *label_format_headline(const struct plot *plot);

/* The range, the priorities of an inversion, and the counts of incomplete or uncertain waits. */
char *label_format_subtitle(const struct plot *plot);

/* An interval's duration, marked if it is only a bound. */
char *label_format_duration(const struct plot *plot, const struct ks_box_interval *interval);

/*
 * The most detailed label for the inside of a box that fits max_columns, or NULL. With
 * is_brief it omits what the legend or the lane shows.
 */
char *label_format_box(const struct plot *plot, const struct ks_timeline_lane *lane,
		       const struct ks_box_interval *interval, size_t max_columns, bool is_brief);

char *label_format_frequency(int64_t kilohertz);

/* Describes a box of lane on a few lines. */
char *label_format_tooltip(const struct plot *plot, const struct ks_timeline_lane *lane,
			   const struct ks_box *box);

#endif
