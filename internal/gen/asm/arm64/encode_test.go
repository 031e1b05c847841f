package arm64

import (
	"encoding/binary"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/arch/arm64/arm64asm"
)

type sample struct {
	word uint32
	text string
}

// samples gives every operand each of its values, with the others random.
func samples(form *Form) (list []sample) {
	random := rand.New(rand.NewPCG(1, uint64(form.word)))
	for varied, span := range form.fields {
		for value := span.low; value <= span.high; value++ {
			operands := make([]any, len(form.fields))
			for i, field := range form.fields {
				n := field.low + random.IntN(field.high-field.low+1)
				if i == varied {
					n = value
				}
				operands[i] = map[any]any{V(0): V(n), R(0): R(n), 0: n}[field.kind]
			}
			// Disassemblers call this one MOV.
			if form != ORR || operands[1] != operands[2] {
				word, text := form.encode(operands...)
				list = append(list, sample{word, text})
			}
		}
	}
	return list
}

var hexadecimal = regexp.MustCompile(`0x[0-9a-f]+`)

func normal(text string) string {
	return hexadecimal.ReplaceAllStringFunc(strings.Join(strings.Fields(text), ""), func(digits string) string {
		value, _ := strconv.ParseInt(digits, 0, 64)
		return strconv.FormatInt(value, 10)
	})
}

func expect(t *testing.T, s sample, disassembled string) {
	t.Helper()
	if normal(disassembled) != normal(s.text) {
		t.Errorf("%08x is %q, not %q", s.word, disassembled, s.text)
	}
}

func TestEveryFormDisassemblesToItsText(t *testing.T) {
	var all []sample
	var unknown []string
	for _, form := range forms {
		list := samples(form)
		all = append(all, list...)
		for _, s := range list {
			instruction, err := arm64asm.Decode(binary.LittleEndian.AppendUint32(nil, s.word))
			if err != nil {
				unknown = append(unknown, s.text)
				break
			}
			expect(t, s, arm64asm.GNUSyntax(instruction))
		}
	}
	for _, text := range unknown {
		// Package arm64asm ends at Armv8.0.
		if !strings.HasPrefix(text, "sdot") && !strings.HasPrefix(text, "bfdot") && !strings.HasPrefix(text, "usmmla") {
			t.Errorf("%q is encoded as no instruction", text)
		}
	}
	t.Run("objdump", func(t *testing.T) {
		for i, line := range objdump(t, all) {
			expect(t, all[i], line)
		}
	})
}

func objdump(t *testing.T, list []sample) (lines []string) {
	tool, err := exec.LookPath("aarch64-linux-gnu-objdump")
	if err != nil {
		t.Skip("install binutils-aarch64-linux-gnu to check the instructions after Armv8.0")
	}
	var code []byte
	for _, s := range list {
		code = binary.LittleEndian.AppendUint32(code, s.word)
	}
	path := filepath.Join(t.TempDir(), "code")
	if err := os.WriteFile(path, code, 0o600); err != nil {
		t.Fatal(err)
	}
	output, err := exec.Command(tool, "-D", "-b", "binary", "-m", "aarch64", "--no-show-raw-insn", path).Output()
	if err != nil {
		t.Fatal(err)
	}
	for _, match := range regexp.MustCompile(`(?m)^ *[0-9a-f]+:\t(.*)$`).FindAllStringSubmatch(string(output), -1) {
		lines = append(lines, match[1])
	}
	if len(lines) != len(list) {
		t.Fatalf("%d instructions for %d words", len(lines), len(list))
	}
	return lines
}

func TestBadOperandsAreRefused(t *testing.T) {
	for _, operands := range [][]any{{V(0), V(1), V(2)}, {V(0), V(1), V(2), 4}, {V(32), V(1), V(2), 0}, {V(0), R(1), V(2), 0}} {
		func() {
			defer func() {
				if recover() == nil {
					t.Errorf("%v were encoded", operands)
				}
			}()
			FMLALane.encode(operands...)
		}()
	}
}

func TestReservedRegistersAreNeverHandedOut(t *testing.T) {
	var f File
	for _, r := range f.Registers(25) {
		if r == Temp || r == 18 || r > 26 {
			t.Errorf("got %v", r)
		}
	}
	defer func() {
		if recover() == nil {
			t.Error("got a 26th register")
		}
	}()
	f.Register()
}
