package layering

import (
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/ortgo/ortgo/"

// mayImport lists the layers. A layer is a folder with everything below it that is not a layer
// itself, and it may also import whatever its imports may. A package that is in no layer, as most of
// internal is, takes on the rules of each layer that imports it.
var mayImport = map[string][]string{
	"tensor":                           nil,
	"memplan":                          nil,
	"vision":                           {"tensor"},
	"graph":                            {"tensor"},
	"models":                           {"graph"},
	"ops":                              {"graph"},
	"providers":                        {"ops"},
	"providers/cpu/internal":           {"tensor"},
	"providers/cpu/internal/bind":      {"providers", "providers/cpu/internal"},
	"providers/cpu":                    {"providers/cpu/internal/bind"},
	"providers/cuda":                   {"providers"},
	"providers/cuda/internal/cudatest": {"session", "providers/cuda"},
	"internal/compiler/optimize":       {"ops"},
	"runtime":                          {"models", "memplan", "providers", "internal/compiler/optimize"},
	"session":                          {"runtime", "providers/cpu"},
}

// leaves are layers that import no other, and that any may import.
var leaves = []string{
	"internal/base/aligned", "internal/base/dims", "internal/platform/isa", "internal/platform/machine", "internal/platform/mapped", "internal/base/minifloat", "internal/base/pool", "internal/base/strided",
}

// dependencies are the other modules that a program gets by importing session.
var dependencies = []string{
	"google.golang.org/protobuf", "go.uber.org/zap", "golang.org/x/sys", "golang.org/x/image", "golang.org/x/text",
}

func within(pkg, folder string) bool { return pkg == folder || strings.HasPrefix(pkg, folder+"/") }

func layerOf(pkg string) string {
	for ; pkg != "."; pkg = path.Dir(pkg) {
		if _, ok := mayImport[pkg]; ok || slices.Contains(leaves, pkg) {
			return pkg
		}
	}
	return ""
}

func allowed(from, to string) bool {
	return from == to || slices.Contains(leaves, to) ||
		slices.ContainsFunc(mayImport[from], func(next string) bool { return allowed(next, to) })
}

// importGraph maps each package's folder to what it imports, on any platform, tests aside.
type importGraph map[string][]string

func readImports(t *testing.T) importGraph {
	t.Helper()
	root, imports := os.DirFS("../../.."), importGraph{}
	err := fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		if entry.IsDir() {
			_, err := fs.Stat(root, name+"/go.mod")
			if err == nil || strings.HasPrefix(entry.Name(), ".") || entry.Name() == "testdata" {
				return fs.SkipDir
			}
		}
		if !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			return nil
		}
		file, err := parser.ParseFile(token.NewFileSet(), "../../../"+name, nil, parser.ImportsOnly)
		if err != nil || file.Name.Name == "main" {
			return err
		}
		pkg := path.Dir(name)
		imports[pkg] = slices.Clip(imports[pkg])
		for _, spec := range file.Imports {
			imports[pkg] = append(imports[pkg], strings.Trim(spec.Path.Value, `"`))
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return imports
}

// walk visits each import that pkg reaches, and follows those in this module for which visit is true.
func (g importGraph) walk(pkg string, visit func(importer, imported string) bool) {
	seen := map[string]bool{}
	for queue := []string{pkg}; len(queue) > 0; queue = queue[1:] {
		for _, imported := range g[queue[0]] {
			local, ours := strings.CutPrefix(imported, module)
			if !seen[imported] && visit(queue[0], imported) && ours {
				queue = append(queue, local)
			}
			seen[imported] = true
		}
	}
}

func (g importGraph) violations() (found []string) {
	for _, pkg := range slices.Sorted(maps.Keys(g)) {
		from := layerOf(pkg)
		if from == "" {
			if !within(pkg, "internal") {
				found = append(found, pkg+" is public but in no layer")
			}
			continue
		}
		g.walk(pkg, func(importer, imported string) bool {
			local, ours := strings.CutPrefix(imported, module)
			to := layerOf(local)
			if ours && to != "" && !allowed(from, to) {
				found = append(found, pkg+" must not reach "+local+", which "+importer+" imports")
			}
			return to == ""
		})
	}
	return found
}

func TestImportDirections(t *testing.T) {
	imports := readImports(t)
	if len(imports["models"]) == 0 {
		t.Fatal("the module's packages were not found")
	}
	for _, violation := range imports.violations() {
		t.Error(violation)
	}
}

func TestViolationsAreFound(t *testing.T) {
	got := importGraph{
		"runtime":         {module + "tensor", module + "internal/base/pool", module + "internal/helper"},
		"internal/helper": {"fmt", module + "providers/cpu"},
	}.violations()
	want := []string{"runtime must not reach providers/cpu, which internal/helper imports"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestSessionDependsOnLittle(t *testing.T) {
	readImports(t).walk("session", func(importer, imported string) bool {
		host, _, _ := strings.Cut(imported, "/")
		foreign := imported == "C" || strings.Contains(host, ".") && !strings.HasPrefix(imported, module)
		if foreign && !slices.ContainsFunc(dependencies, func(dependency string) bool { return within(imported, dependency) }) {
			t.Errorf("%s brings %s into every program that imports session", importer, imported)
		}
		return true
	})
}

// The server is a user of the library like any other. Its internal helpers make up inputs and read elements.
func TestServerUsesThePublicAPI(t *testing.T) {
	usable := []string{"session", "tensor", "graph", "models", "cmd/ortgo/internal/serve", "internal/base/dims", "internal/base/elements", "cmd/ortgo/internal/files/inputs", "internal/platform/version"}
	readImports(t).walk("cmd/ortgo/internal/serve", func(importer, imported string) bool {
		local, ours := strings.CutPrefix(imported, module)
		if ours && !slices.ContainsFunc(usable, func(folder string) bool { return within(local, folder) }) {
			t.Errorf("%s imports %s", importer, local)
		}
		return within(local, "cmd/ortgo/internal/serve")
	})
}
