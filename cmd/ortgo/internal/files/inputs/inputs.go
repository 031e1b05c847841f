// Package inputs gathers a model's inputs from files, and makes up those that have no file.
package inputs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/files/disk"
	"github.com/ortgo/ortgo/cmd/ortgo/internal/files/npy"
	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/base/filetype"
	"github.com/ortgo/ortgo/models"
	"github.com/ortgo/ortgo/tensor"
)

// Values maps names to values.
type Values = map[string]tensor.Value

// ErrUnknownName is wrapped by the error for an input or a dimension that the model does not have.
var ErrUnknownName = errors.New("the model has no such name")

// Read reads the inputs in a folder of test data, except those that are given.
func Read(declared []graph.ValueInfo, given Values, folder string) (Values, error) {
	return read(declared, given, folder, "input")
}

// ReadOutputs reads the recorded outputs in a folder of test data.
func ReadOutputs(declared []graph.ValueInfo, folder string) (Values, error) {
	return read(declared, nil, folder, "output")
}

func read(declared []graph.ValueInfo, given Values, folder, role string) (Values, error) {
	numbered := func(k int) string { return filepath.Join(folder, fmt.Sprintf("%s_%d.pb", role, k)) }
	if _, err := os.Stat(numbered(len(declared))); err == nil {
		return nil, fmt.Errorf("%s is one too many: the model's %ss are %q", numbered(len(declared)), role, Names(declared))
	}
	values := Values{}
	for k, info := range declared {
		values[info.Name] = given[info.Name]
		if given[info.Name] != nil {
			continue
		}
		path := numbered(k)
		// Only a pipe that was asked for by name is worth waiting for.
		if file, err := os.Stat(path); err == nil && !file.Mode().IsRegular() {
			return nil, fmt.Errorf("%s %q: %s is not a regular file", role, info.Name, path)
		}
		value, err := ReadFile(path, info.Type)
		if role == "input" && info.Type.Kind == graph.OptionalKind && errors.Is(err, fs.ErrNotExist) {
			value = tensor.Optional{}
		} else if err != nil {
			return nil, fmt.Errorf("%s %q: %w", role, info.Name, err)
		}
		values[info.Name] = value
	}
	return values, nil
}

// Names lists the names of values.
func Names(infos []graph.ValueInfo) []string {
	names := make([]string, len(infos))
	for i, info := range infos {
		names[i] = info.Name
	}
	return names
}

// ReadFile reads an .npy or a .pb file as it is.
func ReadFile(path string, declared graph.Type) (value tensor.Value, err error) {
	data, err := disk.Read(path)
	if err != nil {
		return nil, err
	}
	if filetype.Of(data) == filetype.NumPy {
		value, err = npy.Decode(data)
	} else {
		value, err = decodeProto(data, declared)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return value, nil
}

func decodeProto(data []byte, declared graph.Type) (tensor.Value, error) {
	value, err := models.DecodeValue(data, declared)
	if t, ok := value.(*tensor.Tensor); ok && err == nil {
		if err := disk.Reserve(int64(len(data))); err != nil {
			return nil, err
		}
		return t.Clone() // in the file the elements are not aligned
	}
	return value, err
}
