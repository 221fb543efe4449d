#include "textflag.h"

// MASKS leaves in out, for each of 16 bytes, the buckets that both of its halves allow.
#define MASKS(offset, low, high, out) \
	FMOVQ offset(R4), F12             \
	VUSHR $4, V12.B16, V13.B16        \
	VAND  V8.B16, V12.B16, V12.B16    \
	VTBL  V12.B16, [low.B16], V12.B16  \
	VTBL  V13.B16, [high.B16], V13.B16 \
	VAND  V13.B16, V12.B16, out.B16

// func skipNEON(halves *[4][2][16]byte, text *byte, last int) int
TEXT ·skipNEON(SB), NOSPLIT, $0-32
	MOVD   halves+0(FP), R0
	MOVD   text+8(FP), R1
	MOVD   last+16(FP), R2
	VLD1.P 64(R0), [V0.B16, V1.B16, V2.B16, V3.B16]
	VLD1   (R0), [V4.B16, V5.B16, V6.B16, V7.B16]
	VMOVI  $15, V8.B16
	MOVD   $0, R3

loop:
	ADD  R3, R1, R4
	MASKS(0, V0, V1, V10)
	MASKS(1, V2, V3, V11)
	VAND V11.B16, V10.B16, V10.B16
	MASKS(2, V4, V5, V11)
	VAND V11.B16, V10.B16, V10.B16
	MASKS(3, V6, V7, V11)
	VAND V11.B16, V10.B16, V10.B16
	VMOV V10.D[0], R5
	VMOV V10.D[1], R6
	CBNZ R5, found
	CBNZ R6, upper
	ADD  $16, R3
	CMP  R2, R3
	BLE  loop
	B    done

upper:
	ADD  $8, R3
	MOVD R6, R5

found:
	// The first byte that is not zero.
	RBIT R5, R5
	CLZ  R5, R5
	ADD  R5>>3, R3, R3

done:
	MOVD R3, ret+24(FP)
	RET
