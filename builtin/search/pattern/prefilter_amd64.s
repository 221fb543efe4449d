#include "textflag.h"

// MASKS leaves in out, for each of 32 bytes, the buckets that both of its halves allow.
#define MASKS(offset, low, high, out) \
	VMOVDQU offset(SI)(AX*1), out \
	VPSRLW  $4, out, Y12          \
	VPAND   Y8, out, out          \
	VPAND   Y8, Y12, Y12          \
	VPSHUFB out, low, out         \
	VPSHUFB Y12, high, Y12        \
	VPAND   Y12, out, out

// func skipAVX2(halves *[4][2][16]byte, text *byte, last int) int
TEXT ·skipAVX2(SB), NOSPLIT, $0-32
	MOVQ           halves+0(FP), DI
	MOVQ           text+8(FP), SI
	MOVQ           last+16(FP), DX
	VBROADCASTI128 0(DI), Y0
	VBROADCASTI128 16(DI), Y1
	VBROADCASTI128 32(DI), Y2
	VBROADCASTI128 48(DI), Y3
	VBROADCASTI128 64(DI), Y4
	VBROADCASTI128 80(DI), Y5
	VBROADCASTI128 96(DI), Y6
	VBROADCASTI128 112(DI), Y7
	MOVL           $0x0F, AX
	VMOVD          AX, X8
	VPBROADCASTB   X8, Y8
	VPXOR          Y9, Y9, Y9
	XORQ           AX, AX

loop:
	MASKS(0, Y0, Y1, Y10)
	MASKS(1, Y2, Y3, Y11)
	VPAND     Y11, Y10, Y10
	MASKS(2, Y4, Y5, Y11)
	VPAND     Y11, Y10, Y10
	MASKS(3, Y6, Y7, Y11)
	VPAND     Y11, Y10, Y10
	VPCMPEQB  Y9, Y10, Y10
	VPMOVMSKB Y10, BX
	XORL      $-1, BX
	JNZ       found
	ADDQ      $32, AX
	CMPQ      AX, DX
	JLE       loop
	JMP       done

found:
	BSFL BX, BX
	ADDQ BX, AX

done:
	VZEROUPPER
	MOVQ AX, ret+24(FP)
	RET
