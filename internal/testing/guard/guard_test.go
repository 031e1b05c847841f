//go:build unix

package guard

import (
	"bytes"
	"io/fs"
	"os"
	"path"
	"runtime/debug"
	"slices"
	"testing"
	"unsafe"

	"github.com/ortgo/ortgo/internal/platform/isa"
)

var sink int32

func faults(values []int32, index int) (faulted bool) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() { faulted = recover() != nil }()
	sink = *(*int32)(unsafe.Add(unsafe.Pointer(&values[0]), 4*index))
	return false
}

func TestTheNextElementFaults(t *testing.T) {
	defer func() { atStart = false }()
	for _, outside := range []int{3, -1} {
		atStart = outside < 0
		values := []int32{1, 2, 3, 4}[:3]
		plan := struct {
			whole, tail, given []int32
			last               *int32
		}{values, values[1:], Make[int32](t, 3), &values[2]}
		given := &plan.given[0]
		Move(t, &plan)
		if !faults(plan.whole, outside) || !faults(plan.given, outside) || faults(plan.whole, 0) || faults(plan.whole, 2) {
			t.Errorf("the guard is not at element %d", outside)
		}
		if !slices.Equal(plan.whole, values) || &plan.tail[1] != plan.last || &plan.whole[2] != plan.last || &plan.given[0] != given {
			t.Errorf("moving gave %v", plan)
		}
	}
}

type job struct {
	count              int
	in, out, bias, sum *int32
}

func tested(j *job) {
	*j.sum++
}

func forgotten(*job) {}

func TestGapsAreFound(t *testing.T) {
	if isa.Best() == isa.Portable {
		t.Skip("portable kernels are not audited")
	}
	table := map[isa.Set][]func(*job){isa.Best(): {tested, forgotten}}
	rules := []Rule{Except("exc.*"), CopyFixed(`tested\.sum`, 4)}
	a, sum := watch(table, rules), int32(2)
	table[isa.Best()][0](&job{count: 1, in: &Make[int32](t, 1)[0], out: new(int32), bias: nil, sum: &sum})
	got := a.gaps([]string{"tested", "forgotten", "loose", "excused"}, rules)
	want := []string{"loose is not in the table", "forgotten is never called", "tested.out is never against a guard page"}
	if !slices.Equal(got, want) || sum != 3 {
		t.Errorf("got %q and %d, want %q and 3", got, sum, want)
	}
}

func TestEveryPackageWithAssemblyIsAudited(t *testing.T) {
	root, found := os.DirFS("../../.."), 0
	err := fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && name != "." && entry.Name()[0] == '.' {
			return fs.SkipDir
		}
		// The pool's one instruction, and the reading of the processor's maker, touch no memory.
		if folder := path.Dir(name); err == nil && path.Ext(name) == ".s" && folder != "internal/base/pool" && folder != "internal/platform/isa" {
			found++
			tests, _ := fs.Glob(root, folder+"/*_test.go")
			audits := func(test string) bool {
				text, _ := fs.ReadFile(root, test)
				return bytes.Contains(text, []byte("guard.Main("))
			}
			if !slices.ContainsFunc(tests, audits) {
				t.Errorf("%s has no test beside it that calls guard.Main", name)
			}
		}
		return err
	})
	if err != nil || found == 0 {
		t.Fatalf("%d assembly files were found: %v", found, err)
	}
}
