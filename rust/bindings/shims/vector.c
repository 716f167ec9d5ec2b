// SPDX-License-Identifier: GPL-2.0

/* Sanitizers cannot see what assembly does to a consumer's buffers. */
#if defined(CONFIG_X86) && !defined(CONFIG_KASAN) && !defined(CONFIG_KMSAN)

bool shim_cpu_runs_avx2(void)
{
	return boot_cpu_has(X86_FEATURE_AVX2) &&
	       boot_cpu_has(X86_FEATURE_PCLMULQDQ) &&
	       boot_cpu_has(X86_FEATURE_XMM4_2) &&
	       cpu_has_xfeatures(XFEATURE_MASK_SSE | XFEATURE_MASK_YMM, NULL);
}

/* CPUs that prefer YMM slow down when they use the wider registers. */
bool shim_cpu_runs_avx512(void)
{
	return shim_cpu_runs_avx2() && boot_cpu_has(X86_FEATURE_AVX512BW) &&
	       boot_cpu_has(X86_FEATURE_GFNI) &&
	       boot_cpu_has(X86_FEATURE_VPCLMULQDQ) &&
	       boot_cpu_has(X86_FEATURE_BMI2) &&
	       !boot_cpu_has(X86_FEATURE_PREFER_YMM) &&
	       cpu_has_xfeatures(XFEATURE_MASK_AVX512, NULL);
}

bool shim_cpu_has_vpclmulqdq(void)
{
	return boot_cpu_has(X86_FEATURE_VPCLMULQDQ);
}

/* With interrupts off, nothing would hold the CPU once the caller had turned them on. */
bool shim_fpu_try_begin(void)
{
	if (irqs_disabled() || !irq_fpu_usable())
		return false;
	kernel_fpu_begin();
	return true;
}

void shim_fpu_end(void)
{
	kernel_fpu_end();
}

#else

bool shim_cpu_runs_avx2(void) { return false; }
bool shim_cpu_runs_avx512(void) { return false; }
bool shim_cpu_has_vpclmulqdq(void) { return false; }
bool shim_fpu_try_begin(void) { return false; }
void shim_fpu_end(void) { }

#endif
