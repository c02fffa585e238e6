#include <ksstream/event.h>

#include "kernel.h"

struct architecture_sign {
	const char *text;
	enum architecture architecture;
};

static const struct architecture_sign uname_prefixes[] = {
	{ "x86", ARCH_X86 },	 { "i386", ARCH_X86 },	  { "i486", ARCH_X86 },
	{ "i586", ARCH_X86 },	 { "i686", ARCH_X86 },	  { "aarch64", ARCH_ARM },
	{ "arm", ARCH_ARM },	 { "ppc", ARCH_POWERPC }, { "s390", ARCH_S390 },
	{ "riscv", ARCH_RISCV }, { "mips", ARCH_MIPS },	  { "loongarch", ARCH_LOONGARCH },
};

static const struct architecture_sign event_patterns[] = {
	{ "irq_vectors/*", ARCH_X86 },	     { "powerpc/*", ARCH_POWERPC },
	{ "kvm_hv/*", ARCH_POWERPC },	     { "kvm_s390_*", ARCH_S390 },
	{ "kvm_exit_gspr", ARCH_LOONGARCH },
};

unsigned int ks_kernel_parse_version(const char *uname)
{
	g_autoptr(GRegex) pattern =
		g_regex_new("(?:^| )(\\d{1,2})\\.(\\d{1,2})\\.(\\d{1,3})(?:$|[^.]|\\.\\D)",
			    G_REGEX_RAW, 0, NULL);
	g_autoptr(GMatchInfo) match = NULL;
	unsigned int version = 0;

	if (!uname || !g_regex_match(pattern, uname, 0, &match))
		return 0;
	for (int part = 1; part <= 3; part++) {
		g_autofree char *digits = g_match_info_fetch(match, part);

		version = version * 1000 + (unsigned int)g_ascii_strtoull(digits, NULL, 10);
	}
	return version;
}

enum architecture ks_kernel_get_architecture(const struct ks_header *header, uint16_t machine)
{
	const struct ks_machine *own = &header->machines[machine];
	const char *separator = own->uname ? strrchr(own->uname, ' ') : NULL;

	for (size_t i = 0; separator && i < G_N_ELEMENTS(uname_prefixes); i++)
		if (g_str_has_prefix(separator + 1, uname_prefixes[i].text))
			return uname_prefixes[i].architecture;
	for (size_t f = 0; f < own->n_formats; f++) {
		const struct ks_format *format = &header->formats[own->formats[f]];

		for (size_t i = 0; i < G_N_ELEMENTS(event_patterns); i++)
			if (ks_event_matches(event_patterns[i].text, format->system, format->name))
				return event_patterns[i].architecture;
	}
	return ARCH_UNKNOWN;
}
