#include "clock.h"
#include "plan.h"
#include "stream/demand.h"

/* The transforms of one step can differ only in the parameters that depend on the stream. */
static bool are_transforms_equal(const struct ks_transform *a, const struct ks_transform *b)
{
	return a->step == b->step && a->clock.offset == b->clock.offset &&
	       a->clock.anchor == b->clock.anchor && a->clock.recorded == b->clock.recorded;
}

static bool preserves_order(const struct ks_calibration *calibration)
{
	const struct ks_chain *chains = calibration->chains;

	for (size_t s = 0; s < calibration->header->n_streams; s++) {
		if (chains[s].is_per_cpu || chains[s].count != chains->count)
			return false;
		for (size_t i = 0; i < chains->count; i++)
			if (!are_transforms_equal(&chains[s].transforms[i], &chains->transforms[i]))
				return false;
	}
	return true;
}

static int map_matrix(const struct ks_chain *chain, struct ks_matrix *matrix, struct ks_error *err)
{
	for (size_t i = 0; i < chain->count; i++) {
		const struct ks_transform *transform = &chain->transforms[i];
		size_t index = ks_clock_apply_all(&transform->clock, matrix->cpu, matrix->ts,
						  matrix->count);

		if (index < matrix->count)
			return ks_transform_fail(transform, matrix->stream[index],
						 matrix->ts[index], err);
	}
	return 0;
}

/* Returns INT64_MIN, which promises nothing, if ts has no image. */
static int64_t map_watermark(const struct ks_calibration *calibration, int64_t ts)
{
	const struct ks_chain *chain = calibration->chains;

	for (size_t i = 0; calibration->header->n_streams && i < chain->count; i++)
		if (!ks_clock_apply(&chain->transforms[i].clock, 0, &ts))
			return INT64_MIN;
	return ts;
}

int ks_calibration_run(struct ks_calibration *calibration, struct ks_writer *writer,
		       struct ks_error *err)
{
	struct ks_matrix *matrix;
	enum ks_read_result result;
	int64_t watermark;

	if (!preserves_order(calibration)) {
		ks_reader_forward(calibration->reader, writer);
		return ks_calibration_reorder(calibration, writer, err);
	}
	ks_reader_forward_on_demand(calibration->reader, writer);
	/* Only one column changes, so the payloads never leave the kernel. */
	while ((result = ks_reader_advance(calibration->reader, &matrix, &watermark, err)) >
	       KS_READ_END) {
		if (result == KS_READ_TIME) {
			if (ks_writer_advance(writer, map_watermark(calibration, watermark), err))
				return -1;
			continue;
		}
		if (map_matrix(calibration->chains, matrix, err))
			return ks_fail_in(err, "%s", ks_reader_get_name(calibration->reader));
		if (ks_reader_relay(calibration->reader, writer, err))
			return -1;
	}
	return result;
}
