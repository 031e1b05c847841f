// Package check runs cases in the layout of ONNX's backend tests and compares their outputs.
package check

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Case is a model with recorded outputs.
type Case struct {
	Name  string
	Model string
	// DataSets are folders of inputs and outputs. A light network has none: its input is a ramp,
	// and its outputs lie beside the model.
	DataSets []string
}

func (c Case) lightOutput(k int) string {
	return fmt.Sprintf("%s_output_%d.pb", strings.TrimSuffix(c.Model, ".onnx"), k)
}

// Find returns the cases in and below a folder, in the order of their paths.
func Find(folder string) ([]Case, error) { return find(folder, true) }

func find(folder string, descend bool) (cases []Case, err error) {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return nil, err
	}
	own := Case{Model: filepath.Join(folder, "model.onnx")}
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		info, err := os.Stat(path)
		isFolder := err == nil && info.IsDir()
		name, isModel := strings.CutSuffix(entry.Name(), ".onnx")
		switch {
		case isFolder && strings.HasPrefix(entry.Name(), "test_data_set_"):
			own.DataSets = append(own.DataSets, path)
		case isFolder && descend:
			// A link may be a case, but is not searched: it could lead in a circle.
			below, err := find(path, entry.Type()&fs.ModeSymlink == 0)
			if err != nil {
				return nil, err
			}
			cases = append(cases, below...)
		case isModel && !isFolder:
			light := Case{Name: name, Model: path}
			if _, err := os.Stat(light.lightOutput(0)); err == nil {
				cases = append(cases, light)
			}
		}
	}
	if len(own.DataSets) == 0 {
		return cases, nil
	}
	slices.SortStableFunc(own.DataSets, func(a, b string) int { return cmp.Compare(len(a), len(b)) }) // 2 before 10
	absolute, err := filepath.Abs(folder)
	own.Name = filepath.Base(absolute)
	return append(cases, own), err
}
