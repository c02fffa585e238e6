/* What a machine's uname and formats say of its kernel. */
#ifndef KS_KERNEL_H
#define KS_KERNEL_H

#include <ksstream/header.h>

#define KERNEL_VERSION(major, minor, patch) (((major) * 1000U + (minor)) * 1000U + (patch))

/* As KERNEL_VERSION(), from the first word of the form "4.19.7-rt5"; 0 if there is none. */
unsigned int ks_kernel_parse_version(const char *uname);

enum architecture {
	ARCH_UNKNOWN,
	ARCH_X86,
	ARCH_ARM,
	ARCH_POWERPC,
	ARCH_S390,
	ARCH_RISCV,
	ARCH_MIPS,
	ARCH_LOONGARCH,
};

/* From the last word of its uname, or else from a format that only one architecture has. */
enum architecture ks_kernel_get_architecture(const struct ks_header *header, uint16_t machine);

#endif
