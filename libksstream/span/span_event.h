/* Decodes the events that begin and end spans, for every architecture. It pairs nothing. */
#ifndef KS_SPAN_EVENT_H
#define KS_SPAN_EVENT_H

#include <ksstream/event.h>

#include "event/symbols.h"

enum ks_span_kind : uint8_t {
	KS_SPAN_IRQ,
	KS_SPAN_SOFTIRQ,
	KS_SPAN_NMI,
	KS_SPAN_SYSCALL,
	KS_SPAN_TIMER,
	KS_SPAN_WORK,
	KS_SPAN_BLOCK,
	KS_SPAN_LOCK,
	KS_SPAN_EXIT,
	KS_SPAN_FUNCTION,
	KS_SPAN_MARKER,
	KS_SPAN_FREQUENCY,
	KS_SPAN_IDLE,
	KS_SPAN_USER,
	KS_SPAN_KIND_COUNT,
};

/* A set of kinds has the bit 1 << kind for each. This one lacks frequency, idle and user. */
constexpr uint32_t KS_SPAN_DEFAULT_KINDS = (1U << KS_SPAN_FREQUENCY) - 1;

/* By kind; it ends with NULL. */
extern const char *const ks_span_kind_names[];

/* Longer names and labels are truncated. */
constexpr size_t KS_MAX_SPAN_NAME = 255;

enum ks_span_phase : uint8_t {
	KS_SPAN_BEGIN,
	KS_SPAN_END,
	KS_SPAN_RESTART, /* it ends the open span, if there is one, and begins the next */
	KS_SPAN_STOP, /* it ends the open span, if there is one */
	KS_SPAN_CONTINUE, /* it begins a span, unless one is open */
	KS_SPAN_REQUEUE, /* the next begin continues the open span */
	KS_SPAN_WHOLE, /* a span is recorded once, at its end */
};

/* Where an end's begin is searched. */
enum ks_span_scope : uint8_t { KS_SCOPE_TASK, KS_SCOPE_MACHINE, KS_SCOPE_ALL_MACHINES };

/* Its strings last until the decoder's next call. */
struct ks_span_event {
	enum ks_span_kind kind;
	enum ks_span_phase phase;
	enum ks_span_scope scope;
	/* Events pair only within a variant: an enum ks_irq_class, or 1 for raw_syscalls. */
	uint8_t variant;
	bool is_name_transient; /* else name lasts as long as the decoder and its symbols */
	bool has_key;
	const char *name; /* never NULL; "" in an end that does not state it */
	const char *label; /* identifies one user span; else NULL */
	/* These are equal in a begin and its end. key_text is NULL in KS_SCOPE_TASK. */
	int64_t key; /* of a system call: its number or, without one, a negative hash of its name */
	const char *key_text;
	union {
		int64_t call_depth; /* of KS_SPAN_FUNCTION */
		int64_t duration; /* of KS_SPAN_WHOLE */
		int64_t sector_count; /* of KS_SPAN_BLOCK, whose key is its first sector */
	};
};

struct ks_span_decoder;

/*
 * The result lasts as long as events. If symbols is NULL, functions are named by their
 * addresses and locks by their types. kinds is the set to decode.
 */
struct ks_span_decoder *ks_span_decoder_new(struct ks_events *events, struct ks_symbols *symbols,
					    uint32_t kinds);

/* Whether entries of event can begin or end a span of the decoder's kinds. */
bool ks_span_decoder_accepts(struct ks_span_decoder *decoder, const struct ks_event *event);

/* Returns false if the entry neither begins nor ends a span, or is too short for its fields. */
[[nodiscard]] bool ks_span_decode(struct ks_span_decoder *decoder, const struct ks_entry *entry,
				  struct ks_span_event *event);

/* The size of text, less any part beyond KS_MAX_SPAN_NAME. No UTF-8 sequence is split. */
size_t ks_span_limit_name(struct ks_bytes text);

#endif
