/* Function attributes for loops that the compiler should vectorise. */
#ifndef KS_VECTORS_H
#define KS_VECTORS_H

/* Constant arguments then specialise the function's loops. */
#define ALWAYS_INLINE [[gnu::always_inline]] static inline

/* Adds an AVX2 variant, which is selected at load time. */
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_ADDRESS__)
#define TARGET_CLONES __attribute__((target_clones("avx2", "default")))
#else
#define TARGET_CLONES
#endif

#endif
