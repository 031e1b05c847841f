// Package argblock generates kernels whose only argument is a pointer to a Go struct. Field offsets
// come from the compiler's go_asm.h, so the struct is declared once, in the kernel's package.
package argblock

import (
	"flag"
	"fmt"
	"go/token"
	"go/types"
	"os"

	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/gotypes"
	"github.com/mmcloughlin/avo/ir"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// File is an assembly file under construction.
type File struct {
	*build.Context
	block  string
	labels int
}

// NewFile starts a file for amd64.
func NewFile() *File {
	f := &File{Context: build.NewContext()}
	f.ConstraintExpr("amd64,!noasm")
	return f
}

// Kernel starts a function that takes a pointer to the named struct, and keeps that pointer in DI.
func (f *File) Kernel(name, block, doc string) {
	pkg := types.NewPackage("kernel", "kernel")
	named := types.NewNamed(types.NewTypeName(token.NoPos, pkg, block, nil), types.NewStruct(nil, nil), nil)
	parameters := types.NewTuple(types.NewParam(token.NoPos, pkg, "job", types.NewPointer(named)))
	f.Function(name)
	f.Attributes(attr.NOSPLIT)
	f.Pragma("noescape")
	f.Doc(name + " " + doc)
	f.Signature(gotypes.NewSignature(pkg, types.NewSignatureType(nil, nil, nil, parameters, nil, false)))
	f.Load(f.Param("job"), reg.RDI)
	f.block, f.labels = block, 0
}

// Field addresses a field of the argument.
func (f *File) Field(name string) operand.Mem {
	return operand.Mem{Symbol: operand.Symbol{Name: f.block + "_" + name}, Base: reg.RDI}
}

// Return ends a kernel.
func (f *File) Return() {
	f.VZEROUPPER()
	f.RET()
}

// NewLabel returns a label that the current kernel has not used.
func (f *File) NewLabel(name string) operand.LabelRef {
	f.labels++
	return operand.LabelRef(fmt.Sprintf("%s%d", name, f.labels))
}

// Place puts a label at the current position.
func (f *File) Place(label operand.LabelRef) { f.Label(string(label)) }

// Align pads to a cache line, ahead of a hot loop.
func (f *File) Align() {
	f.Instruction(&ir.Instruction{Opcode: "PCALIGN", Operands: []operand.Op{operand.U8(64)}})
}

// Repeat runs body as often as counter says, which is at least once, and leaves counter zero.
func (f *File) Repeat(name string, counter operand.Op, body func()) {
	top := f.NewLabel(name)
	f.Place(top)
	body()
	f.DECQ(counter)
	f.JNE(top)
}

// If runs body unless the 64-bit value is zero.
func (f *File) If(value operand.Op, body func()) {
	skip := f.NewLabel("skip")
	f.CMPQ(value, operand.U8(0))
	f.JE(skip)
	body()
	f.Place(skip)
}

// IfElse runs otherwise if the 64-bit value is zero, and body if not.
func (f *File) IfElse(value operand.Op, body, otherwise func()) {
	done := f.NewLabel("done")
	f.If(value, func() {
		body()
		f.JMP(done)
	})
	otherwise()
	f.Place(done)
}

// Write generates the files that the command line names.
func (f *File) Write() {
	set := flag.NewFlagSet(os.Args[0], flag.ExitOnError)
	flags := build.NewFlags(set)
	_ = set.Parse(os.Args[1:]) // exits on an error
	if file, err := f.Result(); err == nil {
		file.Includes = append(file.Includes, "go_asm.h")
	}
	os.Exit(build.Main(flags.Config(), f.Context))
}

// Y lists the vector registers.
var Y = []reg.VecPhysical{
	reg.Y0, reg.Y1, reg.Y2, reg.Y3, reg.Y4, reg.Y5, reg.Y6, reg.Y7,
	reg.Y8, reg.Y9, reg.Y10, reg.Y11, reg.Y12, reg.Y13, reg.Y14, reg.Y15,
}

// Assign copies 64 bits through AX.
func (f *File) Assign(from, to operand.Mem) {
	f.MOVQ(from, reg.RAX)
	f.MOVQ(reg.RAX, to)
}

// Variable copies a 64-bit field to the stack, so that a kernel leaves its argument as it was.
func (f *File) Variable(field string) operand.Mem {
	local := f.AllocLocal(8)
	f.Assign(f.Field(field), local)
	return local
}

// Finish addresses a field of the kernelarg.Finish that the argument holds in its field finish.
func (f *File) Finish(name string) operand.Mem {
	return f.Field("finish").Offset(map[string]int{"Bias": 0, "Residual": 8, "Clamp": 16, "Min": 24, "Max": 28}[name])
}

// Clamp applies the bounds of the argument's finish, if it has any. NaN stays NaN.
func (f *File) Clamp(values []reg.VecPhysical, bound reg.VecPhysical) {
	f.If(f.Finish("Clamp"), func() {
		f.VBROADCASTSS(f.Finish("Min"), bound)
		for _, value := range values {
			f.VMAXPS(value, bound, value)
		}
		f.VBROADCASTSS(f.Finish("Max"), bound)
		for _, value := range values {
			f.VMINPS(value, bound, value)
		}
	})
}
