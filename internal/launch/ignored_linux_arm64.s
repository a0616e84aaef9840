//go:build !cgo

#include "textflag.h"

// See ignoredAtStart.
DATA _cgo_sigaction(SB)/8, $noteIgnored<>(SB)
GLOBL _cgo_sigaction(SB), NOPTR, $8

// int noteIgnored(int signal, const struct sigaction *new, struct sigaction *old), by C's calling convention
TEXT noteIgnored<>(SB), NOSPLIT|NOFRAME, $0
	CBNZ	R1, decline
	MOVD	R0, R4
	MOVD	$8, R3 // the size of a mask
	MOVD	$134, R8 // rt_sigaction
	SVC
	CBNZ	R0, decline
	MOVD	(R2), R1
	CMP	$1, R1 // SIG_IGN
	BNE	done
	MOVD	$·ignoredAtStart(SB), R2
	MOVB	R1, (R2)(R4)
done:
	RET
decline:
	MOVD	$22, R0 // EINVAL, at which the runtime makes the call itself
	RET
