package arm64

// Arithmetic on four float32. FMIN and FMAX give NaN if either operand is, and FMAXNM the other operand.
var (
	FADD   = three(0x4e20d400, "fadd", "4s")
	FSUB   = three(0x4ea0d400, "fsub", "4s")
	FMUL   = three(0x6e20dc00, "fmul", "4s")
	FDIV   = three(0x6e20fc00, "fdiv", "4s")
	FMIN   = three(0x4ea0f400, "fmin", "4s")
	FMAX   = three(0x4e20f400, "fmax", "4s")
	FMAXNM = three(0x4e20c400, "fmaxnm", "4s")
	FMLA   = three(0x4e20cc00, "fmla", "4s")
	FMLS   = three(0x4ea0cc00, "fmls", "4s")
	FCMEQ  = three(0x4e20e400, "fcmeq", "4s")
	FCMGT  = three(0x6ea0e400, "fcmgt", "4s")
	FSQRT  = two(0x6ea1f800, "fsqrt", "4s", "4s")
	FNEG   = two(0x6ea0f800, "fneg", "4s", "4s")
	FRINTN = two(0x4e218800, "frintn", "4s", "4s")
	FRINTM = two(0x4e219800, "frintm", "4s", "4s")
	FRINTP = two(0x4ea18800, "frintp", "4s", "4s")

	FMULLane = byElement(0x4f809000, "fmul", "4s", "s")
	FMLALane = byElement(0x4f801000, "fmla", "4s", "s")
	FMLSLane = byElement(0x4f805000, "fmls", "4s", "s")
)

// Arithmetic on four int32.
var (
	ADD      = three(0x4ea08400, "add", "4s")
	SUB      = three(0x6ea08400, "sub", "4s")
	SMIN     = three(0x4ea06c00, "smin", "4s")
	CMTST    = three(0x4ea08c00, "cmtst", "4s")
	MLSLane  = byElement(0x6f804000, "mls", "4s", "s")
	CMLTZero = form(0x4ea0a800, "cmlt v%d.4s, v%d.4s, #0", vd, vn)
	SHL      = form(0x4f005400, "shl v%d.4s, v%d.4s, #%d", vd, vn, leftShift(32))
	SSHR     = form(0x4f000400, "sshr v%d.4s, v%d.4s, #%d", vd, vn, rightShift(32))
)

// Arithmetic on narrower integers. The maps go by the bytes in a lane.
var (
	SUBBytes  = three(0x6e208400, "sub", "16b")
	UMINBytes = three(0x6e206c00, "umin", "16b")
	UMAXBytes = three(0x6e206400, "umax", "16b")
	USHRBytes = form(0x6f000400, "ushr v%d.16b, v%d.16b, #%d", vd, vn, rightShift(8))
	SQADD     = bySize(0x4e200c00, "sqadd")
	SQSUB     = bySize(0x4e202c00, "sqsub")
	SMLAL     = Halves{form(0x0e608000, "smlal v%d.4s, v%d.4h, v%d.4h", vd, vn, vm), form(0x4e608000, "smlal2 v%d.4s, v%d.8h, v%d.8h", vd, vn, vm)}

	// These add four products of signed bytes to each int32. They are optional from Armv8.2 on.
	SDOT     = form(0x4e809400, "sdot v%d.4s, v%d.16b, v%d.16b", vd, vn, vm)
	SDOTLane = byElement(0x4f80e000, "sdot", "16b", "4b")
	// USMMLA, of i8mm, adds the product of 2×8 unsigned and 8×2 signed bytes to 2×2 int32.
	USMMLA = form(0x4e80ac00, "usmmla v%d.4s, v%d.16b, v%d.16b", vd, vn, vm)

	// BFDOTLane adds two products of bfloat16 to each float32. It is optional from Armv8.2 on.
	BFDOTLane = byElement(0x4f40f000, "bfdot", "8h", "2h")
)

// Operations on bits. BSL takes the condition in its destination; BIT and BIF take it last, and
// insert their source where it is set, or clear.
var (
	AND = three(0x4e201c00, "and", "16b")
	ORR = three(0x4ea01c00, "orr", "16b")
	EOR = three(0x6e201c00, "eor", "16b")
	BSL = three(0x6e601c00, "bsl", "16b")
	BIT = three(0x6ea01c00, "bit", "16b")
	BIF = three(0x6ee01c00, "bif", "16b")
	MVN = two(0x6e205800, "mvn", "16b", "16b")
)

// Moves within and between registers. The maps go by the bytes in a lane.
var (
	MOV      = form(0x4ea01c00, "mov v%d.16b, v%d.16b", vd, vnTwice)
	Zero     = form(0x6f00e400, "movi v%d.2d, #0", vd)
	DUPLane  = form(0x4e040400, "dup v%d.4s, v%d.s[%d]", vd, vn, at(0, 3, 19))
	SignBits = form(0x4f04e400, "movi v%d.16b, #128", vd)
	DUPByte  = form(0x4e010400, "dup v%d.16b, v%d.b[0]", vd, vn)
	DUPHalf  = form(0x4e020400, "dup v%d.8h, v%d.h[0]", vd, vn)
	TBL      = form(0x4e000000, "tbl v%d.16b, {v%d.16b}, v%d.16b", vd, vn, vm)
	EXT      = form(0x6e000000, "ext v%d.16b, v%d.16b, v%d.16b, #%d", vd, vn, vm, at(0, 15, 11))
	ZIP1     = bySize(0x4e003800, "zip1")
	ZIP2     = bySize(0x4e007800, "zip2")
	UZP1     = bySize(0x4e001800, "uzp1")
	UZP2     = bySize(0x4e005800, "uzp2")
)

// Conversions. The maps go by the bytes in a lane of the source.
var (
	SCVTF  = two(0x4e21d800, "scvtf", "4s", "4s")
	FCVTZS = map[int]*Form{4: two(0x4ea1b800, "fcvtzs", "4s", "4s"), 8: two(0x4ee1b800, "fcvtzs", "2d", "2d")}
	FCVTNS = two(0x4e21a800, "fcvtns", "4s", "4s")
	SQXTN  = Halves{two(0x0e614800, "sqxtn", "4h", "4s"), two(0x4e614800, "sqxtn2", "8h", "4s")}
	SQXTUN = Halves{two(0x2e212800, "sqxtun", "8b", "8h"), two(0x6e212800, "sqxtun2", "16b", "8h")}
	FCVTL  = map[int]Halves{2: widening(0x0e217800, "fcvtl", 2, ""), 4: widening(0x0e617800, "fcvtl", 4, "")}
	FCVTN  = Halves{two(0x0e216800, "fcvtn", "4h", "4s"), two(0x4e216800, "fcvtn2", "8h", "4s")}
	SXTL   = map[int]Halves{1: widening(0x0f08a400, "sxtl", 1, ""), 2: widening(0x0f10a400, "sxtl", 2, "")}
	UXTL   = map[int]Halves{1: widening(0x2f08a400, "uxtl", 1, ""), 2: widening(0x2f10a400, "uxtl", 2, "")}
	SHLL   = widening(0x2e613800, "shll", 2, ", #16")
)

// Loads and stores at the sum of two registers.
var (
	LDRQ = form(0x3ce06800, "ldr q%d, [x%d, x%d]", vd, rn, rm)
	LDRS = form(0xbc606800, "ldr s%d, [x%d, x%d]", vd, rn, rm)
)
