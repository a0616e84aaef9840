# Instructions that x86asm lacks or mistakes, and that the system's libraries may not have.
	endbr64
	endbr32
	vzeroupper
	vzeroall
	adcx	8(%rsi), %r9
	adox	%r8d, %eax
	rdseed	%rax
	rdseed	%r9d
	tpause	%ecx
	clwb	(%rdi)
	clflushopt 64(%r9)
	clac
	stac
	serialize
	rdpkru
	vmcall
	rdtscp
	xgetbv
	movbe	(%rdi), %eax
	tzcnt	%rdi, %rax
	pdep	%rsi, %rdi, %rax
	mulx	16(%rip), %rax, %rbx
	sha256msg1 (%rax), %xmm1
	sha1rnds4 $1, %xmm2, %xmm1
	gf2p8mulb %xmm1, %xmm2
	gf2p8affineqb $3, %xmm1, %xmm2
	vfmaddsd 8(%rip), %xmm1, %xmm2, %xmm3
	vfnmsubpd %ymm4, 8(%rax), %ymm2, %ymm3
	vprotd	$14, %xmm4, %xmm5
	vmovdqu	%fs:16(%rax), %ymm1
	vmovdqa	-376(%rip), %xmm7
	vpminub	224(%rdi), %ymm19, %ymm20
	vpternlogd $0xf6, 64(%rdx), %ymm19, %ymm20
	vpshufd	$1, 32(%rip), %zmm3
	vaddps	(%r12), %zmm1, %zmm2{%k1}{z}
	vaddps	4(%rax){1to16}, %zmm1, %zmm2
	vpgatherdd %ymm2, (%rax,%ymm5,4), %ymm0
	vpgatherdd %ymm2, (%rax,%ymm4,4), %ymm0
	vpdpbusd %zmm1, %zmm2, %zmm3
	vaesenc	%ymm1, %ymm2, %ymm3
	kmovd	%k1, %eax
	mov	%fs:0, %rax
	mov	(%r12), %eax
	and	$-8, %eax
	and	$-16, %rsp
	cmpb	$-1, (%rdi)
	movabs	$0xfff7ffffffffbff8, %r11
	movslq	%eax, %rdx
	lock cmpxchg %edx, (%r12)
	notrack jmp *%rax
	fstsw	%ax
	rdrand	%rax
	ret
# From here on, only the lengths are compared.
lengths:
	rdpid	%rax
	rdsspq	%rax
	incsspq	%rcx
	vaddph	8(%rax,%rbx,2), %zmm1, %zmm2
	vcmpph	$1, 4096(%rax), %zmm1, %k1
	tdpbssd	%tmm1, %tmm2, %tmm3
	movdir64b (%rsi), %rdi
	invpcid	(%rsi), %rdi
	vpcmov	%xmm1, %xmm2, %xmm3, %xmm4
	ret
