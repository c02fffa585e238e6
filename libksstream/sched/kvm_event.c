#include <inttypes.h>

#include "event/symbolic.h"
#include "kvm_event.h"

enum { ISA_VMX = 1, VMX_REASON_MASK = 0xffff };

/* The formats of RISC-V and LoongArch do not name the exception codes that they record. */
static const char *const riscv_exceptions[] = {
	[2] = "illegal instruction",
	[4] = "misaligned load",
	[5] = "load access fault",
	[6] = "misaligned store",
	[7] = "store access fault",
	[10] = "SBI call",
	[20] = "instruction guest-page fault",
	[21] = "load guest-page fault",
	[22] = "virtual instruction",
	[23] = "store guest-page fault",
};

static const char *const riscv_interrupts[] = {
	[1] = "software interrupt",	     [5] = "timer interrupt",
	[9] = "external interrupt",	     [12] = "guest external interrupt",
	[13] = "counter overflow interrupt",
};

static const char *const loongarch_exceptions[] = {
	[0] = "INT",	[1] = "TLBL",	 [2] = "TLBS",	   [3] = "TLBI",  [4] = "TLBM",
	[15] = "FPDIS", [16] = "LSXDIS", [17] = "LASXDIS", [22] = "GSPR", [23] = "HVC",
};

struct kvm_exit_layout ks_kvm_get_exit_layout(const struct ks_header *header,
					      const struct ks_event *event)
{
	/* Arm before 4.20 has idx, and the exception class in exit_reason. */
	static const char *const reason_fields[] = {
		"idx", "exit_reason", "ret", "scause", "icptcode", "trap", "reason", "exit_nr"
	};
	struct kvm_exit_layout layout = {
		.event = event,
		.architecture = ks_event_find_field(event, "scause") ?
					ARCH_RISCV :
					ks_kernel_get_architecture(header, event->machine),
		.isa = ks_event_find_field(event, "isa"),
		.exception_class = ks_event_find_field(
			event, ks_event_find_field(event, "idx") ? "exit_reason" : "esr_ec"),
	};

	for (size_t i = 0; !layout.reason && i < G_N_ELEMENTS(reason_fields); i++)
		layout.reason = ks_event_find_field(event, reason_fields[i]);
	return layout;
}

bool ks_kvm_read_exit_reason(const struct kvm_exit_layout *layout, const struct ks_entry *entry,
			     struct kvm_exit_reason *reason)
{
	int64_t number, isa, exception_class;

	if (!ks_field_read_number(layout->reason, entry, &number))
		return false;
	*reason = (struct kvm_exit_reason){ 0, (uint32_t)number };
	if (ks_field_read_number(layout->isa, entry, &isa)) {
		/* The format has Intel's names first, and then AMD's. */
		reason->table = isa != ISA_VMX;
		reason->number &= isa == ISA_VMX ? VMX_REASON_MASK : UINT32_MAX;
	} else if (ks_field_read_number(layout->exception_class, entry, &exception_class)) {
		/* An interrupt is exception type 0, and old kernels leave a stale class with it. */
		if (number && exception_class)
			*reason = (struct kvm_exit_reason){ 1, (uint32_t)exception_class };
	} else if (layout->architecture == ARCH_RISCV) {
		/* The top bit of scause marks an interrupt. */
		reason->table = (uint64_t)number >> (8 * layout->reason->width - 1) & 1;
		reason->number &= INT32_MAX;
	}
	return true;
}

#define GET_NAME(names, number) ((number) < G_N_ELEMENTS(names) ? (names)[number] : NULL)

char *ks_kvm_get_exit_name(const struct kvm_exit_layout *layout, struct kvm_exit_reason reason)
{
	char *name = ks_symbolic_name(layout->event->text, reason.table, (int32_t)reason.number);
	bool is_riscv = layout->architecture == ARCH_RISCV;

	if (!name && is_riscv)
		name = g_strdup(reason.table ? GET_NAME(riscv_interrupts, reason.number) :
					       GET_NAME(riscv_exceptions, reason.number));
	if (!name && layout->architecture == ARCH_LOONGARCH)
		name = g_strdup(GET_NAME(loongarch_exceptions, reason.number));
	if (!name)
		name = g_strdup_printf("%s %" PRId32,
				       is_riscv && reason.table ? "interrupt" : "exit",
				       (int32_t)reason.number);
	return name;
}
