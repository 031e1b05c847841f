package guard

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"github.com/ortgo/ortgo/internal/platform/isa"
	"github.com/ortgo/ortgo/internal/testing/allocs"
)

// Main is the TestMain of a package with assembly. It runs the tests with buffers that end at a guard
// page, and again with buffers that start at one. The second pass watches the table's kernels, and fails if
//   - a symbol in the package's assembly is not in the table,
//   - a kernel that this processor can run is never called, or
//   - a pointer among its arguments, or in a job that they point to, never leads to guarded memory.
func Main[T any](m *testing.M, table map[isa.Set]T, rules ...Rule) {
	given := func(name string) bool { return flag.Lookup("test."+name).Value.String() != "" }
	if code := m.Run(); code != 0 || given("bench") || given("list") || len(isa.Usable()) == 1 {
		os.Exit(code)
	}
	atStart, allocs.Off = true, true
	a := watch(table, rules)
	if code := m.Run(); code != 0 || given("run") || given("skip") {
		os.Exit(code)
	}
	symbols, err := assemblySymbols()
	gaps := a.gaps(symbols, rules)
	if err != nil || len(gaps) > 0 {
		fmt.Printf("--- FAIL: guard pages (error: %v)\n    %s\n", err, strings.Join(gaps, "\n    "))
		os.Exit(1)
	}
}

// A Rule is for what Main cannot see by itself. Its subject is a regular expression for a whole "symbol" or "symbol.field".
type Rule struct {
	subject *regexp.Regexp
	size    func(job unsafe.Pointer, rows int) int
}

// Except leaves something out of the audit.
func Except(subject string) Rule { return Rule{subject: regexp.MustCompile("^(?:" + subject + ")$")} }

// Copy is for a job's buffer that no test can reach, being on the stack or a global. The kernel gets a guarded
// copy of so many bytes. If the subject has a group, the number that it matches is given as rows.
func Copy[Job any](subject string, bytes func(job *Job, rows int) int) Rule {
	rule := Except(subject)
	rule.size = func(job unsafe.Pointer, rows int) int { return bytes((*Job)(job), rows) }
	return rule
}

// CopyFixed is Copy for a buffer of one size.
func CopyFixed(subject string, bytes int) Rule {
	return Copy(subject, func(*byte, int) int { return bytes })
}

var symbolPattern = regexp.MustCompile(`(?m)^TEXT ·(\w+)`)

func assemblySymbols() (symbols []string, err error) {
	files, err := filepath.Glob("*_" + runtime.GOARCH + ".s")
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			return nil, err
		}
		for _, match := range symbolPattern.FindAllSubmatch(text, -1) {
			symbols = append(symbols, string(match[1]))
		}
	}
	return symbols, err
}

// An audit has the table's functions by name. Those that this processor cannot run are nil.
type audit map[string]*kernel

// watch replaces the table's functions with ones that take note of their arguments.
func watch[T any](table map[isa.Set]T, rules []Rule) audit {
	a, portable, visited := audit{}, map[uintptr]bool{}, map[visit]bool{}
	eachFunction := func(set isa.Set, see func(f reflect.Value, name string)) {
		if entry, ok := table[set]; ok {
			walk(reflect.ValueOf(&entry), visited, func(f reflect.Value) {
				if f.Kind() == reflect.Func && !f.IsNil() && !portable[f.Pointer()] {
					name := runtime.FuncForPC(f.Pointer()).Name()
					_, name, _ = strings.Cut(name[strings.LastIndex(name, "/")+1:], ".")
					see(f, name)
				}
			})
			table[set] = entry
		}
	}
	eachFunction(isa.Portable, func(f reflect.Value, _ string) { portable[f.Pointer()] = true })
	for _, set := range isa.Usable() {
		eachFunction(set, func(f reflect.Value, name string) {
			// One closure stands for a different kernel in each place.
			for strings.Contains(name, ".func") && a[name] != nil {
				name += "'"
			}
			if a[name] == nil {
				a[name] = newKernel(name, f.Type(), rules)
			}
			a[name].wrap(f)
		})
	}
	for set := range table {
		eachFunction(set, func(_ reflect.Value, name string) {
			if _, known := a[name]; !known {
				a[name] = nil
			}
		})
	}
	return a
}

func (a audit) gaps(symbols []string, rules []Rule) (gaps []string) {
	report := func(subject, problem string) {
		if !slices.ContainsFunc(rules, func(r Rule) bool { return r.size == nil && r.subject.MatchString(subject) }) {
			gaps = append(gaps, subject+" "+problem)
		}
	}
	for _, symbol := range symbols {
		if _, ok := a[symbol]; !ok {
			report(symbol, "is not in the table")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(a)) {
		k := a[name]
		if k == nil {
			continue
		}
		if !k.called.Load() {
			report(name, "is never called")
		}
		for _, p := range k.pointers {
			if p.used.Load() && !p.guarded.Load() {
				report(name+"."+p.name, "is never against a guard page")
			}
		}
	}
	return gaps
}
