// Command ptxgen translates a package's params.go to params.cuh, and compiles each of its .cu files to PTX.
// It needs nvcc only for a file whose PTX is out of date. With -report it also prints each kernel's
// registers and spills, and with -check it writes no PTX but fails unless all is current.
package main

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/ortgo/ortgo/providers/cuda/internal/driver/gpu"
	"github.com/ortgo/ortgo/providers/cuda/internal/testing/toolkit"
)

var (
	report   = flag.Bool("report", false, "print each kernel's use of registers and memory")
	checking = flag.Bool("check", false, "compile every source, and compare with its PTX")
)

func main() {
	log.SetFlags(0)
	flag.Parse()
	if err := generate(); err != nil {
		log.Fatal(err)
	}
}

func generate() error {
	header, err := translate(".")
	if err != nil {
		return err
	}
	if err := os.WriteFile("params.cuh", header, 0o644); err != nil {
		return err
	}
	sources, err := filepath.Glob("*.cu")
	for _, source := range sources {
		for _, arch := range toolkit.Archs {
			if err := update(source, arch); err != nil {
				return fmt.Errorf("%s for sm_%d: %w", source, arch, err)
			}
		}
	}
	return err
}

func update(source string, arch int) error {
	stamp, current, err := toolkit.Stamp(source, arch)
	target := toolkit.PTXOf(source, arch)
	switch {
	case err != nil:
	case *checking && !current:
		err = errors.New("the PTX is out of date: run go generate")
	case *checking:
		err = compare(source, target, arch)
	case !current:
		err = write(source, target, stamp, arch)
	}
	if err == nil && *report {
		_, err = run("ptxas", "-v", fmt.Sprintf("-arch=sm_%d", arch), "-o", os.DevNull, target)
	}
	return err
}

func compile(source string, arch int) (string, error) {
	ptx, err := run("nvcc", "-ptx", "-std=c++17", "-Werror=all-warnings", fmt.Sprintf("-arch=compute_%d", arch), "-I", toolkit.Include(), "-o", "/dev/stdout", source)
	if err == nil && !strings.Contains(ptx, "\n.version "+toolkit.PTXVersion+"\n") {
		err = fmt.Errorf("nvcc must make PTX %s, which the oldest supported driver reads", toolkit.PTXVersion)
	}
	return ptx, err
}

var declaration = regexp.MustCompile(`(?m)^(\.version|\.target|\.visible \.entry|\.maxntid|\t\.param \.align).*`)

// compare cannot ask for equal text, because nvcc orders some instructions differently from run to run.
// The stamp shows that the source is the same, so it is left to check the kernels' declarations and the syntax.
func compare(source, target string, arch int) error {
	fresh, err := compile(source, arch)
	if err != nil {
		return err
	}
	committed, err := os.ReadFile(target)
	if err != nil {
		return err
	}
	if !slices.Equal(declaration.FindAllString(fresh, -1), declaration.FindAllString(string(committed), -1)) {
		return errors.New("the PTX declares other kernels than the source: delete it, and run go generate")
	}
	if twin := gpu.WithBFloat16(committed); arch >= 80 && !bytes.Equal(twin, committed) {
		if err := assembleBFloat16(twin, arch); err != nil {
			return err
		}
	}
	return assemble(target, arch)
}

func assemble(file string, arch int) error {
	_, err := run("ptxas", "-O0", fmt.Sprintf("-arch=sm_%d", arch), "-o", os.DevNull, file)
	return err
}

func assembleBFloat16(ptx []byte, arch int) error {
	if bytes.Contains(ptx, []byte(".f16")) {
		return errors.New("an instruction for float16 has no twin in gpu.WithBFloat16")
	}
	file, err := os.CreateTemp("", "*.ptx")
	if err != nil {
		return err
	}
	_, err = file.Write(ptx)
	return errors.Join(err, file.Close(), assemble(file.Name(), arch), os.Remove(file.Name()))
}

func write(source, target, stamp string, arch int) error {
	ptx, err := compile(source, arch)
	if err != nil {
		return err
	}
	// Blank lines are a tenth of the size.
	lines := strings.FieldsFunc(ptx, func(r rune) bool { return r == '\n' })
	if err := os.MkdirAll(filepath.Dir(target), 0o755); err != nil {
		return err
	}
	return os.WriteFile(target, []byte(stamp+strings.Join(lines, "\n")+"\n"), 0o644)
}

func run(tool string, args ...string) (string, error) {
	if err := toolkit.Check(); err != nil {
		return "", err
	}
	command := exec.Command(filepath.Join(toolkit.Home(), "bin", tool), args...)
	command.Stderr = os.Stderr
	output, err := command.Output()
	return string(output), err
}
