package argblock

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func TestVEXAgreesWithTheDisassembler(t *testing.T) {
	cases := map[string][]byte{
		"vpdpbusd %ymm1,%ymm2,%ymm3":                 encodeVEX(opcodeVPDPBUSD, reg.Y1, reg.Y2, reg.Y3),
		"vpdpbusd %ymm15,%ymm8,%ymm12":               encodeVEX(opcodeVPDPBUSD, reg.Y15, reg.Y8, reg.Y12),
		"vpdpwssd %xmm9,%xmm0,%xmm7":                 encodeVEX(opcodeVPDPWSSD, reg.X9, reg.X0, reg.X7),
		"vpdpwssd -0x80(%r13,%r12,8),%ymm14,%ymm0":   encodeVEX(opcodeVPDPWSSD, operand.Mem{Base: reg.R13, Index: reg.R12, Scale: 8, Disp: -128}, reg.Y14, reg.Y0),
		"vpdpbusd 0x80(%rsp),%ymm5,%ymm10":           encodeVEX(opcodeVPDPBUSD, operand.Mem{Base: reg.RSP, Disp: 128}, reg.Y5, reg.Y10),
		"vpdpbusd 0x0(%rbp,%riz,1),%ymm5,%ymm10":     encodeVEX(opcodeVPDPBUSD, operand.Mem{Base: reg.RBP}, reg.Y5, reg.Y10),
		"vpdpbusd 0x1000(%rbx,%rax,1),%ymm11,%ymm13": encodeVEX(opcodeVPDPBUSD, operand.Mem{Base: reg.RBX, Index: reg.RAX, Scale: 1, Disp: 4096}, reg.Y11, reg.Y13),

		"ldtilecfg 0x0(%rax,%riz,1)":         ldTileCfg.encode(operand.Mem{Base: reg.RAX}, 0, 0),
		"tilerelease":                        tileRelease.encode(Tile(0), 0, 0),
		"tilezero %tmm3":                     tileZero.encode(Tile(0), 0, 3),
		"tileloadd 0x0(%r9,%r12,1),%tmm5":    tileLoadD.encode(operand.Mem{Base: reg.R9, Index: reg.R12, Scale: 1}, 0, 5),
		"tilestored %tmm2,0x840(%r8,%rbx,1)": tileStoreD.encode(operand.Mem{Base: reg.R8, Index: reg.RBX, Scale: 1, Disp: 0x840}, 0, 2),
		"tdpbf16ps %tmm7,%tmm4,%tmm1":        tdpBF16PS.encode(Tile(4), 7, 1),
		"tdpbusd %tmm6,%tmm5,%tmm2":          tdpBUSD.encode(Tile(5), 6, 2),
	}
	for want, code := range cases {
		path := filepath.Join(t.TempDir(), "code")
		if err := os.WriteFile(path, code, 0o600); err != nil {
			t.Fatal(err)
		}
		text, err := exec.Command("objdump", "-D", "-b", "binary", "-m", "i386:x86-64", path).Output()
		if err != nil {
			t.Skipf("GNU objdump for x86-64 is needed: %v", err)
		}
		if strings.HasPrefix(want, "v") {
			want = "{vex} " + want
		}
		if !strings.Contains(string(text), "\t"+want+"\n") {
			t.Errorf("want %s, got\n%s", want, text)
		}
	}
}
