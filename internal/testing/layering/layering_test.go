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

// mayImport lists the layers from the top down. A layer is a folder with everything below it that is not a layer
// itself. It may import the layers listed for it, and whatever those may.
var mayImport = map[string][]string{
	testSupport:                          {"cmd"},
	"tools":                              {"cmd"},
	"cmd/ortgo/internal/serve/serveload": {testSupport},
	"cmd":                                {"pipeline", "generate"},
	"internal/gen":                       {"ops"},

	"pipeline": {"session", "providers/cuda", "tokenizer", "hub", "vision", "audio"},
	"generate": {"session", "providers/cuda", "tokenizer", "hub", "audio"},

	"tokenizer": {"tensor"},
	"hub":       {"tensor"},
	"vision":    {"tensor"},
	"audio":     {"tensor"},

	"session": {"runtime", "providers/cpu"},
	"runtime": {"providers", "ops", "models", "memplan"},

	"providers/cuda/internal/kernels/ptxgen": {testSupport},
	"providers/cuda":                         {"providers"},
	"providers/cpu":                          {"providers/cpu/internal/bind"},
	"providers/cpu/internal/bind":            {"providers", "providers/cpu/internal/kernels"},
	"providers/cpu/internal/kernels":         {"internal/base/elements", "internal/opspec/formula/primitive", "internal/opspec/window", "internal/opspec/trees"}, // they know no ONNX
	"providers":                              {"internal/backend"},
	"internal/backend":                       {"internal/compiler"},

	"ops":                               {"internal/compiler/schema", "internal/opspec"},
	"internal/compiler":                 {"internal/compiler/schema", "internal/opspec"},
	"internal/opspec":                   {"internal/compiler/schema", "internal/opspec/formula/primitive", "internal/opspec/window/nodewindow", "internal/opspec/trees"},
	"internal/opspec/window/nodewindow": {"internal/compiler/ir", "internal/opspec/window"},
	"internal/opspec/window":            {"internal/base"},
	"internal/opspec/trees":             {"internal/base"},
	"internal/opspec/formula/primitive": {"tensor"},
	"internal/compiler/schema":          {"internal/compiler/ir"},
	"internal/compiler/ir":              {"graph"},

	"models":                 {"graph"},
	"graph":                  {"internal/base/elements"},
	"internal/base/elements": {"tensor"}, // reads and writes the elements of tensors of any type
	"tensor":                 {"internal/base"},
	"memplan":                {"internal/base"},

	"internal/base":     {"internal/version"},
	"internal/version":  {"internal/platform"},
	"internal/platform": nil,
}

// testSupport also stands for any folder named testing, and any package whose name ends in "test".
const testSupport = "internal/testing"

// dependencies are the other modules that a program gets by importing session.
var dependencies = []string{
	"google.golang.org/protobuf", "go.uber.org/zap", "golang.org/x/sys", "golang.org/x/image", "golang.org/x/text",
}

func within(pkg, folder string) bool { return pkg == folder || strings.HasPrefix(pkg, folder+"/") }

func layerOf(pkg string) string {
	for ; pkg != "."; pkg = path.Dir(pkg) {
		if _, ok := mayImport[pkg]; ok {
			return pkg
		}
		if path.Base(pkg) == "testing" || strings.HasSuffix(pkg, "test") {
			return testSupport
		}
	}
	return ""
}

func allowed(from, to string) bool {
	return from == to || slices.ContainsFunc(mayImport[from], func(next string) bool { return allowed(next, to) })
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
		if err != nil {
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
			found = append(found, pkg+" is in no layer")
			continue
		}
		for _, imported := range slices.Compact(slices.Sorted(slices.Values(g[pkg]))) {
			local, ours := strings.CutPrefix(imported, module)
			switch to := layerOf(local); {
			case !ours || to == "":
			case !allowed(from, to):
				found = append(found, pkg+" must not import "+local)
			case (from == "pipeline" || from == "generate") && (within(local, "internal") || local == "runtime"):
				found = append(found, pkg+" must use the public API alone, not "+local)
			}
		}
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
		"runtime":                    {"fmt", module + "tensor", module + "internal/base/pool", module + "providers/cpu"},
		"internal/helper":            {"fmt"},
		"internal/compiler/lower":    {module + "session"},
		"internal/testing/modeltest": {module + "session"},
		"pipeline":                   {module + "session", module + "internal/base/dims"},
		"tokenizer/internal/bpe":     {module + "session", module + "internal/testing/allocs"},
	}.violations()
	want := []string{
		"internal/compiler/lower must not import session",
		"internal/helper is in no layer",
		"pipeline must use the public API alone, not internal/base/dims",
		"runtime must not import providers/cpu",
		"tokenizer/internal/bpe must not import internal/testing/allocs",
		"tokenizer/internal/bpe must not import session",
	}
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

// The server is a user of the library like any other. It reads the operators' definitions, but stays out of the engine.
func TestServerStaysOutOfTheEngine(t *testing.T) {
	const server = "cmd/ortgo/internal/serve"
	readImports(t).walk(server, func(importer, imported string) bool {
		local, ours := strings.CutPrefix(imported, module)
		engine := within(local, "runtime") || within(local, "internal/backend") || within(local, "internal/compiler") && local != "internal/compiler/schema"
		if ours && engine {
			t.Errorf("%s imports %s", importer, local)
		}
		return within(local, server)
	})
}
