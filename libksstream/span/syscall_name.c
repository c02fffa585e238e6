#include <inttypes.h>
#include <stdlib.h>

#include <seccomp.h>

#include "sched/kernel.h"
#include "syscall_name.h"

/* Newer than libseccomp 2.5. Every architecture has these numbers; MIPS adds its ABI's base. */
constexpr int64_t FIRST_RECENT_NUMBER = 451;
static const char *const recent_names[] = {
	"cachestat",	     "fchmodat2",	  "map_shadow_stack", "futex_wake",
	"futex_wait",	     "futex_requeue",	  "statmount",	      "listmount",
	"lsm_get_self_attr", "lsm_set_self_attr", "lsm_list_modules", "mseal",
	"setxattrat",	     "getxattrat",	  "listxattrat",      "removexattrat",
	"open_tree_attr",    "file_getattr",	  "file_setattr",
};

enum { MIPS_N64_BASE = 5000, MIPS_N32_BASE = 6000, MIPS_ABI_SIZE = 1000, X32_BIT = 1 << 30 };

uint32_t ks_syscall_find_table(const struct ks_header *header, uint16_t machine,
			       unsigned int word_size)
{
	bool is_64_bit = word_size == 8;

	switch (ks_kernel_get_architecture(header, machine)) {
	case ARCH_X86:
		return is_64_bit ? SCMP_ARCH_X86_64 : SCMP_ARCH_X86;
	case ARCH_ARM:
		return is_64_bit ? SCMP_ARCH_AARCH64 : SCMP_ARCH_ARM;
	case ARCH_POWERPC:
		return is_64_bit ? SCMP_ARCH_PPC64 : SCMP_ARCH_PPC;
	case ARCH_S390:
		return is_64_bit ? SCMP_ARCH_S390X : SCMP_ARCH_S390;
	case ARCH_MIPS:
		return SCMP_ARCH_MIPS;
	case ARCH_RISCV:
	case ARCH_LOONGARCH:
		/* Both have the kernel's generic table. */
		return SCMP_ARCH_RISCV64;
	case ARCH_UNKNOWN:
		break;
	}
	return 0;
}

/* On MIPS and x86-64, a number identifies its ABI. */
static uint32_t select_abi(uint32_t table, int64_t number)
{
	if (table == SCMP_ARCH_X86_64 && (number & X32_BIT))
		return SCMP_ARCH_X32;
	if (table == SCMP_ARCH_MIPS && number >= MIPS_N64_BASE)
		return number >= MIPS_N32_BASE ? SCMP_ARCH_MIPS64N32 : SCMP_ARCH_MIPS64;
	return table;
}

char *ks_syscall_get_name(uint32_t table, int64_t number)
{
	uint64_t recent_index = (uint64_t)(table == SCMP_ARCH_MIPS ? number % MIPS_ABI_SIZE :
								     number) -
				FIRST_RECENT_NUMBER;
	char *name = nullptr;

	if (recent_index < G_N_ELEMENTS(recent_names))
		return g_strdup(recent_names[recent_index]);
	/* GLib allocates with malloc(), so g_free() can release this. */
	if (table && number >= 0 && number <= INT32_MAX)
		name = seccomp_syscall_resolve_num_arch(select_abi(table, number), (int)number);
	return name ?: g_strdup_printf("syscall %" PRId64, number);
}
