// Instructions that arm64asm lacks.
	.arch	armv8.5-a
	bti	c
	bti	jc
	paciasp
	autibsp
	xpaclri
	xpaci	x3
	pacia	x1, sp
	autdb	x2, x4
	retaa
	retab
	braa	x1, x2
	blraaz	x8
	blrab	x3, sp
	ldadd	w0, w1, [x2]
	ldaddal	x0, x1, [sp]
	ldclrlb	w3, wzr, [x4]
	ldsetah	w3, w5, [x4]
	ldumax	x9, x10, [x11]
	stadd	x1, [x2]
	swpal	w0, w0, [x1]
	cas	x0, x1, [x2]
	casalb	w0, w1, [x2]
	caspal	x0, x1, x2, x3, [x4]
	casp	w4, w5, w6, w7, [x4]
	ldapr	x0, [x1]
	ldaprh	w0, [x1]
	mrs	x0, tpidr_el0
	msr	fpcr, x1
	mrs	x2, cntvct_el0
	csdb
	udf	#7
