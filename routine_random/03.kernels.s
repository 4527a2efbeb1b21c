	.file	"<string>"
	.section	.rodata.cst32,"aM",@progbits,32
	.p2align	5, 0x0
.LCPI0_0:
	.quad	0
	.quad	2
	.quad	1
	.quad	3
.LCPI0_4:
	.quad	12
	.quad	14
	.quad	13
	.quad	15
.LCPI0_5:
	.quad	8
	.quad	10
	.quad	9
	.quad	11
.LCPI0_6:
	.quad	4
	.quad	6
	.quad	5
	.quad	7
	.section	.rodata.cst8,"aM",@progbits,8
	.p2align	3, 0x0
.LCPI0_1:
	.quad	3528531795
.LCPI0_2:
	.quad	-9223372036854775808
.LCPI0_3:
	.quad	3449720151
	.text
	.p2align	4
	.type	_fill2,@function
_fill2:
	.cfi_startproc
	pushq	%rbp
	.cfi_def_cfa_offset 16
	pushq	%r15
	.cfi_def_cfa_offset 24
	pushq	%r14
	.cfi_def_cfa_offset 32
	pushq	%r13
	.cfi_def_cfa_offset 40
	pushq	%r12
	.cfi_def_cfa_offset 48
	pushq	%rbx
	.cfi_def_cfa_offset 56
	subq	$824, %rsp
	.cfi_def_cfa_offset 880
	.cfi_offset %rbx, -56
	.cfi_offset %r12, -48
	.cfi_offset %r13, -40
	.cfi_offset %r14, -32
	.cfi_offset %r15, -24
	.cfi_offset %rbp, -16
	movq	%r9, %rbx
	movq	%rcx, %r15
	movq	%rdi, %r12
	movabsq	$23889921921, %rcx
	movabsq	$18581050383, %r11
	movabsq	$15720671385, %r13
	movabsq	$13272178845, %rdi
	movabsq	$7963307307, %r9
	movabsq	$5308871538, %r10
	movl	$2654435769, %r14d
	vmovq	%rsi, %xmm0
	vmovq	%rdx, %xmm1
	movq	%r12, %rbp
	shrq	$32, %rbp
	leaq	(%r12,%r14), %rax
	vmovq	%rax, %xmm2
	leaq	979397016(%r10,%rbp), %rax
	vmovq	%rax, %xmm3
	leaq	489698508(%r14,%rbp), %rax
	vmovq	%rax, %xmm4
	leaq	(%r12,%r9), %rax
	vmovq	%rax, %xmm5
	movq	%r8, 8(%rsp)
	movq	%r8, %r14
	andq	$-256, %r14
	vpbroadcastq	%xmm0, %ymm0
	vmovdqu	%ymm0, 528(%rsp)
	vbroadcastsd	.LCPI0_1(%rip), %ymm0
	vmovups	%ymm0, 368(%rsp)
	vbroadcastsd	.LCPI0_2(%rip), %ymm0
	vmovups	%ymm0, 496(%rsp)
	vpbroadcastq	%xmm1, %ymm0
	vmovdqu	%ymm0, 464(%rsp)
	vmovq	%r12, %xmm0
	vpbroadcastq	%xmm0, %ymm0
	vmovdqu	%ymm0, 432(%rsp)
	vpsrlq	$32, %ymm0, %ymm0
	vmovdqu	%ymm0, 688(%rsp)
	vbroadcastsd	.LCPI0_3(%rip), %ymm0
	vmovups	%ymm0, 400(%rsp)
	vpbroadcastq	%xmm2, %ymm0
	vmovdqu	%ymm0, 656(%rsp)
	vpbroadcastq	%xmm3, %ymm0
	vmovdqu	%ymm0, 624(%rsp)
	vpbroadcastq	%xmm4, %ymm0
	vmovdqu	%ymm0, 592(%rsp)
	vpbroadcastq	%xmm5, %ymm0
	vmovdqu	%ymm0, 560(%rsp)
	movabsq	$10617743076, %rax
	xorl	%esi, %esi
	leaq	(%r12,%r10), %rdx
	movq	%rdx, 104(%rsp)
	leaq	1958794032(%rax,%rbp), %rdx
	movq	%rdx, 96(%rsp)
	leaq	1469095524(%r9,%rbp), %rdx
	movq	%rdx, 88(%rsp)
	addq	%r12, %rdi
	leaq	(%r12,%rax), %r8
	leaq	283755279(%r11,%rbp), %r9
	leaq	(%rbp,%r13), %r10
	addq	%r12, %r11
	leaq	205943229(%r13,%r12), %r13
	leaq	1263152295(%rcx,%rbp), %rcx
	movabsq	$21235486152, %rax
	leaq	773453787(%rax,%rbp), %rdx
	vmovdqu	400(%rsp), %ymm15
	cmpq	%r14, %rsi
	jge	.LBB0_2
	.p2align	4
.LBB0_6:
	movq	%rsi, %rax
	sarq	$4, %rax
	addq	%r15, %rax
	vmovq	%rax, %xmm0
	vpbroadcastq	%xmm0, %ymm0
	vpaddq	.LCPI0_4(%rip), %ymm0, %ymm2
	vpaddq	.LCPI0_5(%rip), %ymm0, %ymm3
	vpaddq	.LCPI0_6(%rip), %ymm0, %ymm5
	vpaddq	.LCPI0_0(%rip), %ymm0, %ymm0
	vmovdqu	528(%rsp), %ymm1
	vpaddq	%ymm0, %ymm1, %ymm6
	vmovdqu	%ymm6, 272(%rsp)
	vpaddq	%ymm5, %ymm1, %ymm9
	vmovdqu	%ymm9, 48(%rsp)
	vpaddq	%ymm3, %ymm1, %ymm12
	vpaddq	%ymm2, %ymm1, %ymm13
	vmovdqu	368(%rsp), %ymm10
	vpmuludq	%ymm10, %ymm12, %ymm8
	vmovdqu	%ymm8, 144(%rsp)
	vpmuludq	%ymm10, %ymm9, %ymm4
	vmovdqu	%ymm4, 240(%rsp)
	vpmuludq	%ymm6, %ymm10, %ymm7
	vmovdqu	%ymm7, 208(%rsp)
	vmovdqu	496(%rsp), %ymm1
	vpxor	%ymm1, %ymm0, %ymm0
	vpxor	%ymm1, %ymm6, %ymm6
	vpcmpgtq	%ymm6, %ymm0, %ymm6
	vpxor	%ymm1, %ymm5, %ymm0
	vpxor	%ymm1, %ymm9, %ymm5
	vpcmpgtq	%ymm5, %ymm0, %ymm5
	vpxor	%ymm1, %ymm3, %ymm0
	vpxor	%ymm1, %ymm12, %ymm3
	vpcmpgtq	%ymm3, %ymm0, %ymm3
	vpxor	%ymm1, %ymm2, %ymm0
	vpxor	%ymm1, %ymm13, %ymm2
	vpcmpgtq	%ymm2, %ymm0, %ymm9
	vmovdqu	464(%rsp), %ymm1
	vpsubq	%ymm3, %ymm1, %ymm2
	vpsubq	%ymm5, %ymm1, %ymm3
	vpsubq	%ymm6, %ymm1, %ymm5
	vpxor	%ymm7, %ymm5, %ymm6
	vpxor	%ymm4, %ymm3, %ymm7
	vpsrlq	$32, %ymm7, %ymm7
	vpsrlq	$32, %ymm6, %ymm6
	vmovdqu	688(%rsp), %ymm14
	vpxor	%ymm6, %ymm14, %ymm6
	vpxor	%ymm7, %ymm14, %ymm7
	vpmuludq	%ymm7, %ymm15, %ymm0
	vmovdqu	%ymm0, 336(%rsp)
	vpmuludq	%ymm6, %ymm15, %ymm4
	vmovdqu	%ymm4, 304(%rsp)
	vpsrlq	$32, %ymm4, %ymm7
	vpsrlq	$32, %ymm0, %ymm11
	vpmuludq	%ymm3, %ymm15, %ymm6
	vpmuludq	%ymm5, %ymm15, %ymm5
	vmovdqu	656(%rsp), %ymm0
	vpxor	%ymm5, %ymm0, %ymm3
	vpxor	%ymm7, %ymm3, %ymm7
	vpxor	%ymm6, %ymm0, %ymm3
	vpxor	%ymm3, %ymm11, %ymm3
	vmovdqu	%ymm3, 16(%rsp)
	vpxor	%ymm2, %ymm8, %ymm3
	vpsrlq	$32, %ymm3, %ymm3
	vpxor	%ymm3, %ymm14, %ymm3
	vpmuludq	%ymm3, %ymm15, %ymm3
	vmovdqu	%ymm3, 176(%rsp)
	vpmuludq	%ymm2, %ymm15, %ymm4
	vpsrlq	$32, %ymm3, %ymm2
	vpxor	%ymm4, %ymm0, %ymm3
	vpxor	%ymm2, %ymm3, %ymm11
	vpsubq	%ymm9, %ymm1, %ymm2
	vpmuludq	%ymm10, %ymm13, %ymm1
	vmovdqu	%ymm1, 112(%rsp)
	vpxor	%ymm1, %ymm2, %ymm9
	vpsrlq	$32, %ymm9, %ymm9
	vpxor	%ymm14, %ymm9, %ymm9
	vpmuludq	%ymm15, %ymm9, %ymm9
	vpmuludq	%ymm2, %ymm15, %ymm1
	vpsrlq	$32, %ymm9, %ymm2
	vpxor	%ymm1, %ymm0, %ymm14
	vpxor	%ymm2, %ymm14, %ymm2
	vpxor	272(%rsp), %ymm5, %ymm5
	vpxor	48(%rsp), %ymm6, %ymm6
	vpxor	%ymm4, %ymm12, %ymm14
	vpxor	%ymm1, %ymm13, %ymm0
	vpmuludq	%ymm7, %ymm10, %ymm1
	vmovdqu	%ymm1, 272(%rsp)
	vpsrlq	$32, %ymm5, %ymm4
	vmovdqu	432(%rsp), %ymm12
	vpxor	%ymm4, %ymm12, %ymm4
	vpmuludq	%ymm4, %ymm10, %ymm8
	vpsrlq	$32, %ymm1, %ymm4
	vmovdqu	624(%rsp), %ymm13
	vpxor	%ymm8, %ymm13, %ymm7
	vpxor	%ymm4, %ymm7, %ymm7
	vpmuludq	16(%rsp), %ymm10, %ymm1
	vmovdqu	%ymm1, 48(%rsp)
	vpsrlq	$32, %ymm6, %ymm4
	vpxor	%ymm4, %ymm12, %ymm4
	vpmuludq	%ymm4, %ymm10, %ymm3
	vpsrlq	$32, %ymm1, %ymm4
	vpxor	%ymm3, %ymm13, %ymm6
	vpxor	%ymm4, %ymm6, %ymm6
	vpmuludq	%ymm10, %ymm11, %ymm4
	vmovdqu	%ymm4, 16(%rsp)
	vpsrlq	$32, %ymm14, %ymm1
	vpxor	%ymm1, %ymm12, %ymm1
	vpmuludq	%ymm1, %ymm10, %ymm1
	vpsrlq	$32, %ymm4, %ymm4
	vpxor	%ymm1, %ymm13, %ymm5
	vpxor	%ymm4, %ymm5, %ymm5
	vpmuludq	%ymm2, %ymm10, %ymm11
	vmovdqu	%ymm11, 720(%rsp)
	vpsrlq	$32, %ymm0, %ymm0
	vpxor	%ymm0, %ymm12, %ymm0
	vpmuludq	%ymm0, %ymm10, %ymm2
	vmovdqa	%ymm10, %ymm4
	vpsrlq	$32, %ymm11, %ymm0
	vpxor	%ymm2, %ymm13, %ymm13
	vpxor	%ymm0, %ymm13, %ymm0
	vpsrlq	$32, %ymm8, %ymm8
	vmovdqu	592(%rsp), %ymm12
	vpxor	208(%rsp), %ymm12, %ymm11
	vpxor	%ymm8, %ymm11, %ymm8
	vpsrlq	$32, %ymm3, %ymm10
	vpxor	240(%rsp), %ymm12, %ymm11
	vpxor	%ymm10, %ymm11, %ymm10
	vpsrlq	$32, %ymm1, %ymm1
	vpxor	144(%rsp), %ymm12, %ymm11
	vpxor	%ymm1, %ymm11, %ymm14
	vpsrlq	$32, %ymm2, %ymm1
	vpxor	112(%rsp), %ymm12, %ymm2
	vpxor	%ymm1, %ymm2, %ymm3
	vpmuludq	%ymm7, %ymm15, %ymm2
	vmovdqu	%ymm2, 240(%rsp)
	vpmuludq	%ymm15, %ymm8, %ymm1
	vpsrlq	$32, %ymm2, %ymm2
	vmovdqu	560(%rsp), %ymm11
	vpxor	%ymm1, %ymm11, %ymm7
	vpxor	%ymm2, %ymm7, %ymm7
	vpmuludq	%ymm6, %ymm15, %ymm2
	vmovdqu	%ymm2, 208(%rsp)
	vpmuludq	%ymm15, %ymm10, %ymm6
	vpsrlq	$32, %ymm2, %ymm2
	vpxor	%ymm6, %ymm11, %ymm8
	vpxor	%ymm2, %ymm8, %ymm10
	vpmuludq	%ymm5, %ymm15, %ymm2
	vmovdqu	%ymm2, 144(%rsp)
	vpmuludq	%ymm15, %ymm14, %ymm14
	vpsrlq	$32, %ymm2, %ymm2
	vpxor	%ymm14, %ymm11, %ymm5
	vpxor	%ymm2, %ymm5, %ymm5
	vpmuludq	%ymm0, %ymm15, %ymm8
	vpmuludq	%ymm3, %ymm15, %ymm0
	vpsrlq	$32, %ymm8, %ymm3
	vpxor	%ymm0, %ymm11, %ymm11
	vpxor	%ymm3, %ymm11, %ymm3
	vpsrlq	$32, %ymm1, %ymm1
	vmovq	104(%rsp), %xmm11
	vpbroadcastq	%xmm11, %ymm11
	vpxor	304(%rsp), %ymm11, %ymm12
	vpxor	%ymm1, %ymm12, %ymm1
	vpsrlq	$32, %ymm6, %ymm6
	vpxor	336(%rsp), %ymm11, %ymm12
	vpxor	%ymm6, %ymm12, %ymm6
	vpsrlq	$32, %ymm14, %ymm12
	vpxor	176(%rsp), %ymm11, %ymm14
	vpxor	%ymm12, %ymm14, %ymm12
	vpxor	%ymm9, %ymm11, %ymm9
	vpsrlq	$32, %ymm0, %ymm0
	vpxor	%ymm0, %ymm9, %ymm9
	vmovdqa	%ymm4, %ymm2
	vpmuludq	%ymm4, %ymm7, %ymm4
	vmovdqu	%ymm4, 336(%rsp)
	vpmuludq	%ymm2, %ymm1, %ymm11
	vmovq	96(%rsp), %xmm0
	vpbroadcastq	%xmm0, %ymm0
	vpsrlq	$32, %ymm4, %ymm1
	vpxor	%ymm0, %ymm11, %ymm7
	vpxor	%ymm1, %ymm7, %ymm1
	vpmuludq	%ymm2, %ymm10, %ymm4
	vmovdqu	%ymm4, 176(%rsp)
	vpmuludq	%ymm2, %ymm6, %ymm6
	vpsrlq	$32, %ymm4, %ymm7
	vpxor	%ymm6, %ymm0, %ymm10
	vpxor	%ymm7, %ymm10, %ymm7
	vpmuludq	%ymm2, %ymm5, %ymm4
	vmovdqu	%ymm4, 112(%rsp)
	vpmuludq	%ymm2, %ymm12, %ymm12
	vpsrlq	$32, %ymm4, %ymm5
	vpxor	%ymm0, %ymm12, %ymm13
	vpxor	%ymm5, %ymm13, %ymm5
	vpmuludq	%ymm2, %ymm3, %ymm10
	vpmuludq	%ymm2, %ymm9, %ymm13
	vpxor	%ymm0, %ymm13, %ymm0
	vpsrlq	$32, %ymm10, %ymm9
	vpxor	%ymm0, %ymm9, %ymm9
	vpsrlq	$32, %ymm11, %ymm0
	vmovq	88(%rsp), %xmm11
	vpbroadcastq	%xmm11, %ymm11
	vpxor	272(%rsp), %ymm11, %ymm14
	vpxor	%ymm0, %ymm14, %ymm0
	vpsrlq	$32, %ymm6, %ymm6
	vpxor	48(%rsp), %ymm11, %ymm14
	vpxor	%ymm6, %ymm14, %ymm6
	vpsrlq	$32, %ymm12, %ymm12
	vpxor	16(%rsp), %ymm11, %ymm14
	vpxor	%ymm12, %ymm14, %ymm14
	vpxor	720(%rsp), %ymm11, %ymm4
	vpsrlq	$32, %ymm13, %ymm11
	vpxor	%ymm4, %ymm11, %ymm11
	vpmuludq	%ymm1, %ymm15, %ymm2
	vmovdqu	%ymm2, 304(%rsp)
	vpmuludq	%ymm0, %ymm15, %ymm1
	vmovq	%rdi, %xmm0
	vpbroadcastq	%xmm0, %ymm13
	vpsrlq	$32, %ymm2, %ymm0
	vpxor	%ymm1, %ymm13, %ymm4
	vpxor	%ymm0, %ymm4, %ymm3
	vpmuludq	%ymm7, %ymm15, %ymm0
	vmovdqu	%ymm0, 48(%rsp)
	vpmuludq	%ymm6, %ymm15, %ymm6
	vpsrlq	$32, %ymm0, %ymm4
	vpxor	%ymm6, %ymm13, %ymm7
	vpxor	%ymm4, %ymm7, %ymm7
	vpmuludq	%ymm5, %ymm15, %ymm2
	vmovdqu	%ymm2, 16(%rsp)
	vpmuludq	%ymm15, %ymm14, %ymm0
	vpsrlq	$32, %ymm2, %ymm4
	vpxor	%ymm0, %ymm13, %ymm5
	vpxor	%ymm4, %ymm5, %ymm5
	vpmuludq	%ymm15, %ymm9, %ymm12
	vpmuludq	%ymm15, %ymm11, %ymm9
	vpxor	%ymm9, %ymm13, %ymm11
	vpsrlq	$32, %ymm12, %ymm13
	vpxor	%ymm13, %ymm11, %ymm14
	vpsrlq	$32, %ymm1, %ymm1
	vmovq	%r8, %xmm11
	vpbroadcastq	%xmm11, %ymm11
	vpxor	240(%rsp), %ymm11, %ymm13
	vpxor	%ymm1, %ymm13, %ymm1
	vpsrlq	$32, %ymm6, %ymm6
	vpxor	208(%rsp), %ymm11, %ymm13
	vpxor	%ymm6, %ymm13, %ymm6
	vpsrlq	$32, %ymm0, %ymm0
	vpxor	144(%rsp), %ymm11, %ymm13
	vpxor	%ymm0, %ymm13, %ymm2
	vpxor	%ymm8, %ymm11, %ymm8
	vpsrlq	$32, %ymm9, %ymm9
	vpxor	%ymm9, %ymm8, %ymm4
	vmovdqu	368(%rsp), %ymm13
	vpmuludq	%ymm3, %ymm13, %ymm8
	vmovdqu	%ymm8, 272(%rsp)
	vpmuludq	%ymm1, %ymm13, %ymm3
	vmovq	%r9, %xmm1
	vpbroadcastq	%xmm1, %ymm0
	vpsrlq	$32, %ymm8, %ymm1
	vpxor	%ymm3, %ymm0, %ymm8
	vpxor	%ymm1, %ymm8, %ymm8
	vpmuludq	%ymm7, %ymm13, %ymm7
	vmovdqu	%ymm7, 208(%rsp)
	vpmuludq	%ymm6, %ymm13, %ymm1
	vpsrlq	$32, %ymm7, %ymm6
	vpxor	%ymm1, %ymm0, %ymm7
	vpxor	%ymm6, %ymm7, %ymm7
	vpmuludq	%ymm5, %ymm13, %ymm5
	vmovdqu	%ymm5, 144(%rsp)
	vpmuludq	%ymm2, %ymm13, %ymm6
	vpsrlq	$32, %ymm5, %ymm2
	vpxor	%ymm6, %ymm0, %ymm5
	vpxor	%ymm2, %ymm5, %ymm5
	vpmuludq	%ymm13, %ymm14, %ymm9
	vpmuludq	%ymm4, %ymm13, %ymm4
	vpxor	%ymm4, %ymm0, %ymm0
	vpsrlq	$32, %ymm9, %ymm14
	vpxor	%ymm0, %ymm14, %ymm2
	vpsrlq	$32, %ymm3, %ymm3
	vmovq	%r10, %xmm14
	vpbroadcastq	%xmm14, %ymm14
	vpxor	336(%rsp), %ymm14, %ymm11
	vpxor	%ymm3, %ymm11, %ymm3
	vpsrlq	$32, %ymm1, %ymm1
	vpxor	176(%rsp), %ymm14, %ymm11
	vpxor	%ymm1, %ymm11, %ymm1
	vpsrlq	$32, %ymm6, %ymm6
	vpxor	112(%rsp), %ymm14, %ymm11
	vpxor	%ymm6, %ymm11, %ymm6
	vpxor	%ymm10, %ymm14, %ymm10
	vpsrlq	$32, %ymm4, %ymm4
	vpxor	%ymm4, %ymm10, %ymm4
	vpmuludq	%ymm15, %ymm8, %ymm0
	vmovdqu	%ymm0, 336(%rsp)
	vpmuludq	%ymm3, %ymm15, %ymm10
	vmovq	%r11, %xmm3
	vpbroadcastq	%xmm3, %ymm11
	vpsrlq	$32, %ymm0, %ymm3
	vpxor	%ymm10, %ymm11, %ymm8
	vpxor	%ymm3, %ymm8, %ymm3
	vpmuludq	%ymm7, %ymm15, %ymm0
	vmovdqu	%ymm0, 240(%rsp)
	vpmuludq	%ymm1, %ymm15, %ymm1
	vpsrlq	$32, %ymm0, %ymm7
	vpxor	%ymm1, %ymm11, %ymm8
	vpxor	%ymm7, %ymm8, %ymm7
	vpmuludq	%ymm5, %ymm15, %ymm5
	vmovdqu	%ymm5, 176(%rsp)
	vpmuludq	%ymm6, %ymm15, %ymm0
	vpsrlq	$32, %ymm5, %ymm5
	vpxor	%ymm0, %ymm11, %ymm6
	vpxor	%ymm5, %ymm6, %ymm5
	vpmuludq	%ymm2, %ymm15, %ymm6
	vmovdqu	%ymm6, 112(%rsp)
	vpmuludq	%ymm4, %ymm15, %ymm2
	vpxor	%ymm2, %ymm11, %ymm4
	vpsrlq	$32, %ymm6, %ymm6
	vpxor	%ymm6, %ymm4, %ymm6
	vpsrlq	$32, %ymm10, %ymm4
	vmovq	%r13, %xmm10
	vpbroadcastq	%xmm10, %ymm10
	vpxor	304(%rsp), %ymm10, %ymm11
	vpxor	%ymm4, %ymm11, %ymm4
	vpsrlq	$32, %ymm1, %ymm1
	vpxor	48(%rsp), %ymm10, %ymm11
	vpxor	%ymm1, %ymm11, %ymm1
	vpsrlq	$32, %ymm0, %ymm0
	vpxor	16(%rsp), %ymm10, %ymm11
	vpxor	%ymm0, %ymm11, %ymm11
	vpxor	%ymm12, %ymm10, %ymm0
	vpsrlq	$32, %ymm2, %ymm2
	vpxor	%ymm2, %ymm0, %ymm2
	vpmuludq	%ymm3, %ymm13, %ymm3
	vmovdqu	%ymm3, 304(%rsp)
	vpmuludq	%ymm4, %ymm13, %ymm4
	vmovq	%rcx, %xmm0
	vpbroadcastq	%xmm0, %ymm10
	vpsrlq	$32, %ymm3, %ymm0
	vpxor	%ymm4, %ymm10, %ymm12
	vpxor	%ymm0, %ymm12, %ymm3
	vpmuludq	%ymm7, %ymm13, %ymm7
	vpmuludq	%ymm1, %ymm13, %ymm0
	vpsrlq	$32, %ymm7, %ymm1
	vpxor	%ymm0, %ymm10, %ymm12
	vpxor	%ymm1, %ymm12, %ymm8
	vpmuludq	%ymm5, %ymm13, %ymm1
	vmovdqu	%ymm1, 48(%rsp)
	vpmuludq	%ymm13, %ymm11, %ymm11
	vpsrlq	$32, %ymm1, %ymm5
	vpxor	%ymm11, %ymm10, %ymm12
	vpxor	%ymm5, %ymm12, %ymm5
	vpmuludq	%ymm6, %ymm13, %ymm1
	vmovdqu	%ymm1, 16(%rsp)
	vpmuludq	%ymm2, %ymm13, %ymm2
	vmovdqa	%ymm13, %ymm12
	vpxor	%ymm2, %ymm10, %ymm6
	vpsrlq	$32, %ymm1, %ymm10
	vpxor	%ymm6, %ymm10, %ymm6
	vpsrlq	$32, %ymm4, %ymm4
	vmovq	%rdx, %xmm10
	vpbroadcastq	%xmm10, %ymm10
	vpxor	272(%rsp), %ymm10, %ymm13
	vpxor	%ymm4, %ymm13, %ymm4
	vpsrlq	$32, %ymm0, %ymm0
	vpxor	208(%rsp), %ymm10, %ymm13
	vpxor	%ymm0, %ymm13, %ymm14
	vpsrlq	$32, %ymm11, %ymm11
	vpxor	144(%rsp), %ymm10, %ymm13
	vpxor	%ymm11, %ymm13, %ymm11
	vpxor	%ymm9, %ymm10, %ymm9
	vpsrlq	$32, %ymm2, %ymm2
	vpxor	%ymm2, %ymm9, %ymm2
	vpmuludq	%ymm3, %ymm15, %ymm3
	vpmuludq	%ymm4, %ymm15, %ymm4
	movabsq	$23889921921, %rax
	leaq	(%r12,%rax), %rax
	vmovq	%rax, %xmm9
	vpbroadcastq	%xmm9, %ymm9
	vpsrlq	$32, %ymm3, %ymm10
	vpxor	%ymm4, %ymm9, %ymm13
	vpxor	%ymm10, %ymm13, %ymm10
	vpmuludq	%ymm15, %ymm8, %ymm0
	vpmuludq	%ymm15, %ymm14, %ymm1
	vpsrlq	$32, %ymm0, %ymm13
	vpxor	%ymm1, %ymm9, %ymm14
	vpxor	%ymm13, %ymm14, %ymm14
	vpmuludq	%ymm5, %ymm15, %ymm13
	vpmuludq	%ymm15, %ymm11, %ymm11
	vpsrlq	$32, %ymm13, %ymm5
	vpxor	%ymm11, %ymm9, %ymm8
	vpxor	%ymm5, %ymm8, %ymm8
	vpmuludq	%ymm6, %ymm15, %ymm6
	vpmuludq	%ymm2, %ymm15, %ymm5
	vpxor	%ymm5, %ymm9, %ymm2
	vpsrlq	$32, %ymm6, %ymm9
	vpxor	%ymm2, %ymm9, %ymm2
	vpsllq	$32, %ymm3, %ymm3
	vpblendd	$170, %ymm3, %ymm10, %ymm10
	vpsllq	$32, %ymm0, %ymm3
	vpblendd	$170, %ymm3, %ymm14, %ymm9
	vpsllq	$32, %ymm13, %ymm3
	vpblendd	$170, %ymm3, %ymm8, %ymm8
	vpsllq	$32, %ymm6, %ymm3
	vpblendd	$170, %ymm3, %ymm2, %ymm3
	vpsrlq	$32, %ymm4, %ymm2
	movabsq	$21235486152, %rax
	leaq	(%r12,%rax), %rax
	vmovq	%rax, %xmm4
	vpbroadcastq	%xmm4, %ymm4
	vpxor	336(%rsp), %ymm4, %ymm6
	vpxor	%ymm2, %ymm6, %ymm2
	vpsrlq	$32, %ymm1, %ymm0
	vpxor	240(%rsp), %ymm4, %ymm6
	vpxor	%ymm0, %ymm6, %ymm0
	vpsrlq	$32, %ymm11, %ymm6
	vpxor	176(%rsp), %ymm4, %ymm11
	vpxor	%ymm6, %ymm11, %ymm6
	vpxor	112(%rsp), %ymm4, %ymm4
	movabsq	$28297208493, %rax
	leaq	(%rbp,%rax), %rax
	vmovq	%rax, %xmm11
	vpsrlq	$32, %ymm5, %ymm5
	vpxor	%ymm5, %ymm4, %ymm4
	vpmuludq	%ymm6, %ymm12, %ymm5
	vpmuludq	%ymm0, %ymm12, %ymm0
	vpmuludq	%ymm2, %ymm12, %ymm2
	vpsrlq	$32, %ymm2, %ymm6
	vpbroadcastq	%xmm11, %ymm11
	vpxor	304(%rsp), %ymm11, %ymm13
	vpxor	%ymm6, %ymm13, %ymm6
	vpsrlq	$32, %ymm0, %ymm13
	vpxor	%ymm7, %ymm11, %ymm7
	vpxor	%ymm7, %ymm13, %ymm7
	vpsrlq	$32, %ymm5, %ymm13
	vpxor	48(%rsp), %ymm11, %ymm1
	vpxor	%ymm1, %ymm13, %ymm1
	vpmuludq	%ymm4, %ymm12, %ymm4
	vpxor	16(%rsp), %ymm11, %ymm11
	vpsrlq	$32, %ymm4, %ymm12
	vpxor	%ymm12, %ymm11, %ymm11
	vpsllq	$32, %ymm2, %ymm2
	vpblendd	$170, %ymm2, %ymm6, %ymm2
	vpsllq	$32, %ymm0, %ymm0
	vpblendd	$170, %ymm0, %ymm7, %ymm0
	vpsllq	$32, %ymm5, %ymm5
	vpblendd	$170, %ymm5, %ymm1, %ymm1
	vpsllq	$32, %ymm4, %ymm4
	vpblendd	$170, %ymm4, %ymm11, %ymm4
	vpunpcklqdq	%ymm2, %ymm10, %ymm5
	vpunpckhqdq	%ymm2, %ymm10, %ymm2
	vpunpcklqdq	%ymm0, %ymm9, %ymm6
	vpunpckhqdq	%ymm0, %ymm9, %ymm0
	vpunpcklqdq	%ymm1, %ymm8, %ymm7
	vpunpckhqdq	%ymm1, %ymm8, %ymm1
	vpunpcklqdq	%ymm4, %ymm3, %ymm8
	vpunpckhqdq	%ymm4, %ymm3, %ymm3
	vmovdqu	%ymm3, 224(%rbx,%rsi)
	vmovdqu	%ymm8, 192(%rbx,%rsi)
	vmovdqu	%ymm1, 160(%rbx,%rsi)
	vmovdqu	%ymm7, 128(%rbx,%rsi)
	vmovdqu	%ymm0, 96(%rbx,%rsi)
	vmovdqu	%ymm6, 64(%rbx,%rsi)
	vmovdqu	%ymm2, 32(%rbx,%rsi)
	vmovdqu	%ymm5, (%rbx,%rsi)
	addq	$256, %rsi
	cmpq	%r14, %rsi
	jl	.LBB0_6
.LBB0_2:
	movq	8(%rsp), %rdx
	subq	%r14, %rdx
	cmpq	8(%rsp), %r14
	jge	.LBB0_5
	.p2align	4
.LBB0_4:
	movq	%r14, %rax
	sarq	$4, %rax
	addq	%r15, %rax
	vmovq	%rax, %xmm0
	vpbroadcastq	%xmm0, %ymm0
	vpaddq	.LCPI0_0(%rip), %ymm0, %ymm1
	vpaddq	528(%rsp), %ymm1, %ymm3
	vmovdqu	368(%rsp), %ymm7
	vpmuludq	%ymm7, %ymm3, %ymm0
	vmovdqu	496(%rsp), %ymm2
	vpxor	%ymm2, %ymm1, %ymm1
	vpxor	%ymm2, %ymm3, %ymm2
	vpcmpgtq	%ymm2, %ymm1, %ymm1
	vmovdqu	464(%rsp), %ymm2
	vpsubq	%ymm1, %ymm2, %ymm2
	vmovdqu	432(%rsp), %ymm6
	vpxor	%ymm6, %ymm0, %ymm1
	vpxor	%ymm1, %ymm2, %ymm1
	vpsrlq	$32, %ymm1, %ymm1
	vmovdqu	400(%rsp), %ymm8
	vpmuludq	%ymm1, %ymm8, %ymm1
	vpsrlq	$32, %ymm1, %ymm4
	vpmuludq	%ymm2, %ymm8, %ymm5
	movl	$2654435769, %ecx
	leal	(%r12,%rcx), %eax
	vmovd	%eax, %xmm2
	vpbroadcastd	%xmm2, %ymm2
	vpxor	%ymm5, %ymm2, %ymm2
	vpxor	%ymm4, %ymm2, %ymm2
	vpmuludq	%ymm7, %ymm2, %ymm2
	vpsrlq	$32, %ymm2, %ymm4
	vpxor	%ymm5, %ymm3, %ymm3
	vpsrlq	$32, %ymm3, %ymm3
	vpxor	%ymm6, %ymm3, %ymm3
	vpmuludq	%ymm7, %ymm3, %ymm5
	movabsq	$5308871538, %rsi
	leal	979397016(%rsi,%rbp), %eax
	vmovd	%eax, %xmm3
	vpbroadcastd	%xmm3, %ymm3
	vpxor	%ymm5, %ymm3, %ymm3
	vpxor	%ymm4, %ymm3, %ymm3
	vpmuludq	%ymm3, %ymm8, %ymm3
	vpsrlq	$32, %ymm3, %ymm4
	vpsrlq	$32, %ymm5, %ymm5
	leal	489698508(%rcx,%rbp), %eax
	vmovd	%eax, %xmm6
	vpbroadcastd	%xmm6, %ymm6
	vpxor	%ymm0, %ymm6, %ymm0
	vpxor	%ymm5, %ymm0, %ymm0
	vpmuludq	%ymm0, %ymm8, %ymm5
	movabsq	$7963307307, %rcx
	leal	(%rcx,%r12), %eax
	vmovd	%eax, %xmm0
	vpbroadcastd	%xmm0, %ymm0
	vpxor	%ymm5, %ymm0, %ymm0
	vpxor	%ymm4, %ymm0, %ymm0
	vpmuludq	%ymm7, %ymm0, %ymm0
	vpsrlq	$32, %ymm0, %ymm4
	vpsrlq	$32, %ymm5, %ymm5
	leal	(%rsi,%r12), %eax
	vmovd	%eax, %xmm6
	vpbroadcastd	%xmm6, %ymm6
	vpxor	%ymm1, %ymm6, %ymm1
	vpxor	%ymm5, %ymm1, %ymm1
	vpmuludq	%ymm7, %ymm1, %ymm5
	movabsq	$10617743076, %rsi
	leal	1958794032(%rsi,%rbp), %eax
	vmovd	%eax, %xmm1
	vpbroadcastd	%xmm1, %ymm1
	vpxor	%ymm5, %ymm1, %ymm1
	vpxor	%ymm4, %ymm1, %ymm1
	vpmuludq	%ymm1, %ymm8, %ymm1
	vpsrlq	$32, %ymm1, %ymm4
	vpsrlq	$32, %ymm5, %ymm5
	leal	1469095524(%rcx,%rbp), %eax
	vmovd	%eax, %xmm6
	vpbroadcastd	%xmm6, %ymm6
	vpxor	%ymm2, %ymm6, %ymm2
	vpxor	%ymm5, %ymm2, %ymm2
	vpmuludq	%ymm2, %ymm8, %ymm5
	movabsq	$13272178845, %rax
	leal	(%rax,%r12), %eax
	vmovd	%eax, %xmm2
	vpbroadcastd	%xmm2, %ymm2
	vpxor	%ymm5, %ymm2, %ymm2
	vpxor	%ymm4, %ymm2, %ymm2
	vpmuludq	%ymm7, %ymm2, %ymm2
	vpsrlq	$32, %ymm2, %ymm4
	vpsrlq	$32, %ymm5, %ymm5
	leal	(%rsi,%r12), %eax
	vmovd	%eax, %xmm6
	vpbroadcastd	%xmm6, %ymm6
	vpxor	%ymm3, %ymm6, %ymm3
	vpxor	%ymm5, %ymm3, %ymm3
	vpmuludq	%ymm7, %ymm3, %ymm5
	movabsq	$18581050383, %rcx
	leal	283755279(%rcx,%rbp), %eax
	vmovd	%eax, %xmm3
	vpbroadcastd	%xmm3, %ymm3
	vpxor	%ymm5, %ymm3, %ymm3
	vpxor	%ymm4, %ymm3, %ymm3
	vpmuludq	%ymm3, %ymm8, %ymm3
	vpsrlq	$32, %ymm3, %ymm4
	vpsrlq	$32, %ymm5, %ymm5
	movabsq	$15720671385, %rsi
	leal	(%rbp,%rsi), %eax
	vmovd	%eax, %xmm6
	vpbroadcastd	%xmm6, %ymm6
	vpxor	%ymm0, %ymm6, %ymm0
	vpxor	%ymm5, %ymm0, %ymm0
	vpmuludq	%ymm0, %ymm8, %ymm5
	leal	(%rcx,%r12), %eax
	vmovd	%eax, %xmm0
	vpbroadcastd	%xmm0, %ymm0
	vpxor	%ymm5, %ymm0, %ymm0
	vpxor	%ymm4, %ymm0, %ymm0
	vpmuludq	%ymm7, %ymm0, %ymm0
	vpsrlq	$32, %ymm0, %ymm4
	vpsrlq	$32, %ymm5, %ymm5
	leal	205943229(%rsi,%r12), %eax
	vmovd	%eax, %xmm6
	vpbroadcastd	%xmm6, %ymm6
	vpxor	%ymm1, %ymm6, %ymm1
	vpxor	%ymm5, %ymm1, %ymm1
	vpmuludq	%ymm7, %ymm1, %ymm1
	movabsq	$23889921921, %rcx
	leal	1263152295(%rcx,%rbp), %eax
	vmovd	%eax, %xmm5
	vpbroadcastd	%xmm5, %ymm5
	vpxor	%ymm1, %ymm5, %ymm5
	vpxor	%ymm4, %ymm5, %ymm4
	vpmuludq	%ymm4, %ymm8, %ymm4
	vpsrlq	$32, %ymm4, %ymm5
	vpsrlq	$32, %ymm1, %ymm1
	movabsq	$21235486152, %rsi
	leal	773453787(%rsi,%rbp), %eax
	vmovd	%eax, %xmm6
	vpbroadcastd	%xmm6, %ymm6
	vpxor	%ymm2, %ymm6, %ymm2
	vpxor	%ymm1, %ymm2, %ymm1
	vpmuludq	%ymm1, %ymm8, %ymm1
	leal	(%rcx,%r12), %eax
	vmovd	%eax, %xmm2
	vpbroadcastd	%xmm2, %ymm2
	vpxor	%ymm1, %ymm2, %ymm2
	vpxor	%ymm5, %ymm2, %ymm2
	vpsllq	$32, %ymm4, %ymm4
	vpblendd	$170, %ymm4, %ymm2, %ymm2
	vpsrlq	$32, %ymm1, %ymm1
	leal	(%rsi,%r12), %eax
	vmovd	%eax, %xmm4
	vpbroadcastd	%xmm4, %ymm4
	vpxor	%ymm3, %ymm4, %ymm3
	vpxor	%ymm1, %ymm3, %ymm1
	vpmuludq	%ymm7, %ymm1, %ymm1
	vpsrlq	$32, %ymm1, %ymm3
	movabsq	$28297208493, %rax
	leal	(%rax,%rbp), %eax
	vmovd	%eax, %xmm4
	vpbroadcastd	%xmm4, %ymm4
	vpxor	%ymm0, %ymm4, %ymm0
	vpxor	%ymm3, %ymm0, %ymm0
	vpsllq	$32, %ymm1, %ymm1
	vpblendd	$170, %ymm1, %ymm0, %ymm0
	vpunpcklqdq	%ymm0, %ymm2, %ymm1
	vpunpckhqdq	%ymm0, %ymm2, %ymm0
	vmovdqu	%ymm0, 784(%rsp)
	vmovdqu	%ymm1, 752(%rsp)
	leaq	(%rbx,%r14), %rdi
	movq	%rdx, %r13
	subq	$64, %r13
	movl	$64, %eax
	cmovgeq	%rax, %rdx
	leaq	752(%rsp), %rsi
	xorl	%eax, %eax
	vzeroupper
	callq	memcpy@PLT
	addq	$64, %r14
	movq	%r13, %rdx
	cmpq	8(%rsp), %r14
	jl	.LBB0_4
.LBB0_5:
	xorl	%eax, %eax
	addq	$824, %rsp
	.cfi_def_cfa_offset 56
	popq	%rbx
	.cfi_def_cfa_offset 48
	popq	%r12
	.cfi_def_cfa_offset 40
	popq	%r13
	.cfi_def_cfa_offset 32
	popq	%r14
	.cfi_def_cfa_offset 24
	popq	%r15
	.cfi_def_cfa_offset 16
	popq	%rbp
	.cfi_def_cfa_offset 8
	vzeroupper
	retq
.Lfunc_end0:
	.size	_fill2, .Lfunc_end0-_fill2
	.cfi_endproc

	.section	.rodata.cst16,"aM",@progbits,16
	.p2align	4, 0x0
.LCPI1_0:
	.quad	1
	.quad	3
.LCPI1_1:
	.byte	0
	.byte	0
	.byte	0
	.byte	0
	.byte	0
	.byte	0
	.byte	0
	.byte	0
	.byte	2
	.byte	0
	.byte	0
	.byte	0
	.byte	0
	.byte	0
	.byte	0
	.byte	0
.LCPI1_2:
	.quad	3528531795
	.quad	3528531795
.LCPI1_3:
	.quad	-9223372036854775808
	.quad	-9223372036854775808
.LCPI1_4:
	.quad	3449720151
	.quad	3449720151
.LCPI1_5:
	.quad	13
	.quad	15
.LCPI1_6:
	.quad	12
	.quad	14
.LCPI1_7:
	.quad	9
	.quad	11
.LCPI1_8:
	.quad	8
	.quad	10
.LCPI1_9:
	.quad	5
	.quad	7
.LCPI1_10:
	.quad	4
	.quad	6
	.section	.rodata.cst8,"aM",@progbits,8
	.p2align	2, 0x0
.LCPI1_11:
	.long	3449720151
	.long	3449720151
.LCPI1_12:
	.long	3528531795
	.long	3528531795
	.text
	.p2align	4
	.type	_fill3,@function
_fill3:
	.cfi_startproc
	pushq	%rbp
	.cfi_def_cfa_offset 16
	pushq	%r15
	.cfi_def_cfa_offset 24
	pushq	%r14
	.cfi_def_cfa_offset 32
	pushq	%r13
	.cfi_def_cfa_offset 40
	pushq	%r12
	.cfi_def_cfa_offset 48
	pushq	%rbx
	.cfi_def_cfa_offset 56
	subq	$760, %rsp
	.cfi_def_cfa_offset 816
	.cfi_offset %rbx, -56
	.cfi_offset %r12, -48
	.cfi_offset %r13, -40
	.cfi_offset %r14, -32
	.cfi_offset %r15, -24
	.cfi_offset %rbp, -16
	movq	%r9, %rbx
	movq	%r8, %r15
	movq	%rdi, %r12
	movabsq	$13272178845, %r14
	movabsq	$10617743076, %r13
	movabsq	$7963307307, %r8
	movabsq	$5308871538, %rax
	movl	$2654435769, %edi
	movq	%r15, 504(%rsp)
	andq	$-256, %r15
	movq	%rsi, %xmm0
	pshufd	$68, %xmm0, %xmm0
	movdqa	%xmm0, 640(%rsp)
	movq	%rdx, %xmm0
	pshufd	$68, %xmm0, %xmm0
	movdqa	%xmm0, 624(%rsp)
	movq	%r12, %rbp
	shrq	$32, %rbp
	movq	%r12, %xmm0
	pshufd	$68, %xmm0, %xmm0
	movdqa	%xmm0, 608(%rsp)
	psrlq	$32, %xmm0
	movdqa	%xmm0, 592(%rsp)
	leaq	(%r12,%rdi), %r11
	leaq	979397016(%rax,%rbp), %r10
	leaq	489698508(%rdi,%rbp), %r9
	leaq	(%r12,%r8), %rdx
	addq	%r12, %rax
	leaq	1958794032(%r13,%rbp), %rdi
	leaq	1469095524(%r8,%rbp), %rsi
	movq	%rsi, 520(%rsp)
	addq	%r12, %r14
	movq	%r14, 536(%rsp)
	addq	%r12, %r13
	movq	%r13, 528(%rsp)
	movabsq	$28297208493, %rsi
	movq	%rsi, 496(%rsp)
	movabsq	$18581050383, %r14
	movabsq	$15720671385, %rsi
	xorl	%r13d, %r13d
	movq	%r14, 488(%rsp)
	leaq	283755279(%r14,%rbp), %r8
	movq	%r8, 512(%rsp)
	leaq	(%rbp,%rsi), %r8
	movq	%r8, 584(%rsp)
	cmpq	%r15, %r13
	jge	.LBB1_2
	.p2align	4
.LBB1_6:
	movq	%r13, %r14
	sarq	$4, %r14
	addq	%rcx, %r14
	movq	%r14, %xmm0
	pshufd	$68, %xmm0, %xmm1
	movdqa	%xmm1, %xmm11
	paddq	.LCPI1_5(%rip), %xmm11
	movdqa	%xmm1, %xmm2
	paddq	.LCPI1_6(%rip), %xmm2
	movdqa	%xmm1, %xmm4
	paddq	.LCPI1_7(%rip), %xmm4
	movdqa	%xmm1, %xmm6
	paddq	.LCPI1_8(%rip), %xmm6
	movdqa	%xmm1, %xmm8
	paddq	.LCPI1_9(%rip), %xmm8
	movdqa	%xmm1, %xmm12
	paddq	.LCPI1_10(%rip), %xmm12
	movdqa	%xmm1, %xmm3
	paddq	.LCPI1_0(%rip), %xmm3
	paddq	.LCPI1_1(%rip), %xmm1
	movdqa	640(%rsp), %xmm10
	movdqa	%xmm10, %xmm7
	paddq	%xmm1, %xmm7
	movdqa	%xmm10, %xmm9
	paddq	%xmm3, %xmm9
	movdqa	%xmm9, 112(%rsp)
	movdqa	%xmm10, %xmm13
	paddq	%xmm12, %xmm13
	movdqa	%xmm13, 96(%rsp)
	movdqa	%xmm10, %xmm14
	paddq	%xmm8, %xmm14
	movdqa	%xmm14, 80(%rsp)
	movdqa	%xmm10, %xmm15
	paddq	%xmm6, %xmm15
	movdqa	%xmm15, 128(%rsp)
	movdqa	%xmm10, %xmm0
	paddq	%xmm4, %xmm0
	movdqa	%xmm0, 16(%rsp)
	movdqa	%xmm10, %xmm0
	paddq	%xmm2, %xmm0
	movdqa	%xmm0, 64(%rsp)
	movdqa	.LCPI1_3(%rip), %xmm0
	pxor	%xmm0, %xmm1
	movdqa	%xmm7, %xmm5
	pxor	%xmm0, %xmm5
	pcmpgtq	%xmm5, %xmm1
	pxor	%xmm0, %xmm3
	pxor	%xmm0, %xmm9
	pcmpgtq	%xmm9, %xmm3
	pxor	%xmm0, %xmm12
	pxor	%xmm0, %xmm13
	pcmpgtq	%xmm13, %xmm12
	pxor	%xmm0, %xmm8
	pxor	%xmm0, %xmm14
	pcmpgtq	%xmm14, %xmm8
	pxor	%xmm0, %xmm6
	pxor	%xmm0, %xmm15
	pcmpgtq	%xmm15, %xmm6
	pxor	%xmm0, %xmm4
	movdqa	16(%rsp), %xmm5
	pxor	%xmm0, %xmm5
	pcmpgtq	%xmm5, %xmm4
	pxor	%xmm0, %xmm2
	movdqa	64(%rsp), %xmm5
	pxor	%xmm0, %xmm5
	pcmpgtq	%xmm5, %xmm2
	paddq	%xmm11, %xmm10
	movdqa	%xmm10, 48(%rsp)
	pxor	%xmm0, %xmm11
	pxor	%xmm0, %xmm10
	pcmpgtq	%xmm10, %xmm11
	movdqa	624(%rsp), %xmm0
	movdqa	%xmm0, %xmm5
	psubq	%xmm11, %xmm5
	movdqa	%xmm5, (%rsp)
	movdqa	%xmm0, %xmm5
	psubq	%xmm2, %xmm5
	movdqa	%xmm0, %xmm13
	psubq	%xmm4, %xmm13
	movdqa	%xmm0, %xmm11
	psubq	%xmm6, %xmm11
	movdqa	%xmm0, %xmm10
	psubq	%xmm8, %xmm10
	movdqa	%xmm0, %xmm9
	psubq	%xmm12, %xmm9
	movdqa	%xmm0, %xmm12
	psubq	%xmm3, %xmm12
	movdqa	%xmm0, %xmm8
	psubq	%xmm1, %xmm8
	movdqa	%xmm8, %xmm1
	pmovzxdq	.LCPI1_11(%rip), %xmm2
	pmuludq	%xmm2, %xmm8
	movq	%r11, %xmm0
	pshufd	$68, %xmm0, %xmm6
	movdqa	%xmm6, %xmm0
	pxor	%xmm8, %xmm0
	movdqa	%xmm0, %xmm4
	pxor	%xmm7, %xmm8
	pmovzxdq	.LCPI1_12(%rip), %xmm15
	pmuludq	%xmm15, %xmm7
	movdqa	%xmm7, 32(%rsp)
	movdqa	%xmm1, %xmm0
	pxor	%xmm7, %xmm0
	psrlq	$32, %xmm0
	movdqa	592(%rsp), %xmm3
	pxor	%xmm3, %xmm0
	movdqa	%xmm2, %xmm7
	pmuludq	%xmm2, %xmm0
	movdqa	%xmm0, 160(%rsp)
	psrlq	$32, %xmm0
	pxor	%xmm0, %xmm4
	movdqa	%xmm4, 176(%rsp)
	movdqa	%xmm12, %xmm0
	pmuludq	%xmm2, %xmm12
	movdqa	%xmm6, %xmm1
	pxor	%xmm12, %xmm1
	movdqa	%xmm1, %xmm2
	movdqa	112(%rsp), %xmm1
	pxor	%xmm1, %xmm12
	pmuludq	%xmm15, %xmm1
	movdqa	%xmm1, 208(%rsp)
	pxor	%xmm1, %xmm0
	psrlq	$32, %xmm0
	pxor	%xmm3, %xmm0
	pmuludq	%xmm7, %xmm0
	movdqa	%xmm0, 144(%rsp)
	psrlq	$32, %xmm0
	pxor	%xmm0, %xmm2
	movdqa	%xmm2, 112(%rsp)
	movdqa	%xmm9, %xmm0
	pmuludq	%xmm7, %xmm9
	movdqa	%xmm6, %xmm1
	pxor	%xmm9, %xmm1
	movdqa	%xmm1, %xmm2
	movdqa	96(%rsp), %xmm1
	pxor	%xmm1, %xmm9
	pmuludq	%xmm15, %xmm1
	movdqa	%xmm1, 192(%rsp)
	pxor	%xmm1, %xmm0
	psrlq	$32, %xmm0
	pxor	%xmm3, %xmm0
	pmuludq	%xmm7, %xmm0
	movdqa	%xmm0, 224(%rsp)
	psrlq	$32, %xmm0
	pxor	%xmm0, %xmm2
	movdqa	%xmm2, 96(%rsp)
	movdqa	%xmm10, %xmm2
	pmuludq	%xmm7, %xmm10
	movdqa	%xmm7, %xmm1
	movdqa	%xmm6, %xmm0
	pxor	%xmm10, %xmm0
	movdqa	%xmm0, %xmm4
	movdqa	80(%rsp), %xmm0
	pxor	%xmm0, %xmm10
	pmuludq	%xmm15, %xmm0
	movdqa	%xmm0, 400(%rsp)
	pxor	%xmm0, %xmm2
	psrlq	$32, %xmm2
	pxor	%xmm3, %xmm2
	pmuludq	%xmm7, %xmm2
	movdqa	%xmm2, 304(%rsp)
	movdqa	%xmm2, %xmm0
	psrlq	$32, %xmm0
	pxor	%xmm0, %xmm4
	movdqa	%xmm4, 80(%rsp)
	movdqa	%xmm11, %xmm2
	pmuludq	%xmm7, %xmm11
	movdqa	%xmm6, %xmm14
	pxor	%xmm11, %xmm14
	movdqa	128(%rsp), %xmm0
	pxor	%xmm0, %xmm11
	pmuludq	%xmm15, %xmm0
	movdqa	%xmm0, 560(%rsp)
	pxor	%xmm0, %xmm2
	psrlq	$32, %xmm2
	pxor	%xmm3, %xmm2
	pmuludq	%xmm7, %xmm2
	movdqa	%xmm2, 128(%rsp)
	movdqa	%xmm2, %xmm0
	psrlq	$32, %xmm0
	pxor	%xmm0, %xmm14
	movdqa	%xmm13, %xmm2
	pmuludq	%xmm7, %xmm13
	movdqa	%xmm6, %xmm7
	pxor	%xmm13, %xmm7
	movdqa	16(%rsp), %xmm0
	pxor	%xmm0, %xmm13
	pmuludq	%xmm15, %xmm0
	movdqa	%xmm0, 16(%rsp)
	pxor	%xmm0, %xmm2
	psrlq	$32, %xmm2
	pxor	%xmm3, %xmm2
	pmuludq	%xmm1, %xmm2
	movdqa	%xmm2, 272(%rsp)
	movdqa	%xmm2, %xmm0
	psrlq	$32, %xmm0
	pxor	%xmm0, %xmm7
	movdqa	%xmm5, %xmm0
	movdqa	%xmm5, %xmm2
	pmuludq	%xmm1, %xmm0
	movdqa	%xmm1, %xmm4
	movdqa	%xmm6, %xmm5
	pxor	%xmm0, %xmm5
	movdqa	64(%rsp), %xmm1
	pxor	%xmm1, %xmm0
	movdqa	%xmm0, 288(%rsp)
	pmuludq	%xmm15, %xmm1
	movdqa	%xmm1, 384(%rsp)
	pxor	%xmm1, %xmm2
	psrlq	$32, %xmm2
	pxor	%xmm3, %xmm2
	pmuludq	%xmm4, %xmm2
	movdqa	%xmm2, 432(%rsp)
	movdqa	%xmm2, %xmm0
	psrlq	$32, %xmm0
	pxor	%xmm0, %xmm5
	movdqa	(%rsp), %xmm0
	movdqa	%xmm0, %xmm2
	pmuludq	%xmm4, %xmm0
	pxor	%xmm0, %xmm6
	movdqa	48(%rsp), %xmm1
	pxor	%xmm1, %xmm0
	movdqa	%xmm0, (%rsp)
	movdqa	%xmm1, %xmm0
	pmuludq	%xmm15, %xmm0
	movdqa	%xmm0, 544(%rsp)
	pxor	%xmm0, %xmm2
	psrlq	$32, %xmm2
	pxor	%xmm3, %xmm2
	pmuludq	%xmm4, %xmm2
	movdqa	%xmm2, 416(%rsp)
	movdqa	%xmm2, %xmm0
	psrlq	$32, %xmm0
	pxor	%xmm0, %xmm6
	movdqa	176(%rsp), %xmm0
	pmuludq	%xmm15, %xmm0
	movdqa	%xmm15, %xmm3
	movdqa	%xmm0, 176(%rsp)
	psrlq	$32, %xmm0
	psrlq	$32, %xmm8
	movdqa	608(%rsp), %xmm1
	pxor	%xmm1, %xmm8
	pmuludq	%xmm15, %xmm8
	movq	%r10, %xmm15
	pshufd	$68, %xmm15, %xmm2
	movdqa	%xmm2, %xmm4
	pxor	%xmm8, %xmm4
	pxor	%xmm0, %xmm4
	movdqa	%xmm4, 64(%rsp)
	movdqa	112(%rsp), %xmm0
	pmuludq	%xmm3, %xmm0
	movdqa	%xmm0, 112(%rsp)
	psrlq	$32, %xmm0
	psrlq	$32, %xmm12
	pxor	%xmm1, %xmm12
	movdqa	%xmm3, %xmm15
	pmuludq	%xmm3, %xmm12
	movdqa	%xmm2, %xmm3
	pxor	%xmm12, %xmm3
	pxor	%xmm0, %xmm3
	movdqa	%xmm3, 240(%rsp)
	movdqa	96(%rsp), %xmm0
	pmuludq	%xmm15, %xmm0
	movdqa	%xmm0, 96(%rsp)
	psrlq	$32, %xmm0
	psrlq	$32, %xmm9
	pxor	%xmm1, %xmm9
	pmuludq	%xmm15, %xmm9
	movdqa	%xmm2, %xmm3
	pxor	%xmm9, %xmm3
	pxor	%xmm0, %xmm3
	movdqa	%xmm3, 352(%rsp)
	movdqa	80(%rsp), %xmm0
	pmuludq	%xmm15, %xmm0
	movdqa	%xmm0, 80(%rsp)
	psrlq	$32, %xmm0
	psrlq	$32, %xmm10
	pxor	%xmm1, %xmm10
	pmuludq	%xmm15, %xmm10
	movdqa	%xmm2, %xmm3
	pxor	%xmm10, %xmm3
	pxor	%xmm0, %xmm3
	movdqa	%xmm3, 336(%rsp)
	pmuludq	%xmm15, %xmm14
	movdqa	%xmm14, 368(%rsp)
	psrlq	$32, %xmm14
	psrlq	$32, %xmm11
	pxor	%xmm1, %xmm11
	pmuludq	%xmm15, %xmm11
	movdqa	%xmm2, %xmm3
	pxor	%xmm11, %xmm3
	pxor	%xmm14, %xmm3
	movdqa	%xmm3, 320(%rsp)
	pmuludq	%xmm15, %xmm7
	movdqa	%xmm7, 464(%rsp)
	psrlq	$32, %xmm7
	psrlq	$32, %xmm13
	pxor	%xmm1, %xmm13
	pmuludq	%xmm15, %xmm13
	movdqa	%xmm2, %xmm3
	pxor	%xmm13, %xmm3
	pxor	%xmm7, %xmm3
	movdqa	%xmm3, 256(%rsp)
	pmuludq	%xmm15, %xmm5
	movdqa	%xmm5, 448(%rsp)
	movdqa	%xmm5, %xmm0
	psrlq	$32, %xmm0
	movdqa	288(%rsp), %xmm5
	psrlq	$32, %xmm5
	pxor	%xmm1, %xmm5
	pmuludq	%xmm15, %xmm5
	movdqa	%xmm2, %xmm3
	pxor	%xmm5, %xmm3
	movdqa	%xmm5, %xmm14
	pxor	%xmm0, %xmm3
	movdqa	%xmm3, 48(%rsp)
	pmuludq	%xmm15, %xmm6
	movdqa	%xmm6, 288(%rsp)
	psrlq	$32, %xmm6
	movdqa	(%rsp), %xmm3
	psrlq	$32, %xmm3
	pxor	%xmm1, %xmm3
	pmuludq	%xmm15, %xmm3
	pxor	%xmm3, %xmm2
	movdqa	%xmm3, %xmm1
	pxor	%xmm6, %xmm2
	psrlq	$32, %xmm8
	movq	%r9, %xmm0
	pshufd	$68, %xmm0, %xmm0
	movdqa	32(%rsp), %xmm15
	pxor	%xmm0, %xmm15
	pxor	%xmm8, %xmm15
	psrlq	$32, %xmm12
	movdqa	208(%rsp), %xmm3
	pxor	%xmm0, %xmm3
	pxor	%xmm12, %xmm3
	movdqa	%xmm3, %xmm12
	psrlq	$32, %xmm9
	movdqa	192(%rsp), %xmm3
	pxor	%xmm0, %xmm3
	pxor	%xmm9, %xmm3
	psrlq	$32, %xmm10
	movdqa	400(%rsp), %xmm4
	pxor	%xmm0, %xmm4
	pxor	%xmm10, %xmm4
	psrlq	$32, %xmm11
	movdqa	560(%rsp), %xmm5
	pxor	%xmm0, %xmm5
	pxor	%xmm11, %xmm5
	psrlq	$32, %xmm13
	movdqa	16(%rsp), %xmm6
	pxor	%xmm0, %xmm6
	pxor	%xmm13, %xmm6
	psrlq	$32, %xmm14
	movdqa	384(%rsp), %xmm7
	pxor	%xmm0, %xmm7
	pxor	%xmm14, %xmm7
	movdqa	544(%rsp), %xmm8
	pxor	%xmm0, %xmm8
	psrlq	$32, %xmm1
	pxor	%xmm1, %xmm8
	movdqa	%xmm8, %xmm9
	movdqa	64(%rsp), %xmm0
	pmovzxdq	.LCPI1_11(%rip), %xmm14
	pmuludq	%xmm14, %xmm0
	movdqa	%xmm0, 64(%rsp)
	psrlq	$32, %xmm0
	pmuludq	%xmm14, %xmm15
	movq	%rdx, %xmm1
	pshufd	$68, %xmm1, %xmm10
	movdqa	%xmm10, %xmm11
	pxor	%xmm15, %xmm11
	pxor	%xmm0, %xmm11
	movdqa	240(%rsp), %xmm0
	pmuludq	%xmm14, %xmm0
	movdqa	%xmm0, 240(%rsp)
	psrlq	$32, %xmm0
	pmuludq	%xmm14, %xmm12
	movdqa	%xmm10, %xmm8
	pxor	%xmm12, %xmm8
	pxor	%xmm0, %xmm8
	movdqa	352(%rsp), %xmm0
	pmuludq	%xmm14, %xmm0
	movdqa	%xmm0, 352(%rsp)
	psrlq	$32, %xmm0
	pmuludq	%xmm14, %xmm3
	movdqa	%xmm10, %xmm1
	pxor	%xmm3, %xmm1
	pxor	%xmm0, %xmm1
	movdqa	%xmm1, (%rsp)
	movdqa	336(%rsp), %xmm0
	pmuludq	%xmm14, %xmm0
	movdqa	%xmm0, 336(%rsp)
	psrlq	$32, %xmm0
	pmuludq	%xmm14, %xmm4
	movdqa	%xmm10, %xmm1
	pxor	%xmm4, %xmm1
	pxor	%xmm0, %xmm1
	movdqa	%xmm1, 208(%rsp)
	movdqa	320(%rsp), %xmm0
	pmuludq	%xmm14, %xmm0
	movdqa	%xmm0, 320(%rsp)
	psrlq	$32, %xmm0
	pmuludq	%xmm14, %xmm5
	movdqa	%xmm10, %xmm13
	pxor	%xmm5, %xmm13
	pxor	%xmm0, %xmm13
	movdqa	256(%rsp), %xmm0
	pmuludq	%xmm14, %xmm0
	movdqa	%xmm0, 256(%rsp)
	psrlq	$32, %xmm0
	pmuludq	%xmm14, %xmm6
	movdqa	%xmm10, %xmm1
	pxor	%xmm6, %xmm1
	pxor	%xmm0, %xmm1
	movdqa	%xmm1, 16(%rsp)
	movdqa	48(%rsp), %xmm0
	pmuludq	%xmm14, %xmm0
	movdqa	%xmm0, 48(%rsp)
	psrlq	$32, %xmm0
	pmuludq	%xmm14, %xmm7
	movdqa	%xmm10, %xmm1
	pxor	%xmm7, %xmm1
	pxor	%xmm0, %xmm1
	movdqa	%xmm1, 32(%rsp)
	pmuludq	%xmm14, %xmm2
	movdqa	%xmm2, 192(%rsp)
	movdqa	%xmm2, %xmm0
	psrlq	$32, %xmm0
	movdqa	%xmm9, %xmm2
	pmuludq	%xmm14, %xmm2
	pxor	%xmm2, %xmm10
	pxor	%xmm0, %xmm10
	psrlq	$32, %xmm15
	movq	%rax, %xmm0
	pshufd	$68, %xmm0, %xmm0
	movdqa	160(%rsp), %xmm9
	pxor	%xmm0, %xmm9
	pxor	%xmm15, %xmm9
	psrlq	$32, %xmm12
	movdqa	144(%rsp), %xmm15
	pxor	%xmm0, %xmm15
	pxor	%xmm12, %xmm15
	psrlq	$32, %xmm3
	movdqa	224(%rsp), %xmm12
	pxor	%xmm0, %xmm12
	pxor	%xmm3, %xmm12
	psrlq	$32, %xmm4
	movdqa	304(%rsp), %xmm14
	pxor	%xmm0, %xmm14
	pxor	%xmm4, %xmm14
	psrlq	$32, %xmm5
	movdqa	128(%rsp), %xmm1
	pxor	%xmm0, %xmm1
	pxor	%xmm5, %xmm1
	movdqa	%xmm1, 128(%rsp)
	psrlq	$32, %xmm6
	movdqa	272(%rsp), %xmm1
	pxor	%xmm0, %xmm1
	pxor	%xmm6, %xmm1
	movdqa	%xmm1, %xmm4
	psrlq	$32, %xmm7
	movdqa	432(%rsp), %xmm1
	pxor	%xmm0, %xmm1
	pxor	%xmm7, %xmm1
	movdqa	%xmm1, %xmm5
	movdqa	416(%rsp), %xmm1
	pxor	%xmm0, %xmm1
	psrlq	$32, %xmm2
	pxor	%xmm2, %xmm1
	movdqa	%xmm1, %xmm7
	movdqa	%xmm11, %xmm0
	pmovzxdq	.LCPI1_12(%rip), %xmm2
	pmuludq	%xmm2, %xmm0
	movdqa	%xmm0, 416(%rsp)
	psrlq	$32, %xmm0
	pmuludq	%xmm2, %xmm9
	movq	%rdi, %xmm1
	pshufd	$68, %xmm1, %xmm11
	movdqa	%xmm11, %xmm1
	pxor	%xmm9, %xmm1
	pxor	%xmm0, %xmm1
	movdqa	%xmm8, %xmm0
	pmuludq	%xmm2, %xmm0
	movdqa	%xmm0, 400(%rsp)
	psrlq	$32, %xmm0
	pmuludq	%xmm2, %xmm15
	movdqa	%xmm11, %xmm3
	pxor	%xmm15, %xmm3
	pxor	%xmm0, %xmm3
	movdqa	%xmm3, 160(%rsp)
	movdqa	(%rsp), %xmm0
	pmuludq	%xmm2, %xmm0
	movdqa	%xmm0, (%rsp)
	psrlq	$32, %xmm0
	pmuludq	%xmm2, %xmm12
	movdqa	%xmm11, %xmm3
	pxor	%xmm12, %xmm3
	pxor	%xmm0, %xmm3
	movdqa	%xmm3, 144(%rsp)
	movdqa	208(%rsp), %xmm0
	pmuludq	%xmm2, %xmm0
	movdqa	%xmm0, 208(%rsp)
	psrlq	$32, %xmm0
	pmuludq	%xmm2, %xmm14
	movdqa	%xmm11, %xmm3
	pxor	%xmm14, %xmm3
	pxor	%xmm0, %xmm3
	movdqa	%xmm3, 224(%rsp)
	movdqa	%xmm13, %xmm0
	pmuludq	%xmm2, %xmm0
	movdqa	%xmm0, 384(%rsp)
	psrlq	$32, %xmm0
	movdqa	128(%rsp), %xmm13
	pmuludq	%xmm2, %xmm13
	movdqa	%xmm11, %xmm6
	pxor	%xmm13, %xmm6
	pxor	%xmm0, %xmm6
	movdqa	%xmm6, 304(%rsp)
	movdqa	16(%rsp), %xmm0
	pmuludq	%xmm2, %xmm0
	movdqa	%xmm0, 16(%rsp)
	psrlq	$32, %xmm0
	movdqa	%xmm4, %xmm3
	pmuludq	%xmm2, %xmm3
	movdqa	%xmm11, %xmm6
	pxor	%xmm3, %xmm6
	pxor	%xmm0, %xmm6
	movdqa	%xmm6, 272(%rsp)
	movdqa	32(%rsp), %xmm0
	pmuludq	%xmm2, %xmm0
	movdqa	%xmm0, 32(%rsp)
	psrlq	$32, %xmm0
	movdqa	%xmm5, %xmm8
	pmuludq	%xmm2, %xmm8
	movdqa	%xmm11, %xmm4
	pxor	%xmm8, %xmm4
	pxor	%xmm0, %xmm4
	movdqa	%xmm4, 128(%rsp)
	pmuludq	%xmm2, %xmm10
	movdqa	%xmm10, 432(%rsp)
	psrlq	$32, %xmm10
	movdqa	%xmm7, %xmm5
	pmuludq	%xmm2, %xmm5
	pxor	%xmm5, %xmm11
	pxor	%xmm10, %xmm11
	psrlq	$32, %xmm9
	movq	520(%rsp), %xmm0
	pshufd	$68, %xmm0, %xmm0
	movdqa	176(%rsp), %xmm2
	pxor	%xmm0, %xmm2
	pxor	%xmm9, %xmm2
	psrlq	$32, %xmm15
	movdqa	112(%rsp), %xmm4
	pxor	%xmm0, %xmm4
	pxor	%xmm15, %xmm4
	psrlq	$32, %xmm12
	movdqa	96(%rsp), %xmm7
	pxor	%xmm0, %xmm7
	pxor	%xmm12, %xmm7
	movdqa	%xmm7, %xmm12
	psrlq	$32, %xmm14
	movdqa	80(%rsp), %xmm6
	pxor	%xmm0, %xmm6
	pxor	%xmm14, %xmm6
	psrlq	$32, %xmm13
	movdqa	368(%rsp), %xmm9
	pxor	%xmm0, %xmm9
	pxor	%xmm13, %xmm9
	movdqa	%xmm9, 368(%rsp)
	psrlq	$32, %xmm3
	movdqa	464(%rsp), %xmm15
	pxor	%xmm0, %xmm15
	pxor	%xmm3, %xmm15
	psrlq	$32, %xmm8
	movdqa	448(%rsp), %xmm3
	pxor	%xmm0, %xmm3
	pxor	%xmm8, %xmm3
	movdqa	%xmm3, %xmm13
	movdqa	288(%rsp), %xmm3
	pxor	%xmm0, %xmm3
	psrlq	$32, %xmm5
	pxor	%xmm5, %xmm3
	movdqa	%xmm3, %xmm10
	movdqa	%xmm1, %xmm0
	pmovzxdq	.LCPI1_11(%rip), %xmm3
	pmuludq	%xmm3, %xmm0
	movdqa	%xmm0, 80(%rsp)
	psrlq	$32, %xmm0
	pmuludq	%xmm3, %xmm2
	movq	536(%rsp), %xmm1
	pshufd	$68, %xmm1, %xmm5
	movdqa	%xmm5, %xmm1
	pxor	%xmm2, %xmm1
	pxor	%xmm0, %xmm1
	movdqa	%xmm1, 176(%rsp)
	movdqa	160(%rsp), %xmm0
	pmuludq	%xmm3, %xmm0
	movdqa	%xmm0, 160(%rsp)
	psrlq	$32, %xmm0
	pmuludq	%xmm3, %xmm4
	movdqa	%xmm5, %xmm9
	pxor	%xmm4, %xmm9
	pxor	%xmm0, %xmm9
	movdqa	144(%rsp), %xmm0
	pmuludq	%xmm3, %xmm0
	movdqa	%xmm0, 144(%rsp)
	psrlq	$32, %xmm0
	pmuludq	%xmm3, %xmm12
	movdqa	%xmm5, %xmm14
	pxor	%xmm12, %xmm14
	pxor	%xmm0, %xmm14
	movdqa	224(%rsp), %xmm0
	pmuludq	%xmm3, %xmm0
	movdqa	%xmm0, 224(%rsp)
	psrlq	$32, %xmm0
	pmuludq	%xmm3, %xmm6
	movdqa	%xmm5, %xmm1
	pxor	%xmm6, %xmm1
	pxor	%xmm0, %xmm1
	movdqa	%xmm1, 464(%rsp)
	movdqa	304(%rsp), %xmm0
	pmuludq	%xmm3, %xmm0
	movdqa	%xmm0, 304(%rsp)
	psrlq	$32, %xmm0
	movdqa	368(%rsp), %xmm1
	pmuludq	%xmm3, %xmm1
	movdqa	%xmm5, %xmm7
	pxor	%xmm1, %xmm7
	pxor	%xmm0, %xmm7
	movdqa	%xmm7, 448(%rsp)
	movdqa	272(%rsp), %xmm0
	pmuludq	%xmm3, %xmm0
	movdqa	%xmm0, 272(%rsp)
	psrlq	$32, %xmm0
	pmuludq	%xmm3, %xmm15
	movdqa	%xmm5, %xmm7
	pxor	%xmm15, %xmm7
	pxor	%xmm0, %xmm7
	movdqa	%xmm7, 288(%rsp)
	movdqa	128(%rsp), %xmm0
	pmuludq	%xmm3, %xmm0
	movdqa	%xmm0, 128(%rsp)
	psrlq	$32, %xmm0
	pmuludq	%xmm3, %xmm13
	movdqa	%xmm5, %xmm8
	pxor	%xmm13, %xmm8
	pxor	%xmm0, %xmm8
	pmuludq	%xmm3, %xmm11
	movdqa	%xmm11, 656(%rsp)
	psrlq	$32, %xmm11
	movdqa	%xmm10, %xmm7
	pmuludq	%xmm3, %xmm7
	pxor	%xmm7, %xmm5
	pxor	%xmm11, %xmm5
	psrlq	$32, %xmm2
	movq	528(%rsp), %xmm0
	pshufd	$68, %xmm0, %xmm0
	movdqa	64(%rsp), %xmm3
	pxor	%xmm0, %xmm3
	pxor	%xmm2, %xmm3
	psrlq	$32, %xmm4
	movdqa	240(%rsp), %xmm10
	pxor	%xmm0, %xmm10
	pxor	%xmm4, %xmm10
	psrlq	$32, %xmm12
	movdqa	352(%rsp), %xmm11
	pxor	%xmm0, %xmm11
	pxor	%xmm12, %xmm11
	psrlq	$32, %xmm6
	movdqa	336(%rsp), %xmm12
	pxor	%xmm0, %xmm12
	pxor	%xmm6, %xmm12
	psrlq	$32, %xmm1
	movdqa	320(%rsp), %xmm6
	pxor	%xmm0, %xmm6
	pxor	%xmm1, %xmm6
	psrlq	$32, %xmm15
	movdqa	256(%rsp), %xmm1
	pxor	%xmm0, %xmm1
	pxor	%xmm15, %xmm1
	movdqa	%xmm1, %xmm15
	psrlq	$32, %xmm13
	movdqa	48(%rsp), %xmm1
	pxor	%xmm0, %xmm1
	pxor	%xmm13, %xmm1
	movdqa	%xmm1, 48(%rsp)
	movdqa	192(%rsp), %xmm1
	pxor	%xmm0, %xmm1
	psrlq	$32, %xmm7
	pxor	%xmm7, %xmm1
	movdqa	%xmm1, 192(%rsp)
	movdqa	176(%rsp), %xmm0
	pmovzxdq	.LCPI1_12(%rip), %xmm2
	pmuludq	%xmm2, %xmm0
	movdqa	%xmm0, 176(%rsp)
	psrlq	$32, %xmm0
	pmuludq	%xmm2, %xmm3
	movq	512(%rsp), %xmm1
	pshufd	$68, %xmm1, %xmm13
	movdqa	%xmm13, %xmm1
	pxor	%xmm3, %xmm1
	pxor	%xmm0, %xmm1
	movdqa	%xmm1, 368(%rsp)
	movdqa	%xmm9, %xmm0
	pmuludq	%xmm2, %xmm0
	movdqa	%xmm0, 352(%rsp)
	psrlq	$32, %xmm0
	pmuludq	%xmm2, %xmm10
	movdqa	%xmm13, %xmm9
	pxor	%xmm10, %xmm9
	pxor	%xmm0, %xmm9
	movdqa	%xmm14, %xmm0
	pmuludq	%xmm2, %xmm0
	movdqa	%xmm0, 560(%rsp)
	psrlq	$32, %xmm0
	pmuludq	%xmm2, %xmm11
	movdqa	%xmm13, %xmm14
	pxor	%xmm11, %xmm14
	pxor	%xmm0, %xmm14
	movdqa	464(%rsp), %xmm0
	pmuludq	%xmm2, %xmm0
	movdqa	%xmm0, 464(%rsp)
	psrlq	$32, %xmm0
	pmuludq	%xmm2, %xmm12
	movdqa	%xmm13, %xmm1
	pxor	%xmm12, %xmm1
	pxor	%xmm0, %xmm1
	movdqa	%xmm1, 336(%rsp)
	movdqa	448(%rsp), %xmm0
	pmuludq	%xmm2, %xmm0
	movdqa	%xmm0, 448(%rsp)
	psrlq	$32, %xmm0
	pmuludq	%xmm2, %xmm6
	movdqa	%xmm13, %xmm1
	pxor	%xmm6, %xmm1
	pxor	%xmm0, %xmm1
	movdqa	%xmm1, 320(%rsp)
	movdqa	288(%rsp), %xmm0
	pmuludq	%xmm2, %xmm0
	movdqa	%xmm0, 288(%rsp)
	psrlq	$32, %xmm0
	pmuludq	%xmm2, %xmm15
	movdqa	%xmm13, %xmm7
	pxor	%xmm15, %xmm7
	pxor	%xmm0, %xmm7
	pmuludq	%xmm2, %xmm8
	movdqa	%xmm8, 64(%rsp)
	movdqa	%xmm8, %xmm0
	psrlq	$32, %xmm0
	movdqa	48(%rsp), %xmm4
	pmuludq	%xmm2, %xmm4
	movdqa	%xmm13, %xmm8
	pxor	%xmm4, %xmm8
	pxor	%xmm0, %xmm8
	movdqa	%xmm5, %xmm0
	pmuludq	%xmm2, %xmm0
	movdqa	%xmm0, 48(%rsp)
	psrlq	$32, %xmm0
	movdqa	192(%rsp), %xmm1
	pmuludq	%xmm2, %xmm1
	pxor	%xmm1, %xmm13
	pxor	%xmm0, %xmm13
	psrlq	$32, %xmm3
	movabsq	$15720671385, %rsi
	leaq	(%rbp,%rsi), %r8
	movq	%r8, %xmm0
	pshufd	$68, %xmm0, %xmm0
	movdqa	416(%rsp), %xmm5
	pxor	%xmm0, %xmm5
	pxor	%xmm3, %xmm5
	psrlq	$32, %xmm10
	movdqa	400(%rsp), %xmm3
	pxor	%xmm0, %xmm3
	pxor	%xmm10, %xmm3
	psrlq	$32, %xmm11
	movdqa	(%rsp), %xmm2
	pxor	%xmm0, %xmm2
	pxor	%xmm11, %xmm2
	movdqa	%xmm2, (%rsp)
	psrlq	$32, %xmm12
	movdqa	208(%rsp), %xmm10
	pxor	%xmm0, %xmm10
	pxor	%xmm12, %xmm10
	psrlq	$32, %xmm6
	movdqa	384(%rsp), %xmm11
	pxor	%xmm0, %xmm11
	pxor	%xmm6, %xmm11
	psrlq	$32, %xmm15
	movdqa	16(%rsp), %xmm2
	pxor	%xmm0, %xmm2
	pxor	%xmm15, %xmm2
	movdqa	%xmm2, 16(%rsp)
	psrlq	$32, %xmm4
	movdqa	32(%rsp), %xmm2
	pxor	%xmm0, %xmm2
	pxor	%xmm4, %xmm2
	movdqa	%xmm2, 32(%rsp)
	movdqa	432(%rsp), %xmm2
	pxor	%xmm0, %xmm2
	psrlq	$32, %xmm1
	pxor	%xmm1, %xmm2
	movdqa	%xmm2, 432(%rsp)
	movdqa	368(%rsp), %xmm0
	pmovzxdq	.LCPI1_11(%rip), %xmm2
	pmuludq	%xmm2, %xmm0
	movdqa	%xmm0, 368(%rsp)
	psrlq	$32, %xmm0
	pmuludq	%xmm2, %xmm5
	movabsq	$18581050383, %r8
	leaq	(%r12,%r8), %r14
	movq	%r14, %xmm1
	pshufd	$68, %xmm1, %xmm12
	movdqa	%xmm12, %xmm15
	pxor	%xmm5, %xmm15
	pxor	%xmm0, %xmm15
	movdqa	%xmm2, %xmm1
	movdqa	%xmm9, %xmm0
	pmuludq	%xmm2, %xmm0
	movdqa	%xmm0, 416(%rsp)
	psrlq	$32, %xmm0
	pmuludq	%xmm2, %xmm3
	movdqa	%xmm12, %xmm2
	pxor	%xmm3, %xmm2
	pxor	%xmm0, %xmm2
	movdqa	%xmm2, 112(%rsp)
	movdqa	%xmm14, %xmm0
	pmuludq	%xmm1, %xmm0
	movdqa	%xmm0, 400(%rsp)
	psrlq	$32, %xmm0
	movdqa	(%rsp), %xmm9
	pmuludq	%xmm1, %xmm9
	movdqa	%xmm12, %xmm4
	pxor	%xmm9, %xmm4
	movdqa	%xmm9, %xmm2
	pxor	%xmm0, %xmm4
	movdqa	%xmm4, 96(%rsp)
	movdqa	336(%rsp), %xmm0
	pmuludq	%xmm1, %xmm0
	movdqa	%xmm0, 336(%rsp)
	psrlq	$32, %xmm0
	movdqa	%xmm10, %xmm4
	pmuludq	%xmm1, %xmm4
	movdqa	%xmm12, %xmm9
	pxor	%xmm4, %xmm9
	pxor	%xmm0, %xmm9
	movdqa	320(%rsp), %xmm0
	pmuludq	%xmm1, %xmm0
	movdqa	%xmm0, 320(%rsp)
	psrlq	$32, %xmm0
	pmuludq	%xmm1, %xmm11
	movdqa	%xmm12, %xmm6
	pxor	%xmm11, %xmm6
	pxor	%xmm0, %xmm6
	movdqa	%xmm6, 208(%rsp)
	movdqa	%xmm7, %xmm0
	pmuludq	%xmm1, %xmm0
	movdqa	%xmm0, 384(%rsp)
	psrlq	$32, %xmm0
	movdqa	16(%rsp), %xmm14
	pmuludq	%xmm1, %xmm14
	movdqa	%xmm12, %xmm6
	pxor	%xmm14, %xmm6
	pxor	%xmm0, %xmm6
	movdqa	%xmm6, 256(%rsp)
	movdqa	%xmm8, %xmm0
	pmuludq	%xmm1, %xmm0
	movdqa	%xmm0, 544(%rsp)
	psrlq	$32, %xmm0
	movdqa	32(%rsp), %xmm8
	pmuludq	%xmm1, %xmm8
	movdqa	%xmm12, %xmm6
	pxor	%xmm8, %xmm6
	pxor	%xmm0, %xmm6
	movdqa	%xmm6, 192(%rsp)
	movdqa	%xmm13, %xmm0
	pmuludq	%xmm1, %xmm0
	movdqa	%xmm0, 672(%rsp)
	psrlq	$32, %xmm0
	movdqa	432(%rsp), %xmm13
	pmuludq	%xmm1, %xmm13
	pxor	%xmm13, %xmm12
	pxor	%xmm0, %xmm12
	psrlq	$32, %xmm5
	leaq	205943229(%rsi,%r12), %r14
	movq	%r14, %xmm0
	pshufd	$68, %xmm0, %xmm0
	movdqa	80(%rsp), %xmm6
	pxor	%xmm0, %xmm6
	pxor	%xmm5, %xmm6
	psrlq	$32, %xmm3
	movdqa	160(%rsp), %xmm7
	pxor	%xmm0, %xmm7
	pxor	%xmm3, %xmm7
	psrlq	$32, %xmm2
	movdqa	144(%rsp), %xmm10
	pxor	%xmm0, %xmm10
	pxor	%xmm2, %xmm10
	psrlq	$32, %xmm4
	movdqa	224(%rsp), %xmm3
	pxor	%xmm0, %xmm3
	pxor	%xmm4, %xmm3
	psrlq	$32, %xmm11
	movdqa	304(%rsp), %xmm5
	pxor	%xmm0, %xmm5
	pxor	%xmm11, %xmm5
	psrlq	$32, %xmm14
	movdqa	272(%rsp), %xmm2
	pxor	%xmm0, %xmm2
	pxor	%xmm14, %xmm2
	psrlq	$32, %xmm8
	movdqa	128(%rsp), %xmm1
	pxor	%xmm0, %xmm1
	pxor	%xmm8, %xmm1
	movdqa	%xmm1, %xmm14
	movdqa	656(%rsp), %xmm8
	pxor	%xmm0, %xmm8
	psrlq	$32, %xmm13
	pxor	%xmm13, %xmm8
	movdqa	%xmm8, %xmm4
	movdqa	%xmm15, %xmm0
	pmovzxdq	.LCPI1_12(%rip), %xmm8
	pmuludq	%xmm8, %xmm0
	movdqa	%xmm0, 224(%rsp)
	psrlq	$32, %xmm0
	pmuludq	%xmm8, %xmm6
	movabsq	$23889921921, %r8
	leaq	1263152295(%r8,%rbp), %r14
	movq	%r14, %xmm1
	pshufd	$68, %xmm1, %xmm11
	movdqa	%xmm11, %xmm1
	pxor	%xmm6, %xmm1
	pxor	%xmm0, %xmm1
	movdqa	%xmm1, (%rsp)
	movdqa	%xmm8, %xmm1
	movdqa	112(%rsp), %xmm0
	pmuludq	%xmm8, %xmm0
	movdqa	%xmm0, 112(%rsp)
	psrlq	$32, %xmm0
	pmuludq	%xmm8, %xmm7
	movdqa	%xmm11, %xmm8
	pxor	%xmm7, %xmm8
	pxor	%xmm0, %xmm8
	movdqa	%xmm8, 240(%rsp)
	movdqa	96(%rsp), %xmm0
	pmuludq	%xmm1, %xmm0
	movdqa	%xmm0, 96(%rsp)
	psrlq	$32, %xmm0
	pmuludq	%xmm1, %xmm10
	movdqa	%xmm11, %xmm8
	pxor	%xmm10, %xmm8
	pxor	%xmm0, %xmm8
	movdqa	%xmm8, 144(%rsp)
	pmuludq	%xmm1, %xmm9
	movdqa	%xmm9, 304(%rsp)
	psrlq	$32, %xmm9
	pmuludq	%xmm1, %xmm3
	movdqa	%xmm11, %xmm8
	pxor	%xmm3, %xmm8
	pxor	%xmm9, %xmm8
	movdqa	%xmm8, 80(%rsp)
	movdqa	208(%rsp), %xmm0
	pmuludq	%xmm1, %xmm0
	movdqa	%xmm0, 208(%rsp)
	psrlq	$32, %xmm0
	pmuludq	%xmm1, %xmm5
	movdqa	%xmm11, %xmm8
	pxor	%xmm5, %xmm8
	pxor	%xmm0, %xmm8
	movdqa	%xmm8, 160(%rsp)
	movdqa	256(%rsp), %xmm0
	pmuludq	%xmm1, %xmm0
	movdqa	%xmm0, 256(%rsp)
	psrlq	$32, %xmm0
	pmuludq	%xmm1, %xmm2
	movdqa	%xmm11, %xmm8
	pxor	%xmm2, %xmm8
	pxor	%xmm0, %xmm8
	movdqa	%xmm8, 16(%rsp)
	movdqa	192(%rsp), %xmm0
	pmuludq	%xmm1, %xmm0
	movdqa	%xmm0, 192(%rsp)
	psrlq	$32, %xmm0
	pmuludq	%xmm1, %xmm14
	movdqa	%xmm14, 128(%rsp)
	movdqa	%xmm11, %xmm8
	pxor	%xmm14, %xmm8
	pxor	%xmm0, %xmm8
	movdqa	%xmm8, 32(%rsp)
	movdqa	%xmm12, %xmm0
	pmuludq	%xmm1, %xmm0
	movdqa	%xmm0, 272(%rsp)
	psrlq	$32, %xmm0
	pmuludq	%xmm1, %xmm4
	pxor	%xmm4, %xmm11
	pxor	%xmm0, %xmm11
	psrlq	$32, %xmm6
	movabsq	$21235486152, %rsi
	leaq	773453787(%rsi,%rbp), %r14
	movq	%r14, %xmm0
	pshufd	$68, %xmm0, %xmm0
	movdqa	176(%rsp), %xmm8
	pxor	%xmm0, %xmm8
	pxor	%xmm6, %xmm8
	psrlq	$32, %xmm7
	movdqa	352(%rsp), %xmm9
	pxor	%xmm0, %xmm9
	pxor	%xmm7, %xmm9
	psrlq	$32, %xmm10
	movdqa	560(%rsp), %xmm12
	pxor	%xmm0, %xmm12
	pxor	%xmm10, %xmm12
	psrlq	$32, %xmm3
	movdqa	464(%rsp), %xmm13
	pxor	%xmm0, %xmm13
	pxor	%xmm3, %xmm13
	psrlq	$32, %xmm5
	movdqa	448(%rsp), %xmm14
	pxor	%xmm0, %xmm14
	pxor	%xmm5, %xmm14
	psrlq	$32, %xmm2
	movdqa	288(%rsp), %xmm15
	pxor	%xmm0, %xmm15
	pxor	%xmm2, %xmm15
	movdqa	128(%rsp), %xmm2
	psrlq	$32, %xmm2
	movdqa	64(%rsp), %xmm1
	pxor	%xmm0, %xmm1
	pxor	%xmm2, %xmm1
	movdqa	%xmm1, 64(%rsp)
	movdqa	48(%rsp), %xmm1
	pxor	%xmm0, %xmm1
	psrlq	$32, %xmm4
	pxor	%xmm4, %xmm1
	movdqa	%xmm1, 48(%rsp)
	movdqa	(%rsp), %xmm0
	pmovzxdq	.LCPI1_11(%rip), %xmm7
	pmuludq	%xmm7, %xmm0
	movdqa	%xmm0, (%rsp)
	psrlq	$32, %xmm0
	pmuludq	%xmm7, %xmm8
	movdqa	%xmm8, 176(%rsp)
	leaq	(%r12,%r8), %r14
	movq	%r14, %xmm1
	pshufd	$68, %xmm1, %xmm10
	movdqa	%xmm10, %xmm6
	pxor	%xmm8, %xmm6
	pxor	%xmm0, %xmm6
	movdqa	240(%rsp), %xmm0
	pmuludq	%xmm7, %xmm0
	movdqa	%xmm0, 240(%rsp)
	psrlq	$32, %xmm0
	pmuludq	%xmm7, %xmm9
	movdqa	%xmm9, 352(%rsp)
	movdqa	%xmm10, %xmm5
	pxor	%xmm9, %xmm5
	pxor	%xmm0, %xmm5
	movdqa	144(%rsp), %xmm0
	pmuludq	%xmm7, %xmm0
	movdqa	%xmm0, 144(%rsp)
	psrlq	$32, %xmm0
	pmuludq	%xmm7, %xmm12
	movdqa	%xmm10, %xmm4
	pxor	%xmm12, %xmm4
	pxor	%xmm0, %xmm4
	movdqa	80(%rsp), %xmm0
	pmuludq	%xmm7, %xmm0
	movdqa	%xmm0, 80(%rsp)
	psrlq	$32, %xmm0
	pmuludq	%xmm7, %xmm13
	movdqa	%xmm10, %xmm3
	pxor	%xmm13, %xmm3
	pxor	%xmm0, %xmm3
	movdqa	160(%rsp), %xmm0
	pmuludq	%xmm7, %xmm0
	movdqa	%xmm0, 160(%rsp)
	psrlq	$32, %xmm0
	pmuludq	%xmm7, %xmm14
	movdqa	%xmm10, %xmm2
	pxor	%xmm14, %xmm2
	pxor	%xmm0, %xmm2
	movdqa	16(%rsp), %xmm0
	pmuludq	%xmm7, %xmm0
	movdqa	%xmm0, 16(%rsp)
	psrlq	$32, %xmm0
	pmuludq	%xmm7, %xmm15
	movdqa	%xmm10, %xmm1
	pxor	%xmm15, %xmm1
	pxor	%xmm0, %xmm1
	movdqa	32(%rsp), %xmm0
	pmuludq	%xmm7, %xmm0
	movdqa	%xmm0, 32(%rsp)
	movdqa	%xmm7, %xmm9
	movdqa	%xmm0, %xmm7
	psrlq	$32, %xmm7
	movdqa	64(%rsp), %xmm0
	pmuludq	%xmm9, %xmm0
	movdqa	%xmm0, 64(%rsp)
	movdqa	%xmm10, %xmm8
	pxor	%xmm0, %xmm8
	pxor	%xmm7, %xmm8
	pmuludq	%xmm9, %xmm11
	movdqa	%xmm11, %xmm7
	psrlq	$32, %xmm7
	movdqa	48(%rsp), %xmm0
	pmuludq	%xmm9, %xmm0
	movdqa	%xmm0, 48(%rsp)
	pxor	%xmm0, %xmm10
	pxor	%xmm7, %xmm10
	movdqa	(%rsp), %xmm7
	psllq	$32, %xmm7
	pblendw	$51, %xmm6, %xmm7
	movdqa	%xmm7, (%rsp)
	movdqa	240(%rsp), %xmm6
	psllq	$32, %xmm6
	pblendw	$51, %xmm5, %xmm6
	movdqa	%xmm6, 240(%rsp)
	movdqa	144(%rsp), %xmm5
	psllq	$32, %xmm5
	pblendw	$51, %xmm4, %xmm5
	movdqa	%xmm5, 144(%rsp)
	movdqa	80(%rsp), %xmm4
	psllq	$32, %xmm4
	pblendw	$51, %xmm3, %xmm4
	movdqa	%xmm4, 80(%rsp)
	movdqa	160(%rsp), %xmm3
	psllq	$32, %xmm3
	pblendw	$51, %xmm2, %xmm3
	movdqa	%xmm3, 160(%rsp)
	movdqa	16(%rsp), %xmm2
	psllq	$32, %xmm2
	pblendw	$51, %xmm1, %xmm2
	movdqa	%xmm2, 16(%rsp)
	movdqa	32(%rsp), %xmm1
	psllq	$32, %xmm1
	pblendw	$51, %xmm8, %xmm1
	movdqa	%xmm1, 32(%rsp)
	psllq	$32, %xmm11
	pblendw	$51, %xmm10, %xmm11
	movdqa	176(%rsp), %xmm2
	psrlq	$32, %xmm2
	leaq	(%r12,%rsi), %r14
	movq	%r14, %xmm0
	pshufd	$68, %xmm0, %xmm0
	movdqa	368(%rsp), %xmm1
	pxor	%xmm0, %xmm1
	pxor	%xmm2, %xmm1
	movdqa	352(%rsp), %xmm2
	psrlq	$32, %xmm2
	movdqa	416(%rsp), %xmm3
	pxor	%xmm0, %xmm3
	pxor	%xmm2, %xmm3
	psrlq	$32, %xmm12
	movdqa	400(%rsp), %xmm4
	pxor	%xmm0, %xmm4
	pxor	%xmm12, %xmm4
	psrlq	$32, %xmm13
	movdqa	336(%rsp), %xmm5
	pxor	%xmm0, %xmm5
	pxor	%xmm13, %xmm5
	psrlq	$32, %xmm14
	movdqa	320(%rsp), %xmm6
	pxor	%xmm0, %xmm6
	pxor	%xmm14, %xmm6
	psrlq	$32, %xmm15
	movdqa	384(%rsp), %xmm7
	pxor	%xmm0, %xmm7
	pxor	%xmm15, %xmm7
	movdqa	64(%rsp), %xmm2
	psrlq	$32, %xmm2
	movdqa	544(%rsp), %xmm8
	pxor	%xmm0, %xmm8
	pxor	%xmm2, %xmm8
	movdqa	672(%rsp), %xmm9
	pxor	%xmm0, %xmm9
	movdqa	48(%rsp), %xmm0
	psrlq	$32, %xmm0
	pxor	%xmm0, %xmm9
	movdqa	%xmm1, %xmm0
	pmovzxdq	.LCPI1_12(%rip), %xmm12
	pmuludq	%xmm12, %xmm0
	movdqa	%xmm0, %xmm1
	movdqa	%xmm0, %xmm2
	psrlq	$32, %xmm1
	movabsq	$28297208493, %r14
	leaq	(%rbp,%r14), %r14
	movq	%r14, %xmm0
	pshufd	$68, %xmm0, %xmm0
	movdqa	224(%rsp), %xmm10
	pxor	%xmm0, %xmm10
	pxor	%xmm1, %xmm10
	movdqa	%xmm10, 224(%rsp)
	movdqa	%xmm12, %xmm10
	pmuludq	%xmm12, %xmm3
	movdqa	%xmm3, %xmm1
	psrlq	$32, %xmm1
	movdqa	112(%rsp), %xmm12
	pxor	%xmm0, %xmm12
	pxor	%xmm1, %xmm12
	movdqa	%xmm12, 112(%rsp)
	pmuludq	%xmm10, %xmm4
	movdqa	%xmm4, %xmm1
	psrlq	$32, %xmm1
	movdqa	96(%rsp), %xmm12
	pxor	%xmm0, %xmm12
	pxor	%xmm1, %xmm12
	movdqa	%xmm12, 96(%rsp)
	pmuludq	%xmm10, %xmm5
	movdqa	%xmm5, %xmm1
	psrlq	$32, %xmm1
	movdqa	304(%rsp), %xmm14
	pxor	%xmm0, %xmm14
	pxor	%xmm1, %xmm14
	pmuludq	%xmm10, %xmm6
	movdqa	%xmm6, %xmm1
	psrlq	$32, %xmm1
	movdqa	208(%rsp), %xmm15
	pxor	%xmm0, %xmm15
	pxor	%xmm1, %xmm15
	pmuludq	%xmm10, %xmm7
	movdqa	%xmm10, %xmm12
	movdqa	%xmm7, %xmm1
	psrlq	$32, %xmm1
	movdqa	256(%rsp), %xmm13
	pxor	%xmm0, %xmm13
	pxor	%xmm1, %xmm13
	pmuludq	%xmm10, %xmm8
	movdqa	%xmm8, %xmm1
	psrlq	$32, %xmm1
	movdqa	192(%rsp), %xmm10
	pxor	%xmm0, %xmm10
	pxor	%xmm1, %xmm10
	movdqa	272(%rsp), %xmm1
	pxor	%xmm0, %xmm1
	pmuludq	%xmm12, %xmm9
	movdqa	%xmm9, %xmm0
	psrlq	$32, %xmm0
	pxor	%xmm0, %xmm1
	psllq	$32, %xmm2
	pblendw	$51, 224(%rsp), %xmm2
	psllq	$32, %xmm3
	pblendw	$51, 112(%rsp), %xmm3
	psllq	$32, %xmm4
	pblendw	$51, 96(%rsp), %xmm4
	psllq	$32, %xmm5
	pblendw	$51, %xmm14, %xmm5
	psllq	$32, %xmm6
	pblendw	$51, %xmm15, %xmm6
	psllq	$32, %xmm7
	pblendw	$51, %xmm13, %xmm7
	psllq	$32, %xmm8
	pblendw	$51, %xmm10, %xmm8
	psllq	$32, %xmm9
	pblendw	$51, %xmm1, %xmm9
	movdqa	(%rsp), %xmm0
	movdqa	%xmm0, %xmm10
	punpcklqdq	%xmm2, %xmm10
	punpckhqdq	%xmm2, %xmm0
	movdqa	%xmm0, (%rsp)
	movdqa	240(%rsp), %xmm2
	movdqa	%xmm2, %xmm1
	punpcklqdq	%xmm3, %xmm1
	punpckhqdq	%xmm3, %xmm2
	movdqa	%xmm2, %xmm12
	movdqa	144(%rsp), %xmm3
	movdqa	%xmm3, %xmm2
	punpcklqdq	%xmm4, %xmm2
	punpckhqdq	%xmm4, %xmm3
	movdqa	%xmm3, %xmm13
	movdqa	80(%rsp), %xmm4
	movdqa	%xmm4, %xmm3
	punpcklqdq	%xmm5, %xmm3
	punpckhqdq	%xmm5, %xmm4
	movdqa	%xmm4, %xmm14
	movdqa	160(%rsp), %xmm5
	movdqa	%xmm5, %xmm4
	punpcklqdq	%xmm6, %xmm4
	punpckhqdq	%xmm6, %xmm5
	movdqa	%xmm5, %xmm15
	movdqa	16(%rsp), %xmm0
	movdqa	%xmm0, %xmm5
	punpcklqdq	%xmm7, %xmm5
	punpckhqdq	%xmm7, %xmm0
	movdqa	32(%rsp), %xmm7
	movdqa	%xmm7, %xmm6
	punpcklqdq	%xmm8, %xmm6
	punpckhqdq	%xmm8, %xmm7
	movdqa	%xmm7, %xmm8
	movdqa	%xmm11, %xmm7
	punpcklqdq	%xmm9, %xmm7
	punpckhqdq	%xmm9, %xmm11
	movdqu	%xmm11, 240(%rbx,%r13)
	movdqu	%xmm8, 224(%rbx,%r13)
	movdqu	%xmm7, 208(%rbx,%r13)
	movdqu	%xmm6, 192(%rbx,%r13)
	movdqu	%xmm0, 176(%rbx,%r13)
	movdqu	%xmm15, 160(%rbx,%r13)
	movdqu	%xmm5, 144(%rbx,%r13)
	movdqu	%xmm4, 128(%rbx,%r13)
	movdqu	%xmm14, 112(%rbx,%r13)
	movdqu	%xmm13, 96(%rbx,%r13)
	movdqu	%xmm3, 80(%rbx,%r13)
	movdqu	%xmm2, 64(%rbx,%r13)
	movdqu	%xmm12, 48(%rbx,%r13)
	movdqa	(%rsp), %xmm0
	movdqu	%xmm0, 32(%rbx,%r13)
	movdqu	%xmm1, 16(%rbx,%r13)
	movdqu	%xmm10, (%rbx,%r13)
	addq	$256, %r13
	cmpq	%r15, %r13
	jl	.LBB1_6
.LBB1_2:
	movq	%r11, %xmm0
	movq	%r10, %xmm1
	movq	%r9, %xmm2
	movq	%rdx, %xmm3
	movq	504(%rsp), %rdx
	subq	%r15, %rdx
	pshufd	$68, %xmm0, %xmm0
	movdqa	%xmm0, (%rsp)
	pshufd	$68, %xmm1, %xmm0
	movdqa	%xmm0, 176(%rsp)
	pshufd	$68, %xmm2, %xmm0
	movdqa	%xmm0, 64(%rsp)
	pshufd	$68, %xmm3, %xmm0
	movdqa	%xmm0, 16(%rsp)
	movq	%rax, %xmm0
	pshufd	$68, %xmm0, %xmm0
	movdqa	%xmm0, 128(%rsp)
	movq	%rdi, %xmm0
	pshufd	$68, %xmm0, %xmm0
	movdqa	%xmm0, 48(%rsp)
	addq	%r12, 488(%rsp)
	movabsq	$15720671385, %rax
	leaq	205943229(%rax,%r12), %rax
	movq	%rax, 32(%rsp)
	movabsq	$23889921921, %r14
	leaq	1263152295(%r14,%rbp), %rax
	movq	%rax, 112(%rsp)
	movabsq	$21235486152, %rax
	leaq	773453787(%rax,%rbp), %rsi
	movq	%rsi, 96(%rsp)
	addq	%r12, %r14
	addq	%rax, %r12
	addq	%rbp, 496(%rsp)
	cmpq	504(%rsp), %r15
	jge	.LBB1_5
	.p2align	4
.LBB1_4:
	movq	%r15, %rax
	sarq	$4, %rax
	addq	%rcx, %rax
	movq	%rax, %xmm0
	pshufd	$68, %xmm0, %xmm3
	movdqa	%xmm3, %xmm0
	paddq	.LCPI1_0(%rip), %xmm0
	paddq	.LCPI1_1(%rip), %xmm3
	movdqa	640(%rsp), %xmm5
	movdqa	%xmm5, %xmm10
	paddq	%xmm3, %xmm10
	paddq	%xmm0, %xmm5
	movdqa	.LCPI1_3(%rip), %xmm6
	pxor	%xmm6, %xmm0
	movdqa	%xmm5, %xmm1
	pxor	%xmm6, %xmm1
	pcmpgtq	%xmm1, %xmm0
	movdqa	624(%rsp), %xmm7
	movdqa	%xmm7, %xmm2
	psubq	%xmm0, %xmm2
	movdqa	%xmm2, %xmm1
	pmovzxdq	.LCPI1_11(%rip), %xmm14
	pmuludq	%xmm14, %xmm2
	movdqa	(%rsp), %xmm8
	movdqa	%xmm8, %xmm0
	pxor	%xmm2, %xmm0
	pxor	%xmm5, %xmm2
	pmovzxdq	.LCPI1_12(%rip), %xmm13
	pmuludq	%xmm13, %xmm5
	pxor	%xmm6, %xmm3
	movdqa	%xmm10, %xmm4
	pxor	%xmm6, %xmm4
	pcmpgtq	%xmm4, %xmm3
	movdqa	%xmm7, %xmm6
	psubq	%xmm3, %xmm6
	movdqa	%xmm6, %xmm3
	pmuludq	%xmm14, %xmm6
	movdqa	%xmm8, %xmm4
	pxor	%xmm6, %xmm4
	pxor	%xmm10, %xmm6
	pmuludq	%xmm13, %xmm10
	pxor	%xmm10, %xmm3
	pxor	%xmm5, %xmm1
	psrlq	$32, %xmm1
	psrlq	$32, %xmm3
	movdqa	592(%rsp), %xmm7
	pxor	%xmm7, %xmm3
	pxor	%xmm7, %xmm1
	pmuludq	%xmm14, %xmm1
	pmuludq	%xmm14, %xmm3
	movdqa	%xmm3, %xmm7
	psrlq	$32, %xmm7
	movdqa	%xmm1, %xmm8
	psrlq	$32, %xmm8
	pxor	%xmm7, %xmm4
	pxor	%xmm8, %xmm0
	pmuludq	%xmm13, %xmm0
	pmuludq	%xmm13, %xmm4
	movdqa	%xmm4, %xmm7
	psrlq	$32, %xmm7
	movdqa	%xmm0, %xmm11
	psrlq	$32, %xmm11
	psrlq	$32, %xmm2
	psrlq	$32, %xmm6
	movdqa	608(%rsp), %xmm8
	pxor	%xmm8, %xmm6
	pxor	%xmm8, %xmm2
	pmuludq	%xmm13, %xmm2
	pmuludq	%xmm13, %xmm6
	movdqa	176(%rsp), %xmm8
	movdqa	%xmm8, %xmm9
	pxor	%xmm6, %xmm9
	pxor	%xmm7, %xmm9
	pxor	%xmm2, %xmm8
	pxor	%xmm11, %xmm8
	pmuludq	%xmm14, %xmm8
	pmuludq	%xmm14, %xmm9
	movdqa	%xmm9, %xmm11
	psrlq	$32, %xmm11
	psrlq	$32, %xmm6
	movdqa	64(%rsp), %xmm7
	pxor	%xmm7, %xmm10
	pxor	%xmm6, %xmm10
	movdqa	%xmm8, %xmm12
	psrlq	$32, %xmm12
	psrlq	$32, %xmm2
	pxor	%xmm7, %xmm5
	pxor	%xmm2, %xmm5
	pmuludq	%xmm14, %xmm5
	pmuludq	%xmm14, %xmm10
	movdqa	16(%rsp), %xmm6
	movdqa	%xmm6, %xmm7
	pxor	%xmm10, %xmm7
	pxor	%xmm11, %xmm7
	pxor	%xmm5, %xmm6
	pxor	%xmm12, %xmm6
	pmuludq	%xmm13, %xmm6
	pmuludq	%xmm13, %xmm7
	movdqa	%xmm7, %xmm2
	psrlq	$32, %xmm2
	psrlq	$32, %xmm10
	movdqa	128(%rsp), %xmm11
	pxor	%xmm11, %xmm3
	pxor	%xmm10, %xmm3
	movdqa	%xmm6, %xmm10
	psrlq	$32, %xmm10
	psrlq	$32, %xmm5
	pxor	%xmm11, %xmm1
	pxor	%xmm5, %xmm1
	pmuludq	%xmm13, %xmm1
	pmuludq	%xmm13, %xmm3
	movdqa	48(%rsp), %xmm11
	movdqa	%xmm11, %xmm5
	pxor	%xmm3, %xmm5
	pxor	%xmm2, %xmm5
	movdqa	%xmm11, %xmm2
	pxor	%xmm1, %xmm2
	pxor	%xmm10, %xmm2
	pmuludq	%xmm14, %xmm2
	pmuludq	%xmm14, %xmm5
	psrlq	$32, %xmm3
	movq	520(%rsp), %xmm10
	pshufd	$68, %xmm10, %xmm10
	pxor	%xmm10, %xmm4
	pxor	%xmm3, %xmm4
	movdqa	%xmm5, %xmm11
	psrlq	$32, %xmm11
	psrlq	$32, %xmm1
	pxor	%xmm10, %xmm0
	pxor	%xmm1, %xmm0
	pmuludq	%xmm14, %xmm4
	movq	536(%rsp), %xmm1
	pshufd	$68, %xmm1, %xmm1
	movdqa	%xmm1, %xmm3
	pxor	%xmm4, %xmm3
	pxor	%xmm11, %xmm3
	movdqa	%xmm2, %xmm10
	psrlq	$32, %xmm10
	pmuludq	%xmm14, %xmm0
	pxor	%xmm0, %xmm1
	pxor	%xmm10, %xmm1
	pmuludq	%xmm13, %xmm1
	pmuludq	%xmm13, %xmm3
	psrlq	$32, %xmm4
	movq	528(%rsp), %xmm10
	pshufd	$68, %xmm10, %xmm10
	pxor	%xmm10, %xmm9
	pxor	%xmm4, %xmm9
	movdqa	%xmm3, %xmm11
	psrlq	$32, %xmm11
	psrlq	$32, %xmm0
	pxor	%xmm10, %xmm8
	pxor	%xmm0, %xmm8
	pmuludq	%xmm13, %xmm9
	movq	512(%rsp), %xmm0
	pshufd	$68, %xmm0, %xmm0
	movdqa	%xmm0, %xmm4
	pxor	%xmm9, %xmm4
	pxor	%xmm11, %xmm4
	movdqa	%xmm1, %xmm10
	psrlq	$32, %xmm10
	pmuludq	%xmm13, %xmm8
	pxor	%xmm8, %xmm0
	pxor	%xmm10, %xmm0
	pmuludq	%xmm14, %xmm0
	pmuludq	%xmm14, %xmm4
	psrlq	$32, %xmm9
	movq	584(%rsp), %xmm10
	pshufd	$68, %xmm10, %xmm10
	pxor	%xmm10, %xmm7
	pxor	%xmm9, %xmm7
	movdqa	%xmm4, %xmm11
	psrlq	$32, %xmm11
	psrlq	$32, %xmm8
	pxor	%xmm10, %xmm6
	pxor	%xmm8, %xmm6
	pmuludq	%xmm14, %xmm7
	movq	488(%rsp), %xmm8
	pshufd	$68, %xmm8, %xmm8
	movdqa	%xmm8, %xmm9
	pxor	%xmm7, %xmm9
	pxor	%xmm11, %xmm9
	movdqa	%xmm0, %xmm10
	psrlq	$32, %xmm10
	pmuludq	%xmm14, %xmm6
	pxor	%xmm6, %xmm8
	pxor	%xmm10, %xmm8
	pmuludq	%xmm13, %xmm8
	pmuludq	%xmm13, %xmm9
	psrlq	$32, %xmm7
	movq	32(%rsp), %xmm10
	pshufd	$68, %xmm10, %xmm10
	pxor	%xmm10, %xmm5
	pxor	%xmm7, %xmm5
	movdqa	%xmm9, %xmm11
	psrlq	$32, %xmm11
	psrlq	$32, %xmm6
	pxor	%xmm10, %xmm2
	pxor	%xmm6, %xmm2
	pmuludq	%xmm13, %xmm5
	movq	112(%rsp), %xmm6
	pshufd	$68, %xmm6, %xmm7
	movdqa	%xmm7, %xmm6
	pxor	%xmm5, %xmm6
	pxor	%xmm11, %xmm6
	movdqa	%xmm8, %xmm10
	psrlq	$32, %xmm10
	pmuludq	%xmm13, %xmm2
	pxor	%xmm2, %xmm7
	pxor	%xmm10, %xmm7
	pmuludq	%xmm14, %xmm7
	pmuludq	%xmm14, %xmm6
	psrlq	$32, %xmm5
	movq	96(%rsp), %xmm10
	pshufd	$68, %xmm10, %xmm10
	pxor	%xmm10, %xmm3
	pxor	%xmm5, %xmm3
	movdqa	%xmm6, %xmm5
	psrlq	$32, %xmm5
	psrlq	$32, %xmm2
	pxor	%xmm10, %xmm1
	pxor	%xmm2, %xmm1
	pmuludq	%xmm14, %xmm3
	movq	%r14, %xmm2
	pshufd	$68, %xmm2, %xmm2
	movdqa	%xmm2, %xmm10
	pxor	%xmm3, %xmm10
	pxor	%xmm5, %xmm10
	movdqa	%xmm7, %xmm5
	psrlq	$32, %xmm5
	pmuludq	%xmm14, %xmm1
	pxor	%xmm1, %xmm2
	pxor	%xmm5, %xmm2
	psllq	$32, %xmm6
	pblendw	$51, %xmm10, %xmm6
	psllq	$32, %xmm7
	pblendw	$51, %xmm2, %xmm7
	psrlq	$32, %xmm3
	movq	%r12, %xmm2
	pshufd	$68, %xmm2, %xmm2
	pxor	%xmm2, %xmm4
	pxor	%xmm3, %xmm4
	psrlq	$32, %xmm1
	pxor	%xmm2, %xmm0
	pxor	%xmm1, %xmm0
	pmuludq	%xmm13, %xmm4
	movdqa	%xmm4, %xmm1
	psrlq	$32, %xmm1
	movq	496(%rsp), %xmm2
	pshufd	$68, %xmm2, %xmm2
	pxor	%xmm2, %xmm9
	pxor	%xmm1, %xmm9
	pmuludq	%xmm13, %xmm0
	pxor	%xmm2, %xmm8
	movdqa	%xmm0, %xmm1
	psrlq	$32, %xmm1
	pxor	%xmm1, %xmm8
	psllq	$32, %xmm4
	pblendw	$51, %xmm9, %xmm4
	psllq	$32, %xmm0
	pblendw	$51, %xmm8, %xmm0
	movdqa	%xmm6, %xmm1
	punpcklqdq	%xmm4, %xmm1
	punpckhqdq	%xmm4, %xmm6
	movdqa	%xmm7, %xmm2
	punpcklqdq	%xmm0, %xmm2
	punpckhqdq	%xmm0, %xmm7
	movdqa	%xmm7, 736(%rsp)
	movdqa	%xmm6, 720(%rsp)
	movdqa	%xmm2, 704(%rsp)
	movdqa	%xmm1, 688(%rsp)
	leaq	(%rbx,%r15), %rdi
	movq	%rcx, %r13
	movq	%rdx, %rbp
	subq	$64, %rbp
	movl	$64, %eax
	cmovgeq	%rax, %rdx
	leaq	688(%rsp), %rsi
	xorl	%eax, %eax
	callq	memcpy@PLT
	addq	$64, %r15
	movq	%rbp, %rdx
	movq	%r13, %rcx
	cmpq	504(%rsp), %r15
	jl	.LBB1_4
.LBB1_5:
	xorl	%eax, %eax
	addq	$760, %rsp
	.cfi_def_cfa_offset 56
	popq	%rbx
	.cfi_def_cfa_offset 48
	popq	%r12
	.cfi_def_cfa_offset 40
	popq	%r13
	.cfi_def_cfa_offset 32
	popq	%r14
	.cfi_def_cfa_offset 24
	popq	%r15
	.cfi_def_cfa_offset 16
	popq	%rbp
	.cfi_def_cfa_offset 8
	retq
.Lfunc_end1:
	.size	_fill3, .Lfunc_end1-_fill3
	.cfi_endproc

	.globl	tf2hlo_philox_bits_u32
	.p2align	4
	.type	tf2hlo_philox_bits_u32,@function
tf2hlo_philox_bits_u32:
	.cfi_startproc
	pushq	%rbp
	.cfi_def_cfa_offset 16
	pushq	%r15
	.cfi_def_cfa_offset 24
	pushq	%r14
	.cfi_def_cfa_offset 32
	pushq	%r13
	.cfi_def_cfa_offset 40
	pushq	%r12
	.cfi_def_cfa_offset 48
	pushq	%rbx
	.cfi_def_cfa_offset 56
	pushq	%rax
	.cfi_def_cfa_offset 64
	.cfi_offset %rbx, -56
	.cfi_offset %r12, -48
	.cfi_offset %r13, -40
	.cfi_offset %r14, -32
	.cfi_offset %r15, -24
	.cfi_offset %rbp, -16
	movq	%rdx, %r12
	movq	(%rdi), %rax
	movq	8(%rdi), %rdx
	movq	(%rax), %rbp
	movq	(%rdx), %rax
	movq	%rax, (%rsp)
	movq	16(%rdi), %rax
	movq	(%rax), %r13
	movq	(%rsi), %r15
	movq	24(%rdi), %r14
	movq	%r12, %rbx
	shlq	$12, %rbx
	shlq	$12, %rcx
	shlq	$2, %r15
	cmpq	%r15, %rcx
	cmovlq	%rcx, %r15
	xorl	%eax, %eax
	callq	has_avx2@PLT
	shlq	$8, %r12
	subq	%rbx, %r15
	addq	%rbx, %r14
	movq	%rbp, %rdi
	testb	%al, %al
	je	.LBB2_2
	movq	(%rsp), %rsi
	movq	%r13, %rdx
	movq	%r12, %rcx
	movq	%r15, %r8
	movq	%r14, %r9
	callq	_fill2
	jmp	.LBB2_3
.LBB2_2:
	movq	(%rsp), %rsi
	movq	%r13, %rdx
	movq	%r12, %rcx
	movq	%r15, %r8
	movq	%r14, %r9
	callq	_fill3
.LBB2_3:
	xorl	%eax, %eax
	addq	$8, %rsp
	.cfi_def_cfa_offset 56
	popq	%rbx
	.cfi_def_cfa_offset 48
	popq	%r12
	.cfi_def_cfa_offset 40
	popq	%r13
	.cfi_def_cfa_offset 32
	popq	%r14
	.cfi_def_cfa_offset 24
	popq	%r15
	.cfi_def_cfa_offset 16
	popq	%rbp
	.cfi_def_cfa_offset 8
	retq
.Lfunc_end2:
	.size	tf2hlo_philox_bits_u32, .Lfunc_end2-tf2hlo_philox_bits_u32
	.cfi_endproc

	.globl	tf2hlo_philox_bits_u64
	.p2align	4
	.type	tf2hlo_philox_bits_u64,@function
tf2hlo_philox_bits_u64:
	.cfi_startproc
	pushq	%rbp
	.cfi_def_cfa_offset 16
	pushq	%r15
	.cfi_def_cfa_offset 24
	pushq	%r14
	.cfi_def_cfa_offset 32
	pushq	%r13
	.cfi_def_cfa_offset 40
	pushq	%r12
	.cfi_def_cfa_offset 48
	pushq	%rbx
	.cfi_def_cfa_offset 56
	pushq	%rax
	.cfi_def_cfa_offset 64
	.cfi_offset %rbx, -56
	.cfi_offset %r12, -48
	.cfi_offset %r13, -40
	.cfi_offset %r14, -32
	.cfi_offset %r15, -24
	.cfi_offset %rbp, -16
	movq	%rdx, %r12
	movq	(%rdi), %rax
	movq	8(%rdi), %rdx
	movq	(%rax), %rbp
	movq	(%rdx), %rax
	movq	%rax, (%rsp)
	movq	16(%rdi), %rax
	movq	(%rax), %r13
	movq	(%rsi), %r15
	movq	24(%rdi), %r14
	movq	%r12, %rbx
	shlq	$12, %rbx
	shlq	$12, %rcx
	shlq	$3, %r15
	cmpq	%r15, %rcx
	cmovlq	%rcx, %r15
	xorl	%eax, %eax
	callq	has_avx2@PLT
	shlq	$8, %r12
	subq	%rbx, %r15
	addq	%rbx, %r14
	movq	%rbp, %rdi
	testb	%al, %al
	je	.LBB3_2
	movq	(%rsp), %rsi
	movq	%r13, %rdx
	movq	%r12, %rcx
	movq	%r15, %r8
	movq	%r14, %r9
	callq	_fill2
	jmp	.LBB3_3
.LBB3_2:
	movq	(%rsp), %rsi
	movq	%r13, %rdx
	movq	%r12, %rcx
	movq	%r15, %r8
	movq	%r14, %r9
	callq	_fill3
.LBB3_3:
	xorl	%eax, %eax
	addq	$8, %rsp
	.cfi_def_cfa_offset 56
	popq	%rbx
	.cfi_def_cfa_offset 48
	popq	%r12
	.cfi_def_cfa_offset 40
	popq	%r13
	.cfi_def_cfa_offset 32
	popq	%r14
	.cfi_def_cfa_offset 24
	popq	%r15
	.cfi_def_cfa_offset 16
	popq	%rbp
	.cfi_def_cfa_offset 8
	retq
.Lfunc_end3:
	.size	tf2hlo_philox_bits_u64, .Lfunc_end3-tf2hlo_philox_bits_u64
	.cfi_endproc

	.section	.rodata.cst4,"aM",@progbits,4
	.p2align	2, 0x0
.LCPI4_0:
	.long	0x34000000
.LCPI4_1:
	.long	0x33d6bf95
.LCPI4_2:
	.long	0xc0000000
	.section	.rodata.cst8,"aM",@progbits,8
	.p2align	3, 0x0
.LCPI4_3:
	.quad	0x3ea921fb54442d18
	.text
	.globl	tf2hlo_philox_normal_f32
	.p2align	4
	.type	tf2hlo_philox_normal_f32,@function
tf2hlo_philox_normal_f32:
	.cfi_startproc
	pushq	%rbp
	.cfi_def_cfa_offset 16
	pushq	%r15
	.cfi_def_cfa_offset 24
	pushq	%r14
	.cfi_def_cfa_offset 32
	pushq	%r13
	.cfi_def_cfa_offset 40
	pushq	%r12
	.cfi_def_cfa_offset 48
	pushq	%rbx
	.cfi_def_cfa_offset 56
	subq	$4200, %rsp
	.cfi_def_cfa_offset 4256
	.cfi_offset %rbx, -56
	.cfi_offset %r12, -48
	.cfi_offset %r13, -40
	.cfi_offset %r14, -32
	.cfi_offset %r15, -24
	.cfi_offset %rbp, -16
	movq	%rdx, %r15
	movq	(%rdi), %rax
	movq	8(%rdi), %rdx
	movq	(%rax), %rax
	movq	%rax, 48(%rsp)
	movq	(%rdx), %rax
	movq	%rax, 40(%rsp)
	movq	16(%rdi), %rax
	movq	(%rax), %rax
	movq	%rax, 32(%rsp)
	movq	(%rsi), %rax
	movq	24(%rdi), %rdx
	movq	%rdx, 56(%rsp)
	shlq	$2, %rax
	shlq	$12, %r15
	shlq	$12, %rcx
	cmpq	%rax, %rcx
	movq	%rax, 64(%rsp)
	cmovgeq	%rax, %rcx
	movq	%rcx, 72(%rsp)
	leaq	96(%rsp), %r12
	movl	$8388607, %r14d
	leaq	28(%rsp), %r13
	leaq	24(%rsp), %rbp
	jmp	.LBB4_1
	.p2align	4
.LBB4_8:
	movq	88(%rsp), %r15
	movq	56(%rsp), %rax
	leaq	(%rax,%r15), %rdi
	leaq	96(%rsp), %r12
	movq	%r12, %rsi
	movq	80(%rsp), %rdx
	xorl	%eax, %eax
	callq	memcpy@PLT
	addq	$4096, %r15
.LBB4_1:
	cmpq	72(%rsp), %r15
	jge	.LBB4_9
	movq	64(%rsp), %rcx
	subq	%r15, %rcx
	cmpq	$4096, %rcx
	movl	$4096, %eax
	cmovgeq	%rax, %rcx
	leaq	15(%rcx), %rax
	movq	%rcx, 80(%rsp)
	leaq	30(%rcx), %rbx
	testq	%rax, %rax
	cmovnsq	%rax, %rbx
	sarq	$4, %rbx
	xorl	%eax, %eax
	callq	has_avx2@PLT
	testb	%al, %al
	movq	%r15, 88(%rsp)
	je	.LBB4_4
	sarq	$4, %r15
	movq	%rbx, %r8
	shlq	$4, %r8
	movq	48(%rsp), %rdi
	movq	40(%rsp), %rsi
	movq	32(%rsp), %rdx
	movq	%r15, %rcx
	movq	%r12, %r9
	callq	_fill2
	jmp	.LBB4_5
	.p2align	4
.LBB4_4:
	sarq	$4, %r15
	movq	%rbx, %r8
	shlq	$4, %r8
	movq	48(%rsp), %rdi
	movq	40(%rsp), %rsi
	movq	32(%rsp), %rdx
	movq	%r15, %rcx
	movq	%r12, %r9
	callq	_fill3
.LBB4_5:
	leaq	108(%rsp), %r15
	xorl	%r12d, %r12d
	cmpq	%rbx, %r12
	jge	.LBB4_8
	.p2align	4
.LBB4_7:
	movl	-12(%r15), %eax
	andl	%r14d, %eax
	xorps	%xmm1, %xmm1
	cvtsi2ss	%eax, %xmm1
	movss	.LCPI4_0(%rip), %xmm0
	mulss	%xmm0, %xmm1
	movss	.LCPI4_1(%rip), %xmm0
	maxss	%xmm1, %xmm0
	callq	logf@PLT
	movss	.LCPI4_2(%rip), %xmm1
	mulss	%xmm1, %xmm0
	sqrtss	%xmm0, %xmm0
	movss	%xmm0, 4(%rsp)
	movl	-8(%r15), %eax
	andl	%r14d, %eax
	xorps	%xmm0, %xmm0
	cvtsi2sd	%eax, %xmm0
	movsd	.LCPI4_3(%rip), %xmm1
	mulsd	%xmm1, %xmm0
	cvtsd2ss	%xmm0, %xmm0
	leaq	20(%rsp), %rdi
	leaq	16(%rsp), %rsi
	callq	sincosf@PLT
	movss	20(%rsp), %xmm1
	movss	4(%rsp), %xmm0
	mulss	%xmm0, %xmm1
	movss	%xmm1, 12(%rsp)
	mulss	16(%rsp), %xmm0
	movss	%xmm0, 4(%rsp)
	movl	-4(%r15), %eax
	andl	%r14d, %eax
	xorps	%xmm1, %xmm1
	cvtsi2ss	%eax, %xmm1
	mulss	.LCPI4_0(%rip), %xmm1
	movss	.LCPI4_1(%rip), %xmm0
	maxss	%xmm1, %xmm0
	callq	logf@PLT
	mulss	.LCPI4_2(%rip), %xmm0
	sqrtss	%xmm0, %xmm0
	movss	%xmm0, 8(%rsp)
	movl	(%r15), %eax
	andl	%r14d, %eax
	xorps	%xmm0, %xmm0
	cvtsi2sd	%eax, %xmm0
	mulsd	.LCPI4_3(%rip), %xmm0
	cvtsd2ss	%xmm0, %xmm0
	movq	%r13, %rdi
	movq	%rbp, %rsi
	callq	sincosf@PLT
	movss	28(%rsp), %xmm0
	movss	8(%rsp), %xmm1
	mulss	%xmm1, %xmm0
	mulss	24(%rsp), %xmm1
	movaps	%xmm1, %xmm2
	movss	12(%rsp), %xmm1
	movss	%xmm1, -12(%r15)
	movss	4(%rsp), %xmm1
	movss	%xmm1, -8(%r15)
	movss	%xmm0, -4(%r15)
	movss	%xmm2, (%r15)
	incq	%r12
	addq	$16, %r15
	cmpq	%rbx, %r12
	jl	.LBB4_7
	jmp	.LBB4_8
.LBB4_9:
	xorl	%eax, %eax
	addq	$4200, %rsp
	.cfi_def_cfa_offset 56
	popq	%rbx
	.cfi_def_cfa_offset 48
	popq	%r12
	.cfi_def_cfa_offset 40
	popq	%r13
	.cfi_def_cfa_offset 32
	popq	%r14
	.cfi_def_cfa_offset 24
	popq	%r15
	.cfi_def_cfa_offset 16
	popq	%rbp
	.cfi_def_cfa_offset 8
	retq
.Lfunc_end4:
	.size	tf2hlo_philox_normal_f32, .Lfunc_end4-tf2hlo_philox_normal_f32
	.cfi_endproc

	.section	.rodata.cst8,"aM",@progbits,8
	.p2align	3, 0x0
.LCPI5_0:
	.quad	0x3cb0000000000000
.LCPI5_1:
	.quad	0x3e7ad7f29abcaf48
.LCPI5_2:
	.quad	0xc000000000000000
.LCPI5_3:
	.quad	0x3cd921fb54442d18
	.text
	.globl	tf2hlo_philox_normal_f64
	.p2align	4
	.type	tf2hlo_philox_normal_f64,@function
tf2hlo_philox_normal_f64:
	.cfi_startproc
	pushq	%rbp
	.cfi_def_cfa_offset 16
	pushq	%r15
	.cfi_def_cfa_offset 24
	pushq	%r14
	.cfi_def_cfa_offset 32
	pushq	%r13
	.cfi_def_cfa_offset 40
	pushq	%r12
	.cfi_def_cfa_offset 48
	pushq	%rbx
	.cfi_def_cfa_offset 56
	subq	$4200, %rsp
	.cfi_def_cfa_offset 4256
	.cfi_offset %rbx, -56
	.cfi_offset %r12, -48
	.cfi_offset %r13, -40
	.cfi_offset %r14, -32
	.cfi_offset %r15, -24
	.cfi_offset %rbp, -16
	movq	%rdx, %r14
	movq	(%rdi), %rax
	movq	8(%rdi), %rdx
	movq	(%rax), %rax
	movq	%rax, 24(%rsp)
	movq	(%rdx), %rax
	movq	%rax, 16(%rsp)
	movq	16(%rdi), %rax
	movq	(%rax), %rax
	movq	%rax, 8(%rsp)
	movq	(%rsi), %rax
	movq	24(%rdi), %rdx
	movq	%rdx, 32(%rsp)
	shlq	$3, %rax
	shlq	$12, %r14
	shlq	$12, %rcx
	cmpq	%rax, %rcx
	movq	%rax, 40(%rsp)
	cmovgeq	%rax, %rcx
	movq	%rcx, 48(%rsp)
	leaq	96(%rsp), %r15
	movl	$1048575, %ebx
	leaq	80(%rsp), %r12
	jmp	.LBB5_1
	.p2align	4
.LBB5_8:
	movq	64(%rsp), %r14
	movq	32(%rsp), %rax
	leaq	(%rax,%r14), %rdi
	leaq	96(%rsp), %r15
	movq	%r15, %rsi
	movq	56(%rsp), %rdx
	xorl	%eax, %eax
	callq	memcpy@PLT
	addq	$4096, %r14
.LBB5_1:
	cmpq	48(%rsp), %r14
	jge	.LBB5_9
	movq	40(%rsp), %rcx
	subq	%r14, %rcx
	cmpq	$4096, %rcx
	movl	$4096, %eax
	cmovgeq	%rax, %rcx
	leaq	15(%rcx), %rax
	movq	%rcx, 56(%rsp)
	leaq	30(%rcx), %rbp
	testq	%rax, %rax
	cmovnsq	%rax, %rbp
	sarq	$4, %rbp
	xorl	%eax, %eax
	callq	has_avx2@PLT
	testb	%al, %al
	movq	%r14, 64(%rsp)
	je	.LBB5_4
	sarq	$4, %r14
	movq	%rbp, %r8
	shlq	$4, %r8
	movq	24(%rsp), %rdi
	movq	16(%rsp), %rsi
	movq	8(%rsp), %rdx
	movq	%r14, %rcx
	movq	%r15, %r9
	callq	_fill2
	jmp	.LBB5_5
	.p2align	4
.LBB5_4:
	sarq	$4, %r14
	movq	%rbp, %r8
	shlq	$4, %r8
	movq	24(%rsp), %rdi
	movq	16(%rsp), %rsi
	movq	8(%rsp), %rdx
	movq	%r14, %rcx
	movq	%r15, %r9
	callq	_fill3
.LBB5_5:
	movq	%r15, %r14
	xorl	%r13d, %r13d
	cmpq	%rbp, %r13
	jge	.LBB5_8
	.p2align	4
.LBB5_7:
	movl	4(%r14), %eax
	movl	12(%r14), %r15d
	movl	(%r14), %ecx
	andl	%ebx, %ecx
	shlq	$32, %rcx
	orq	%rax, %rcx
	xorps	%xmm1, %xmm1
	cvtsi2sd	%rcx, %xmm1
	mulsd	.LCPI5_0(%rip), %xmm1
	movsd	.LCPI5_1(%rip), %xmm0
	maxsd	%xmm1, %xmm0
	callq	log@PLT
	mulsd	.LCPI5_2(%rip), %xmm0
	sqrtsd	%xmm0, %xmm0
	movsd	%xmm0, 72(%rsp)
	movl	8(%r14), %eax
	andl	%ebx, %eax
	shlq	$32, %rax
	orq	%r15, %rax
	xorps	%xmm0, %xmm0
	cvtsi2sd	%rax, %xmm0
	mulsd	.LCPI5_3(%rip), %xmm0
	leaq	88(%rsp), %rdi
	movq	%r12, %rsi
	callq	sincos@PLT
	movsd	88(%rsp), %xmm0
	movsd	72(%rsp), %xmm1
	mulsd	%xmm1, %xmm0
	mulsd	80(%rsp), %xmm1
	movsd	%xmm0, (%r14)
	movsd	%xmm1, 8(%r14)
	incq	%r13
	addq	$16, %r14
	cmpq	%rbp, %r13
	jl	.LBB5_7
	jmp	.LBB5_8
.LBB5_9:
	xorl	%eax, %eax
	addq	$4200, %rsp
	.cfi_def_cfa_offset 56
	popq	%rbx
	.cfi_def_cfa_offset 48
	popq	%r12
	.cfi_def_cfa_offset 40
	popq	%r13
	.cfi_def_cfa_offset 32
	popq	%r14
	.cfi_def_cfa_offset 24
	popq	%r15
	.cfi_def_cfa_offset 16
	popq	%rbp
	.cfi_def_cfa_offset 8
	retq
.Lfunc_end5:
	.size	tf2hlo_philox_normal_f64, .Lfunc_end5-tf2hlo_philox_normal_f64
	.cfi_endproc

	.section	.rodata.cst4,"aM",@progbits,4
	.p2align	2, 0x0
.LCPI6_0:
	.long	0x34000000
.LCPI6_1:
	.long	0x33d6bf95
.LCPI6_2:
	.long	0xc0000000
.LCPI6_5:
	.long	0x40000000
	.section	.rodata.cst8,"aM",@progbits,8
	.p2align	3, 0x0
.LCPI6_3:
	.quad	0x3ea921fb54442d18
	.section	.rodata.cst16,"aM",@progbits,16
	.p2align	4, 0x0
.LCPI6_4:
	.long	0x7fffffff
	.long	0x7fffffff
	.long	0x7fffffff
	.long	0x7fffffff
	.text
	.globl	tf2hlo_philox_truncated_normal_f32
	.p2align	4
	.type	tf2hlo_philox_truncated_normal_f32,@function
tf2hlo_philox_truncated_normal_f32:
	.cfi_startproc
	pushq	%rbp
	.cfi_def_cfa_offset 16
	pushq	%r15
	.cfi_def_cfa_offset 24
	pushq	%r14
	.cfi_def_cfa_offset 32
	pushq	%r13
	.cfi_def_cfa_offset 40
	pushq	%r12
	.cfi_def_cfa_offset 48
	pushq	%rbx
	.cfi_def_cfa_offset 56
	subq	$136, %rsp
	.cfi_def_cfa_offset 192
	.cfi_offset %rbx, -56
	.cfi_offset %r12, -48
	.cfi_offset %r13, -40
	.cfi_offset %r14, -32
	.cfi_offset %r15, -24
	.cfi_offset %rbp, -16
	movl	$3449720151, %r9d
	movq	(%rdi), %rax
	movq	8(%rdi), %r8
	movq	(%rax), %r14
	movq	(%r8), %rax
	movq	%rax, 120(%rsp)
	movq	16(%rdi), %rax
	movq	(%rax), %rax
	movq	%rax, 112(%rsp)
	movq	(%rsi), %rsi
	movq	24(%rdi), %rax
	movq	%rax, (%rsp)
	leaq	15(,%rsi,4), %rax
	movq	%rsi, 80(%rsp)
	leaq	30(,%rsi,4), %rsi
	testq	%rax, %rax
	cmovnsq	%rax, %rsi
	sarq	$4, %rsi
	shlq	$8, %rdx
	shlq	$8, %rcx
	cmpq	%rsi, %rcx
	cmovgeq	%rsi, %rcx
	movq	%rcx, 88(%rsp)
	leaq	78811644(%r9), %rax
	movq	%rax, 48(%rsp)
	movq	%r14, %rax
	shrq	$32, %rax
	leal	1993301258(%rax), %ecx
	movl	%ecx, 28(%rsp)
	leal	842468239(%rax), %ecx
	movl	%ecx, 24(%rsp)
	leal	1684936478(%rax), %ecx
	movl	%ecx, 20(%rsp)
	leal	534103459(%rax), %ecx
	movl	%ecx, 16(%rsp)
	movq	%rax, 104(%rsp)
	addl	$2433709, %eax
	movl	%eax, 12(%rsp)
	jmp	.LBB6_1
	.p2align	4
.LBB6_18:
	movq	96(%rsp), %rdx
	incq	%rdx
.LBB6_1:
	cmpq	88(%rsp), %rdx
	jge	.LBB6_19
	leaq	(,%rdx,4), %rbp
	leaq	4(,%rdx,4), %rbx
	movq	80(%rsp), %rax
	cmpq	%rax, %rbx
	cmovgeq	%rax, %rbx
	movq	%rdx, 96(%rsp)
	shlq	$8, %rdx
	movq	%rbx, 128(%rsp)
	cmpq	%rbx, %rbp
	jl	.LBB6_4
	jmp	.LBB6_18
	.p2align	4
.LBB6_11:
	movq	56(%rsp), %rdx
	incq	%rdx
	cmpq	%rbx, %rbp
	jge	.LBB6_18
.LBB6_4:
	movq	120(%rsp), %rax
	movq	%rdx, 56(%rsp)
	addq	%rdx, %rax
	movl	%eax, %edi
	movq	112(%rsp), %rsi
	adcq	$0, %rsi
	movq	48(%rsp), %r10
	imulq	%r10, %rdi
	movl	%esi, %edx
	xorq	%r14, %rsi
	xorq	%rdi, %rsi
	shrq	$32, %rsi
	movl	$3449720151, %r9d
	imulq	%r9, %rsi
	imulq	%r9, %rdx
	leal	-795284382(%r9,%r14), %r8d
	movl	%edx, %ecx
	xorl	%r8d, %ecx
	movq	%rsi, %r8
	shrq	$32, %r8
	xorl	%r8d, %ecx
	imulq	%r10, %rcx
	movq	%rcx, %r8
	shrq	$32, %r8
	xorq	%rax, %rdx
	shrq	$32, %rdx
	movl	%r14d, %eax
	xorq	%rdx, %rax
	imulq	%r10, %rax
	movl	28(%rsp), %edx
	xorl	%eax, %edx
	xorl	%r8d, %edx
	imulq	%r9, %rdx
	shrq	$32, %rax
	movq	104(%rsp), %r11
	leal	-305585874(%r9,%r11), %r8d
	xorl	%r8d, %edi
	xorl	%eax, %edi
	imulq	%r9, %rdi
	leal	218619860(%r9,%r14), %r8d
	movl	%edi, %eax
	xorl	%r8d, %eax
	movq	%rdx, %r8
	shrq	$32, %r8
	xorl	%r8d, %eax
	imulq	%r10, %rax
	shrq	$32, %rdi
	leal	1013904242(%r14), %r8d
	xorl	%r8d, %esi
	xorl	%edi, %esi
	imulq	%r10, %rsi
	leal	536882365(%r9,%r11), %edi
	movl	%esi, %ebx
	xorl	%edi, %ebx
	movq	%rax, %rdi
	shrq	$32, %rdi
	xorl	%edi, %ebx
	imulq	%r9, %rbx
	shrq	$32, %rsi
	xorl	24(%rsp), %ecx
	xorl	%esi, %ecx
	imulq	%r9, %rcx
	leal	387276957(%r14), %esi
	movl	%ecx, %r12d
	xorl	%esi, %r12d
	movq	%rbx, %rsi
	shrq	$32, %rsi
	xorl	%esi, %r12d
	imulq	%r10, %r12
	leal	2027808484(%r14), %esi
	xorl	%esi, %edx
	movq	%r12, %rsi
	shrq	$32, %rsi
	shrq	$32, %rcx
	xorl	%ecx, %edx
	imulq	%r10, %rdx
	movl	20(%rsp), %ecx
	movl	%ecx, %r13d
	xorl	%edx, %r13d
	xorl	%esi, %r13d
	imulq	%r9, %r13
	shrq	$32, %rdx
	leal	-613950654(%r9,%r11), %ecx
	xorl	%ecx, %eax
	xorl	%edx, %eax
	imulq	%r9, %rax
	leal	1401181199(%r14), %ecx
	movl	%eax, %r15d
	xorl	%ecx, %r15d
	movq	%r13, %rcx
	shrq	$32, %rcx
	xorl	%ecx, %r15d
	imulq	%r10, %r15
	shrq	$32, %rax
	leal	-408007425(%r9,%r14), %ecx
	xorl	%ecx, %ebx
	xorl	%eax, %ebx
	imulq	%r10, %rbx
	movq	%rbx, %rax
	shrq	$32, %rax
	xorl	16(%rsp), %r12d
	xorl	%eax, %r12d
	imulq	%r9, %r12
	leal	228517585(%r9,%r11), %eax
	movq	%r15, %rcx
	shrq	$32, %rcx
	xorl	%eax, %ebx
	xorl	%ecx, %ebx
	imulq	%r9, %rbx
	leal	7554945(%r14), %eax
	movl	%r12d, %ecx
	xorl	%eax, %ecx
	movq	%rbx, %rax
	shrq	$32, %rax
	xorl	%eax, %ecx
	andl	$8388607, %ecx
	cvtsi2ss	%ecx, %xmm1
	mulss	.LCPI6_0(%rip), %xmm1
	movss	.LCPI6_1(%rip), %xmm0
	maxss	%xmm1, %xmm0
	callq	logf@PLT
	mulss	.LCPI6_2(%rip), %xmm0
	sqrtss	%xmm0, %xmm0
	movaps	%xmm0, 64(%rsp)
	andl	$8388607, %ebx
	xorps	%xmm0, %xmm0
	cvtsi2sd	%ebx, %xmm0
	movq	128(%rsp), %rbx
	mulsd	.LCPI6_3(%rip), %xmm0
	cvtsd2ss	%xmm0, %xmm0
	leaq	44(%rsp), %rdi
	leaq	40(%rsp), %rsi
	callq	sincosf@PLT
	movaps	64(%rsp), %xmm3
	movss	40(%rsp), %xmm0
	mulss	%xmm3, %xmm0
	cmpq	%rbx, %rbp
	jge	.LBB6_7
	mulss	44(%rsp), %xmm3
	movaps	%xmm3, %xmm1
	andps	.LCPI6_4(%rip), %xmm1
	movss	.LCPI6_5(%rip), %xmm2
	ucomiss	%xmm1, %xmm2
	jbe	.LBB6_7
	movq	(%rsp), %rax
	movss	%xmm3, (%rax,%rbp,4)
	incq	%rbp
.LBB6_7:
	cmpq	%rbx, %rbp
	jge	.LBB6_10
	movaps	%xmm0, %xmm1
	andps	.LCPI6_4(%rip), %xmm1
	movss	.LCPI6_5(%rip), %xmm2
	ucomiss	%xmm1, %xmm2
	jbe	.LBB6_10
	movq	(%rsp), %rax
	movss	%xmm0, (%rax,%rbp,4)
	incq	%rbp
.LBB6_10:
	cmpq	%rbx, %rbp
	jge	.LBB6_11
	shrq	$32, %r12
	movl	$3449720151, %eax
	leal	605896817(%rax,%r14), %eax
	xorl	%eax, %r13d
	xorl	%r12d, %r13d
	imulq	48(%rsp), %r13
	movq	%r13, %rax
	shrq	$32, %rax
	xorl	12(%rsp), %r15d
	xorl	%eax, %r15d
	andl	$8388607, %r15d
	xorps	%xmm1, %xmm1
	cvtsi2ss	%r15d, %xmm1
	mulss	.LCPI6_0(%rip), %xmm1
	movss	.LCPI6_1(%rip), %xmm0
	maxss	%xmm1, %xmm0
	callq	logf@PLT
	mulss	.LCPI6_2(%rip), %xmm0
	sqrtss	%xmm0, %xmm0
	movaps	%xmm0, 64(%rsp)
	andl	$8388607, %r13d
	xorps	%xmm0, %xmm0
	cvtsi2sd	%r13d, %xmm0
	mulsd	.LCPI6_3(%rip), %xmm0
	cvtsd2ss	%xmm0, %xmm0
	leaq	36(%rsp), %rdi
	leaq	32(%rsp), %rsi
	callq	sincosf@PLT
	movaps	64(%rsp), %xmm3
	movss	36(%rsp), %xmm0
	mulss	%xmm3, %xmm0
	mulss	32(%rsp), %xmm3
	movaps	%xmm0, %xmm1
	andps	.LCPI6_4(%rip), %xmm1
	movss	.LCPI6_5(%rip), %xmm2
	ucomiss	%xmm1, %xmm2
	jbe	.LBB6_14
	movq	(%rsp), %rax
	movss	%xmm0, (%rax,%rbp,4)
	incq	%rbp
.LBB6_14:
	cmpq	%rbx, %rbp
	movq	56(%rsp), %rdx
	jge	.LBB6_17
	movaps	%xmm3, %xmm0
	andps	.LCPI6_4(%rip), %xmm0
	movss	.LCPI6_5(%rip), %xmm1
	ucomiss	%xmm0, %xmm1
	jbe	.LBB6_17
	movq	(%rsp), %rax
	movss	%xmm3, (%rax,%rbp,4)
	incq	%rbp
.LBB6_17:
	incq	%rdx
	cmpq	%rbx, %rbp
	jl	.LBB6_4
	jmp	.LBB6_18
.LBB6_19:
	xorl	%eax, %eax
	addq	$136, %rsp
	.cfi_def_cfa_offset 56
	popq	%rbx
	.cfi_def_cfa_offset 48
	popq	%r12
	.cfi_def_cfa_offset 40
	popq	%r13
	.cfi_def_cfa_offset 32
	popq	%r14
	.cfi_def_cfa_offset 24
	popq	%r15
	.cfi_def_cfa_offset 16
	popq	%rbp
	.cfi_def_cfa_offset 8
	retq
.Lfunc_end6:
	.size	tf2hlo_philox_truncated_normal_f32, .Lfunc_end6-tf2hlo_philox_truncated_normal_f32
	.cfi_endproc

	.section	.rodata.cst8,"aM",@progbits,8
	.p2align	3, 0x0
.LCPI7_0:
	.quad	0x3cb0000000000000
.LCPI7_1:
	.quad	0x3e7ad7f29abcaf48
.LCPI7_2:
	.quad	0xc000000000000000
.LCPI7_3:
	.quad	0x3cd921fb54442d18
.LCPI7_5:
	.quad	0x4000000000000000
	.section	.rodata.cst16,"aM",@progbits,16
	.p2align	4, 0x0
.LCPI7_4:
	.quad	0x7fffffffffffffff
	.quad	0x7fffffffffffffff
	.text
	.globl	tf2hlo_philox_truncated_normal_f64
	.p2align	4
	.type	tf2hlo_philox_truncated_normal_f64,@function
tf2hlo_philox_truncated_normal_f64:
	.cfi_startproc
	pushq	%rbp
	.cfi_def_cfa_offset 16
	pushq	%r15
	.cfi_def_cfa_offset 24
	pushq	%r14
	.cfi_def_cfa_offset 32
	pushq	%r13
	.cfi_def_cfa_offset 40
	pushq	%r12
	.cfi_def_cfa_offset 48
	pushq	%rbx
	.cfi_def_cfa_offset 56
	subq	$136, %rsp
	.cfi_def_cfa_offset 192
	.cfi_offset %rbx, -56
	.cfi_offset %r12, -48
	.cfi_offset %r13, -40
	.cfi_offset %r14, -32
	.cfi_offset %r15, -24
	.cfi_offset %rbp, -16
	movl	$3449720151, %ebp
	movq	(%rdi), %rax
	movq	8(%rdi), %r8
	movq	(%rax), %rbx
	movq	(%r8), %rax
	movq	%rax, 80(%rsp)
	movq	16(%rdi), %rax
	movq	(%rax), %rax
	movq	%rax, 72(%rsp)
	movq	(%rsi), %rsi
	movq	24(%rdi), %rax
	movq	%rax, 32(%rsp)
	leaq	15(,%rsi,8), %rax
	movq	%rsi, 40(%rsp)
	leaq	30(,%rsi,8), %rsi
	testq	%rax, %rax
	cmovnsq	%rax, %rsi
	sarq	$4, %rsi
	shlq	$8, %rdx
	shlq	$8, %rcx
	cmpq	%rsi, %rcx
	cmovgeq	%rsi, %rcx
	movq	%rcx, 48(%rsp)
	movq	%rbx, %rax
	shrq	$32, %rax
	leal	534103459(%rax), %ecx
	movl	%ecx, 28(%rsp)
	leal	842468239(%rax), %ecx
	movl	%ecx, 24(%rsp)
	leal	1993301258(%rax), %ecx
	movl	%ecx, 20(%rsp)
	leal	1684936478(%rax), %ecx
	movl	%ecx, 16(%rsp)
	movq	%rax, 64(%rsp)
	addl	$336557, %eax
	movl	%eax, 12(%rsp)
	movabsq	$4503595332403200, %r15
	jmp	.LBB7_1
	.p2align	4
.LBB7_11:
	movq	56(%rsp), %rdx
	incq	%rdx
.LBB7_1:
	cmpq	48(%rsp), %rdx
	jge	.LBB7_12
	leaq	(%rdx,%rdx), %r14
	leaq	2(%rdx,%rdx), %rcx
	movq	40(%rsp), %rax
	cmpq	%rax, %rcx
	cmovgeq	%rax, %rcx
	movq	%rdx, 56(%rsp)
	shlq	$7, %rdx
	movq	%rcx, 88(%rsp)
	jmp	.LBB7_3
	.p2align	4
.LBB7_10:
	incq	%rdx
.LBB7_3:
	cmpq	%rcx, %r14
	jge	.LBB7_11
	leal	1013904242(%rbx), %r8d
	movq	80(%rsp), %rax
	movq	%rdx, (%rsp)
	addq	%rdx, %rax
	movq	72(%rsp), %rdx
	adcq	$0, %rdx
	movl	%edx, %ecx
	imulq	%rbp, %rcx
	movl	%eax, %edi
	xorq	%rcx, %rax
	shrq	$32, %rax
	movl	%ebx, %esi
	xorq	%rax, %rsi
	movq	64(%rsp), %r9
	leal	-305585874(%rbp,%r9), %eax
	leaq	78811644(%rbp), %r10
	imulq	%r10, %rsi
	imulq	%r10, %rdi
	xorq	%rbx, %rdx
	xorq	%rdi, %rdx
	xorl	%eax, %edi
	movq	%rsi, %rax
	shrq	$32, %rax
	xorl	%eax, %edi
	imulq	%rbp, %rdi
	shrq	$32, %rdx
	imulq	%rbp, %rdx
	movl	%edx, %eax
	xorl	%r8d, %eax
	movq	%rdi, %r8
	shrq	$32, %r8
	xorl	%r8d, %eax
	imulq	%r10, %rax
	leal	-795284382(%rbp,%rbx), %r8d
	xorl	%r8d, %ecx
	movq	%rax, %r8
	shrq	$32, %r8
	shrq	$32, %rdx
	xorl	%edx, %ecx
	imulq	%r10, %rcx
	movl	24(%rsp), %edx
	xorl	%ecx, %edx
	xorl	%r8d, %edx
	leal	2027808484(%rbx), %r8d
	imulq	%rbp, %rdx
	shrq	$32, %rcx
	xorl	20(%rsp), %esi
	xorl	%ecx, %esi
	imulq	%rbp, %rsi
	movl	%esi, %ecx
	xorl	%r8d, %ecx
	movq	%rdx, %r8
	shrq	$32, %r8
	xorl	%r8d, %ecx
	leal	218619860(%rbp,%rbx), %r8d
	xorl	%r8d, %edi
	leal	-613950654(%rbp,%r9), %r8d
	imulq	%r10, %rcx
	shrq	$32, %rsi
	xorl	%esi, %edi
	imulq	%r10, %rdi
	movl	%edi, %esi
	xorl	%r8d, %esi
	movq	%rcx, %r8
	shrq	$32, %r8
	xorl	%r8d, %esi
	leal	536882365(%rbp,%r9), %r8d
	xorl	%r8d, %eax
	leal	-408007425(%rbp,%rbx), %r8d
	imulq	%rbp, %rsi
	shrq	$32, %rdi
	xorl	%edi, %eax
	imulq	%rbp, %rax
	movl	%eax, %edi
	xorl	%r8d, %edi
	movq	%rsi, %r8
	shrq	$32, %r8
	xorl	%r8d, %edi
	imulq	%r10, %rdi
	leal	387276957(%rbx), %r8d
	xorl	%r8d, %edx
	movq	%rdi, %r8
	shrq	$32, %r8
	shrq	$32, %rax
	xorl	%eax, %edx
	imulq	%r10, %rdx
	movl	28(%rsp), %eax
	xorl	%edx, %eax
	xorl	%r8d, %eax
	leal	605896817(%rbp,%rbx), %r8d
	imulq	%rbp, %rax
	shrq	$32, %rdx
	xorl	16(%rsp), %ecx
	xorl	%edx, %ecx
	imulq	%rbp, %rcx
	movl	%ecx, %r12d
	xorl	%r8d, %r12d
	movq	%rax, %rdx
	shrq	$32, %rdx
	xorl	%edx, %r12d
	imulq	%r10, %r12
	leal	1401181199(%rbx), %edx
	xorl	%edx, %esi
	movq	%r12, %rdx
	shrq	$32, %rdx
	shrq	$32, %rcx
	xorl	%ecx, %esi
	imulq	%r10, %rsi
	movl	12(%rsp), %ecx
	movl	%ecx, %r13d
	xorl	%esi, %r13d
	xorl	%edx, %r13d
	leal	228517585(%rbp,%r9), %ecx
	xorl	%ecx, %edi
	shrq	$32, %rsi
	xorl	%esi, %edi
	imulq	%rbp, %rdi
	leal	214913(%rbx), %ecx
	xorl	%ecx, %eax
	movq	%rdi, %rcx
	shrq	$32, %rcx
	xorl	%ecx, %eax
	movl	%edi, %ecx
	shlq	$32, %rax
	andq	%r15, %rax
	orq	%rcx, %rax
	cvtsi2sd	%rax, %xmm1
	mulsd	.LCPI7_0(%rip), %xmm1
	movsd	.LCPI7_1(%rip), %xmm0
	maxsd	%xmm1, %xmm0
	callq	log@PLT
	mulsd	.LCPI7_2(%rip), %xmm0
	sqrtsd	%xmm0, %xmm0
	movapd	%xmm0, 112(%rsp)
	movl	%r12d, %eax
	shlq	$32, %r13
	andq	%r15, %r13
	orq	%rax, %r13
	xorps	%xmm0, %xmm0
	cvtsi2sd	%r13, %xmm0
	mulsd	.LCPI7_3(%rip), %xmm0
	leaq	104(%rsp), %rdi
	leaq	96(%rsp), %rsi
	callq	sincos@PLT
	movapd	112(%rsp), %xmm3
	movq	88(%rsp), %rcx
	movsd	96(%rsp), %xmm0
	mulsd	%xmm3, %xmm0
	cmpq	%rcx, %r14
	jge	.LBB7_7
	mulsd	104(%rsp), %xmm3
	movapd	%xmm3, %xmm1
	andpd	.LCPI7_4(%rip), %xmm1
	movsd	.LCPI7_5(%rip), %xmm2
	ucomisd	%xmm1, %xmm2
	jbe	.LBB7_7
	movq	32(%rsp), %rax
	movsd	%xmm3, (%rax,%r14,8)
	incq	%r14
.LBB7_7:
	movq	(%rsp), %rdx
	cmpq	%rcx, %r14
	jge	.LBB7_10
	movapd	%xmm0, %xmm1
	andpd	.LCPI7_4(%rip), %xmm1
	movsd	.LCPI7_5(%rip), %xmm2
	ucomisd	%xmm1, %xmm2
	jbe	.LBB7_10
	movq	32(%rsp), %rax
	movsd	%xmm0, (%rax,%r14,8)
	incq	%r14
	jmp	.LBB7_10
.LBB7_12:
	xorl	%eax, %eax
	addq	$136, %rsp
	.cfi_def_cfa_offset 56
	popq	%rbx
	.cfi_def_cfa_offset 48
	popq	%r12
	.cfi_def_cfa_offset 40
	popq	%r13
	.cfi_def_cfa_offset 32
	popq	%r14
	.cfi_def_cfa_offset 24
	popq	%r15
	.cfi_def_cfa_offset 16
	popq	%rbp
	.cfi_def_cfa_offset 8
	retq
.Lfunc_end7:
	.size	tf2hlo_philox_truncated_normal_f64, .Lfunc_end7-tf2hlo_philox_truncated_normal_f64
	.cfi_endproc

	.section	.rodata.cst16,"aM",@progbits,16
	.p2align	4, 0x0
.LCPI8_0:
	.byte	0
	.byte	0
	.byte	0
	.byte	0
	.byte	0
	.byte	0
	.byte	0
	.byte	0
	.byte	1
	.byte	0
	.byte	0
	.byte	0
	.byte	0
	.byte	0
	.byte	0
	.byte	0
.LCPI8_1:
	.quad	2
	.quad	3
	.section	.rodata,"a",@progbits
.LCPI8_2:
	.byte	0
	.byte	1
.LCPI8_3:
	.byte	2
	.byte	3
	.text
	.globl	tf2hlo_philox_permutation_s64
	.p2align	4
	.type	tf2hlo_philox_permutation_s64,@function
tf2hlo_philox_permutation_s64:
	.cfi_startproc
	pushq	%rbp
	.cfi_def_cfa_offset 16
	pushq	%r15
	.cfi_def_cfa_offset 24
	pushq	%r14
	.cfi_def_cfa_offset 32
	pushq	%r13
	.cfi_def_cfa_offset 40
	pushq	%r12
	.cfi_def_cfa_offset 48
	pushq	%rbx
	.cfi_def_cfa_offset 56
	subq	$4136, %rsp
	.cfi_def_cfa_offset 4192
	.cfi_offset %rbx, -56
	.cfi_offset %r12, -48
	.cfi_offset %r13, -40
	.cfi_offset %r14, -32
	.cfi_offset %r15, -24
	.cfi_offset %rbp, -16
	movq	(%rdi), %rax
	movq	8(%rdi), %rcx
	movq	(%rax), %rax
	movq	%rax, 16(%rsp)
	movq	(%rcx), %rax
	movq	%rax, 8(%rsp)
	movq	16(%rdi), %rax
	movq	(%rax), %rax
	movq	%rax, (%rsp)
	movq	(%rsi), %r13
	movq	24(%rdi), %rbp
	leaq	-3(%r13), %rax
	xorl	%ecx, %ecx
	pmovsxbq	.LCPI8_2(%rip), %xmm0
	pmovsxbq	.LCPI8_3(%rip), %xmm1
	cmpq	%rax, %rcx
	jge	.LBB8_3
	.p2align	4
.LBB8_2:
	movq	%rcx, %xmm2
	pshufd	$68, %xmm2, %xmm2
	movdqa	%xmm2, %xmm3
	por	%xmm0, %xmm3
	por	%xmm1, %xmm2
	movdqu	%xmm2, 16(%rbp,%rcx,8)
	movdqu	%xmm3, (%rbp,%rcx,8)
	addq	$4, %rcx
	cmpq	%rax, %rcx
	jl	.LBB8_2
.LBB8_3:
	movq	%r13, %rax
	andq	$-4, %rax
	cmpq	%r13, %rax
	jge	.LBB8_6
	.p2align	4
.LBB8_5:
	movq	%rax, (%rbp,%rax,8)
	incq	%rax
	cmpq	%r13, %rax
	jl	.LBB8_5
.LBB8_6:
	leaq	-1(%r13), %rbx
	leaq	32(%rsp), %r12
	xorl	%r14d, %r14d
	movq	%rbx, 24(%rsp)
	jmp	.LBB8_7
	.p2align	4
.LBB8_14:
	addq	$-1024, %r13
	movq	%r15, %r14
	movq	24(%rsp), %rbx
.LBB8_7:
	cmpq	%rbx, %r14
	jge	.LBB8_15
	leaq	1024(%r14), %r15
	cmpq	%rbx, %r15
	cmovlq	%r15, %rbx
	xorl	%eax, %eax
	callq	has_avx2@PLT
	movq	%r14, %rcx
	sarq	$2, %rcx
	movq	%rbx, %r8
	subq	%r14, %r8
	shlq	$2, %r8
	testb	%al, %al
	je	.LBB8_10
	movq	16(%rsp), %rdi
	movq	8(%rsp), %rsi
	movq	(%rsp), %rdx
	movq	%r12, %r9
	callq	_fill2
	jmp	.LBB8_11
	.p2align	4
.LBB8_10:
	movq	16(%rsp), %rdi
	movq	8(%rsp), %rsi
	movq	(%rsp), %rdx
	movq	%r12, %r9
	callq	_fill3
.LBB8_11:
	movq	%r12, %rcx
	movq	%r13, %rsi
	cmpq	%rbx, %r14
	jge	.LBB8_14
	.p2align	4
.LBB8_13:
	movl	(%rcx), %eax
	xorl	%edx, %edx
	divq	%rsi
	addq	%r14, %rdx
	movq	(%rbp,%rdx,8), %rax
	movq	(%rbp,%r14,8), %rdi
	movq	%rax, (%rbp,%r14,8)
	movq	%rdi, (%rbp,%rdx,8)
	incq	%r14
	decq	%rsi
	addq	$4, %rcx
	cmpq	%rbx, %r14
	jl	.LBB8_13
	jmp	.LBB8_14
.LBB8_15:
	xorl	%eax, %eax
	addq	$4136, %rsp
	.cfi_def_cfa_offset 56
	popq	%rbx
	.cfi_def_cfa_offset 48
	popq	%r12
	.cfi_def_cfa_offset 40
	popq	%r13
	.cfi_def_cfa_offset 32
	popq	%r14
	.cfi_def_cfa_offset 24
	popq	%r15
	.cfi_def_cfa_offset 16
	popq	%rbp
	.cfi_def_cfa_offset 8
	retq
.Lfunc_end8:
	.size	tf2hlo_philox_permutation_s64, .Lfunc_end8-tf2hlo_philox_permutation_s64
	.cfi_endproc

	.section	".note.GNU-stack","",@progbits
