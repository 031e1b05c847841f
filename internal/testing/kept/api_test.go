package kept

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"os"
	"path"
	"strings"
	"testing"
)

// TestExportedNames reads the source, so that it covers every platform, and the modules in interop.
func TestExportedNames(t *testing.T) {
	var offered []string
	err := fs.WalkDir(os.DirFS("../../.."), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
			return err
		case entry.IsDir() && (entry.Name() == "internal" || entry.Name() == "testdata" || entry.Name()[0] == '.'):
			return fs.SkipDir
		case !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go"):
			return nil
		}
		file, err := parser.ParseFile(token.NewFileSet(), "../../../"+name, nil, 0)
		if err != nil || file.Name.Name == "main" {
			return err
		}
		for _, declaration := range file.Decls {
			describe(declaration, func(format string, args ...any) {
				offered = append(offered, path.Dir(name)+": "+fmt.Sprintf(format, args...))
			})
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	Check(t, "testdata/api.txt", offered)
}

type printer func(format string, args ...any)

func describe(declaration ast.Decl, add printer) {
	switch d := declaration.(type) {
	case *ast.FuncDecl:
		receiver := typesOf(d.Recv, "(%s) ")
		if d.Name.IsExported() && (receiver == "" || ast.IsExported(strings.TrimLeft(receiver, "(*"))) {
			add("func %s%s%s%s%s", receiver, d.Name, typesOf(d.Type.TypeParams, "[%s]"), cmp.Or(typesOf(d.Type.Params, "(%s)"), "()"), typesOf(d.Type.Results, " (%s)"))
		}
	case *ast.GenDecl:
		for position, spec := range d.Specs {
			switch s := spec.(type) {
			case *ast.TypeSpec:
				describeType(s, add)
			case *ast.ValueSpec:
				for i, name := range s.Names {
					switch {
					case !name.IsExported():
					case d.Tok == token.VAR:
						add("var %s", name)
					case i < len(s.Values):
						add("const %s = %s", name, types.ExprString(s.Values[i]))
					default:
						add("const %s at %d", name, position)
					}
				}
			}
		}
	}
}

func describeType(spec *ast.TypeSpec, add printer) {
	if !spec.Name.IsExported() {
		return
	}
	structure, isStruct := spec.Type.(*ast.StructType)
	if spec.Assign.IsValid() {
		add("type %s = %s", spec.Name, types.ExprString(spec.Type))
		return
	}
	if !isStruct {
		add("type %s%s %s", spec.Name, typesOf(spec.TypeParams, "[%s]"), types.ExprString(spec.Type))
		return
	}
	add("type %s struct", spec.Name)
	for _, field := range structure.Fields.List {
		for _, name := range field.Names {
			if name.IsExported() {
				add("field %s.%s %s", spec.Name, name, types.ExprString(field.Type))
			}
		}
	}
}

// typesOf leaves out the names, which callers do not depend on.
func typesOf(fields *ast.FieldList, format string) string {
	if fields.NumFields() == 0 {
		return ""
	}
	var list []string
	for _, field := range fields.List {
		for range max(len(field.Names), 1) {
			list = append(list, types.ExprString(field.Type))
		}
	}
	return fmt.Sprintf(format, strings.Join(list, ", "))
}
