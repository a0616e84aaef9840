//go:build !cgo

#include "textflag.h"

// See ignoredAtStart.
DATA _cgo_sigaction(SB)/8, $noteIgnored<>(SB)
GLOBL _cgo_sigaction(SB), NOPTR, $8

// int noteIgnored(int signal, const struct sigaction *new, struct sigaction *old), by C's calling convention
TEXT noteIgnored<>(SB), NOSPLIT|NOFRAME, $0
	TESTQ	SI, SI
	JNE	decline
	MOVQ	$8, R10 // the size of a mask
	MOVQ	$13, AX // rt_sigaction
	SYSCALL
	TESTQ	AX, AX
	JNE	decline
	CMPQ	(DX), $1 // SIG_IGN
	JNE	done
	LEAQ	·ignoredAtStart(SB), DX
	MOVB	$1, (DX)(DI*1)
done:
	RET
decline:
	MOVL	$22, AX // EINVAL, at which the runtime makes the call itself
	RET
