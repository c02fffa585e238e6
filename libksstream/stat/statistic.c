#include <glib.h>

#include "distribution.h"
#include "statistic.h"
#include "stream/decimal.h"

static const struct {
	const char *name;
	struct ks_statistic statistic;
} statistics[] = {
	{ "count", { KS_STAT_COUNT, 0 } },
	{ "min", { KS_STAT_MIN, 0 } },
	{ "mean", { KS_STAT_MEAN, 0 } },
	{ "avg", { KS_STAT_MEAN, 0 } },
	{ "median", { KS_STAT_PERCENTILE, KS_PPM / 2 } },
	{ "max", { KS_STAT_MAX, 0 } },
	{ "sum", { KS_STAT_SUM, 0 } },
	{ "open", { KS_STAT_OPEN, 0 } },
	{ "discarded", { KS_STAT_DISCARDED, 0 } },
	{ "uncertain", { KS_STAT_UNCERTAIN, 0 } },
};

/* Accepts "99.9", and "999" as in the output key p999. */
static bool parse_percentile(const char *digits, uint32_t *ppm)
{
	bool omits_point = g_str_has_prefix(digits, "99") && g_ascii_isdigit(digits[2]);
	g_autofree char *text = omits_point ? g_strconcat("99.", digits + 2, nullptr) :
					      g_strdup(digits);
	struct ks_decimal decimal;
	const char *rest = ks_decimal_parse(text, &decimal);
	__int128 value;

	if (!g_ascii_isdigit(*text) || *rest || decimal.has_exponent ||
	    ks_decimal_to_integer(&decimal, KS_PPM / 100, &value) || value > KS_PPM)
		return false;
	*ppm = (uint32_t)value;
	return true;
}

bool ks_statistic_parse(const char *name, struct ks_statistic *statistic)
{
	for (size_t i = 0; i < G_N_ELEMENTS(statistics); i++) {
		if (!g_ascii_strcasecmp(name, statistics[i].name)) {
			*statistic = statistics[i].statistic;
			return true;
		}
	}
	if (g_ascii_tolower(*name) != 'p' || !parse_percentile(name + 1, &statistic->ppm))
		return false;
	statistic->kind = KS_STAT_PERCENTILE;
	return true;
}

char *ks_statistic_format(struct ks_statistic statistic)
{
	char percentage[G_ASCII_DTOSTR_BUF_SIZE];

	for (size_t i = 0; statistic.kind != KS_STAT_PERCENTILE && i < G_N_ELEMENTS(statistics);
	     i++)
		if (statistics[i].statistic.kind == statistic.kind)
			return g_strdup(statistics[i].name);
	return g_strconcat("p",
			   g_ascii_formatd(percentage, sizeof(percentage), "%g",
					   statistic.ppm * 100.0 / KS_PPM),
			   nullptr);
}

uint64_t ks_statistic_get_min_sample_count(struct ks_statistic statistic)
{
	constexpr uint32_t min_count = 10;
	uint32_t tail_ppm = MIN(statistic.ppm, KS_PPM - statistic.ppm);

	if (!ks_statistic_is_value(statistic) || statistic.kind == KS_STAT_SUM)
		return 0;
	if (statistic.kind != KS_STAT_PERCENTILE || !tail_ppm)
		return min_count;
	return MAX((KS_PPM + tail_ppm - 1) / tail_ppm, min_count);
}
