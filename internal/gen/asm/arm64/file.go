// Package arm64 writes NEON kernels, for which avo has nothing. Scalar instructions and most loads go
// to Go's assembler as text. It lacks much of the vector arithmetic, so all of that is encoded here.
package arm64

import (
	"bytes"
	"fmt"
	"go/format"
	"log"
	"math/bits"
	"os"
	"strings"

	"github.com/mmcloughlin/avo/gotypes"
)

// R is a general register.
type R int

// V is a vector register.
type V int

func (r R) String() string { return fmt.Sprintf("R%d", int(r)) }

// String is the name by which Go's loads and stores know the register.
func (v V) String() string { return fmt.Sprintf("F%d", int(v)) }

// At addresses the memory some bytes after the register's value.
func (r R) At(bytes int) Mem { return Mem{r, bytes} }

// Times is the register scaled by a power of two, as the first operand of ADD or SUB.
func (r R) Times(factor uint) string { return fmt.Sprintf("%v<<%d", r, bits.TrailingZeros(factor)) }

// Mem is an address.
type Mem struct {
	Base   R
	Offset int
}

func (m Mem) String() string { return fmt.Sprintf("%d(%v)", m.Offset, m.Base) }

// Temp belongs to no kernel: any method of File may overwrite it.
const Temp R = 17

// VectorBytes is the size of a vector register.
const VectorBytes = 16

// Vectors lists the vector registers from first up to end.
func Vectors(first, end int) (list []V) {
	for v := first; v < end; v++ {
		list = append(list, V(v))
	}
	return list
}

// File is an assembly file under construction, with the Go file that declares its functions.
type File struct {
	assembly, source bytes.Buffer
	constants        [][4]uint32

	// Of the current function.
	signature *gotypes.Signature
	block     string
	job       R
	next      R
	labels    int
}

// Function starts a function with a signature such as "func(x *float32, n int)". The doc may be empty.
func (f *File) Function(name, signature, doc string) {
	parsed, err := gotypes.ParseSignature(signature)
	if err != nil {
		log.Fatal(err)
	}
	f.start(name, signature, doc, parsed)
}

// Kernel starts a function that takes a pointer to the named struct, whose offsets come from go_asm.h.
func (f *File) Kernel(name, block, doc string) {
	f.FunctionOver(name, "func(job *"+block+")", block, doc)
}

// FunctionOver starts a function whose parameter job points to the named struct.
func (f *File) FunctionOver(name, signature, block, doc string) {
	parsed, err := gotypes.ParseSignature(strings.Replace(signature, "*"+block, "*byte", 1))
	if err != nil {
		log.Fatal(err)
	}
	f.start(name, signature, doc, parsed)
	f.block, f.job = block, f.Integer("job")
}

func (f *File) start(name, signature, doc string, parsed *gotypes.Signature) {
	if doc != "" {
		f.Declare("// %s %s\n//", name, doc)
	}
	f.Declare("//go:noescape\nfunc %s%s\n", name, strings.TrimPrefix(signature, "func"))
	fmt.Fprintf(&f.assembly, "\nTEXT ·%s(SB), NOSPLIT, $0-%d\n", name, parsed.Bytes())
	f.signature, f.next, f.labels = parsed, 0, 0
}

// Declare adds a line to the Go file.
func (f *File) Declare(format string, arguments ...any) {
	fmt.Fprintf(&f.source, format+"\n", arguments...)
}

// Register returns a general register that the current function has not used. It leaves out R18,
// which is the platform's, and R27 to R30, which are the assembler's and the runtime's.
func (f *File) Register() R {
	if f.next == Temp {
		f.next = 19
	}
	if f.next == 27 {
		panic("out of general registers")
	}
	f.next++
	return f.next - 1
}

// Registers returns several.
func (f *File) Registers(count int) []R {
	list := make([]R, count)
	for i := range list {
		list[i] = f.Register()
	}
	return list
}

func address(c gotypes.Component) string {
	resolved, err := c.Resolve()
	if err != nil {
		log.Fatal(err)
	}
	return resolved.Addr.Asm()
}

// Parameter addresses a parameter.
func (f *File) Parameter(name string) string { return address(f.signature.Params().Lookup(name)) }

// Result addresses a result.
func (f *File) Result(index int) string { return address(f.signature.Results().At(index)) }

// Field addresses a field of the job. An offset within it may follow its name, as in "sources+8".
func (f *File) Field(name string) string { return fmt.Sprintf("(%s_%s)(%v)", f.block, name, f.job) }

// Integer loads a 64-bit parameter into a new register.
func (f *File) Integer(name string) R { return f.Get(f.Parameter(name), f.Register()) }

// Variable loads a 64-bit field into a new register.
func (f *File) Variable(name string) R { return f.Get(f.Field(name), f.Register()) }

// Get moves 64 bits into a register, and returns that.
func (f *File) Get(from any, to R) R {
	f.Go("MOVD", from, to)
	return to
}

// Go writes an instruction that Go's assembler knows, destination last. An int is an immediate.
func (f *File) Go(opcode string, operands ...any) {
	texts := make([]string, len(operands))
	for i, operand := range operands {
		texts[i] = fmt.Sprint(operand)
		if isImmediate(operand) {
			texts[i] = "$" + texts[i]
		}
	}
	fmt.Fprintf(&f.assembly, "\t%s\n", strings.TrimSpace(opcode+" "+strings.Join(texts, ", ")))
}

func isImmediate(operand any) bool {
	_, ok := operand.(int)
	return ok
}

// Do encodes an instruction, destination first.
func (f *File) Do(form *Form, operands ...any) {
	word, text := form.encode(operands...)
	fmt.Fprintf(&f.assembly, "\tWORD $0x%08x // %s\n", word, text)
}

// Write saves stem_arm64.s and stem_arm64.go.
func (f *File) Write(stem, pkg string) {
	const header = "// Code generated by internal/gen/asm. DO NOT EDIT.\n\n//go:build !noasm\n\n"
	f.writeConstants()
	source, err := format.Source(fmt.Appendf(nil, "%spackage %s\n\n%s", header, pkg, &f.source))
	if err == nil {
		err = os.WriteFile(stem+"_arm64.go", source, 0o644)
	}
	if err == nil {
		err = os.WriteFile(stem+"_arm64.s", fmt.Appendf(nil, "%s#include \"textflag.h\"\n#include \"go_asm.h\"\n%s", header, &f.assembly), 0o644)
	}
	if err != nil {
		log.Fatal(err)
	}
}
