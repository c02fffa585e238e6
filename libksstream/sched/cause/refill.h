/* When the kernel refilled CPU budgets: the expiries of one machine's bandwidth timers. */
#ifndef KS_REFILL_H
#define KS_REFILL_H

#include "event/symbols.h"
#include "sched/cpu_event.h"
#include "timeline.h"

enum sched_class { CLASS_UNKNOWN, CLASS_FAIR, CLASS_REALTIME, CLASS_DEADLINE };

/* Its members are private. */
struct ks_refills {
	struct spool *spool;
	struct ks_symbols *symbols;
	uint16_t machine;
	GHashTable *functions; /* of all hrtimers, by address */
	bool is_classified; /* functions holds only bandwidth timers */
};

/* symbols may be NULL. Only ks_refills_find() reads them, since they are slow to load. */
void ks_refills_init(struct ks_refills *refills, struct spool *spool, struct ks_symbols *symbols,
		     uint16_t machine);
void ks_refills_release(struct ks_refills *refills);

/* Takes every KS_CPU_TIMER_ENTRY. */
void ks_refills_add_expiry(struct ks_refills *refills, int64_t ts,
			   const struct ks_cpu_event *event);

/* After the last entry: sets *ts to the first or last refill in range, on any CPU. */
bool ks_refills_find(struct ks_refills *refills, enum sched_class sched_class,
		     struct ks_time_range range, bool finds_last, int64_t *ts);

#endif
