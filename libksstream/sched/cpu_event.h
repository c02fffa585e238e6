/* Decodes the interrupt, hrtimer, co-kernel and KVM events of every architecture. */
#ifndef KS_CPU_EVENT_H
#define KS_CPU_EVENT_H

#include "cause.h"

enum ks_cpu_event_kind {
	KS_CPU_IRQ_ENTRY,
	KS_CPU_IRQ_EXIT,
	KS_CPU_NMI, /* recorded once, at its end */
	KS_CPU_COKERNEL_SWITCH,
	KS_CPU_TIMER_START,
	KS_CPU_TIMER_ENTRY,
	KS_CPU_TIMER_EXIT,
	KS_CPU_GUEST_ENTRY,
	KS_CPU_GUEST_EXIT,
};

/* Groups of events, as bits. The events of a group that is not requested are not decoded. */
enum { KS_TRACK_INTERRUPTS = 1, KS_TRACK_TIMERS = 2, KS_TRACK_GUEST_MODE = 4, KS_TRACK_ALL = 7 };

/* An entry event pairs with an exit event of the same class. */
enum ks_irq_class { KS_IRQ_SOFT, KS_IRQ_HANDLER, KS_IRQ_VECTOR, KS_IRQ_IPI, KS_IRQ_CLASS_COUNT };

/* The value of a field that the format lacks. */
constexpr int64_t KS_NO_VALUE = INT64_MIN;

struct ks_cpu_event {
	enum ks_cpu_event_kind kind;
	enum ks_irq_class irq_class;
	/*
	 * The interrupt that is entered, the NMI, the exit reason, the co-kernel's next thread
	 * (NULL for Linux), or the timer's function if the event has it as text. Else NULL.
	 */
	const struct ks_cause *cause;
	bool is_from_linux; /* of a co-kernel's switch */
	union {
		int64_t values[3];
		int64_t irq_number;
		int64_t nmi_duration;
		int64_t next_pid;
		struct {
			int64_t address, expires, soft_expires;
		} timer_start;
		struct {
			int64_t address, now, function;
		} timer_entry;
	};
};

/* Bits of common_flags. */
enum { KS_FLAG_NEED_RESCHED = 0x04, KS_FLAG_HARDIRQ = 0x08, KS_FLAG_SOFTIRQ = 0x10 };

static inline uint8_t ks_entry_get_flags(const struct ks_entry *entry)
{
	constexpr uint32_t offset = 2;

	return entry->size > offset ? entry->data[offset] : 0;
}

/* False if the flags of the machine's entry were not recorded. */
static inline bool ks_entry_has_flags(const struct ks_machine *machine,
				      const struct ks_entry *entry)
{
	return !machine->lacks_irq_flags || ks_entry_get_flags(entry);
}

/* The name of an interrupt entry's exit event, or the reverse; else NULL. The caller frees it. */
char *ks_cpu_get_paired_event_name(const struct ks_event *event);

struct ks_cpu_decoder;

/* events and causes must outlive the result. features is a mask of KS_TRACK_ bits. */
struct ks_cpu_decoder *ks_cpu_decoder_new(struct ks_events *events, struct ks_causes *causes,
					  unsigned int features);

/* False also if a filter has removed entries of event, since the rest need not pair. */
bool ks_cpu_decoder_accepts(const struct ks_cpu_decoder *decoder, const struct ks_event *event);

/* Returns false for an entry of an event that is not accepted. */
[[nodiscard]] bool ks_cpu_decode(struct ks_cpu_decoder *decoder, const struct ks_entry *entry,
				 struct ks_cpu_event *event);

#endif
