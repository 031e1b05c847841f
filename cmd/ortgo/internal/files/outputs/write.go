// Package outputs prints a run's results and writes them to files.
package outputs

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/files/npy"
	"github.com/ortgo/ortgo/models"
	"github.com/ortgo/ortgo/tensor"
)

// Formats lists the formats that Write knows.
var Formats = []string{"npy", "pb", "json"}

// Write writes each of the named values to a file in folder, which it creates if need be. The notes
// say where those outputs went whose files could be mistaken for another's.
func Write(folder, format string, names []string, values map[string]tensor.Value) (notes []string, err error) {
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(folder) // which follows no link out of the folder
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, root.Close()) }()
	var written []os.FileInfo
	for k, stem := range fileStems(names, format) {
		name, file := names[k], stem+"."+format
		data, err := encode(format, name, values[name])
		if err != nil {
			return nil, fmt.Errorf("output %q: %w", name, err)
		}
		// Links, and file systems that normalise Unicode, give one file several names.
		if old, err := root.Stat(file); err == nil && slices.ContainsFunc(written, func(info os.FileInfo) bool { return os.SameFile(info, old) }) {
			return nil, fmt.Errorf("output %q: %s in %s is the file of another output too: use an empty folder, or the format pb", name, file, folder)
		}
		if err := root.WriteFile(file, data, 0o666); err != nil {
			return nil, fmt.Errorf("%s: %w", folder, err)
		}
		if info, err := root.Stat(file); err == nil {
			written = append(written, info)
		}
		if format != "pb" && stem != safeName(name) {
			notes = append(notes, fmt.Sprintf("the output %q is in %s", name, file))
		}
	}
	return notes, nil
}

func encode(format, name string, value tensor.Value) ([]byte, error) {
	switch format {
	case "pb":
		return models.EncodeValue(name, value)
	case "json":
		return marshal(jsonValue{value})
	}
	t, ok := value.(*tensor.Tensor)
	if !ok {
		return nil, errors.New("an .npy file holds only a tensor: use the format pb or json")
	}
	data, err := npy.Encode(t)
	if err != nil {
		return nil, fmt.Errorf("%w: use the format pb or json", err)
	}
	return data, nil
}
