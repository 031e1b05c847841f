// Typecheck checks the module's packages for each GOOS/GOARCH that it is given, much sooner than compiling would.
package main

import (
	"bytes"
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

type listed struct {
	ImportPath, Dir string
	GoFiles         []string
	ImportMap       map[string]string
	DepOnly         bool
}

type importer func(path string) *types.Package

func (i importer) Import(path string) (*types.Package, error) { return i(path), nil }

func main() {
	for _, target := range os.Args[1:] {
		if err := check(target); err != nil {
			log.Fatal(target, ": ", err)
		}
	}
}

func check(target string) error {
	system, architecture, _ := strings.Cut(target, "/")
	list := exec.Command("go", "list", "-deps", "-json=ImportPath,Dir,GoFiles,ImportMap,DepOnly", "./...")
	list.Env, list.Stderr = append(os.Environ(), "GOOS="+system, "GOARCH="+architecture, "CGO_ENABLED=0"), os.Stderr
	output, err := list.Output()
	if err != nil {
		return err
	}
	checked := map[string]*types.Package{"unsafe": types.Unsafe}
	for packages := json.NewDecoder(bytes.NewReader(output)); packages.More(); {
		var p listed
		if err := packages.Decode(&p); err != nil {
			return err
		}
		if checked[p.ImportPath] != nil {
			continue
		}
		files := make([]*ast.File, len(p.GoFiles))
		for i, name := range p.GoFiles {
			files[i], err = parse(filepath.Join(p.Dir, name))
			if err != nil {
				return err
			}
		}
		config := types.Config{
			IgnoreFuncBodies: p.DepOnly,
			Sizes:            types.SizesFor("gc", architecture),
			Importer: importer(func(path string) *types.Package {
				if vendored, ok := p.ImportMap[path]; ok {
					path = vendored
				}
				return checked[path]
			}),
		}
		checked[p.ImportPath], err = config.Check(p.ImportPath, positions, files, nil)
		if err != nil {
			return err
		}
	}
	return nil
}

// Most files are the same for every target.
var (
	positions = token.NewFileSet()
	parsed    = map[string]*ast.File{}
)

func parse(path string) (file *ast.File, err error) {
	if parsed[path] == nil {
		parsed[path], err = parser.ParseFile(positions, path, nil, parser.SkipObjectResolution)
	}
	return parsed[path], err
}
