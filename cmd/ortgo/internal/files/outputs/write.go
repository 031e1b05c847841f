// Package outputs prints a run's results and writes them to files.
package outputs

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/files/disk"
	"github.com/ortgo/ortgo/cmd/ortgo/internal/files/npy"
	"github.com/ortgo/ortgo/internal/base/limit"
	"github.com/ortgo/ortgo/models"
	"github.com/ortgo/ortgo/tensor"
)

// Formats lists the formats that Write knows.
var Formats = []string{"npy", "pb", "json"}

// Paths lists the files that Write gives the named values.
func Paths(folder, format string, names []string) []string {
	paths := fileStems(names, format)
	if !os.IsPathSeparator(folder[len(folder)-1]) {
		folder += string(filepath.Separator) // filepath.Join would cancel ".." against a name that may be a link
	}
	for k, stem := range paths {
		paths[k] = folder + stem + "." + format
	}
	return paths
}

// Write writes each of the named values to a file in folder, which it creates if need be. It replaces
// no file until all have been written. The notes say where those outputs went whose files could be
// mistaken for another's.
func Write(folder, format string, names []string, values map[string]tensor.Value) (notes []string, err error) {
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return nil, err
	}
	paths, drafts := Paths(folder, format, names), make([]*disk.Draft, len(names))
	for k, name := range names {
		drafts[k], err = disk.CreateEntry(paths[k])
		if err == nil {
			defer drafts[k].Discard()
			err = drafts[k].Fill(func(w io.Writer) error { return encode(w, format, name, values[name]) })
		}
		if err != nil {
			return nil, fmt.Errorf("output %q: %w", name, err)
		}
		if file := filepath.Base(paths[k]); format != "pb" && file != safeName(name)+"."+format {
			notes = append(notes, fmt.Sprintf("the output %q is in %s", name, file))
		}
	}
	var written []os.FileInfo
	for k, draft := range drafts {
		// A file system that normalises Unicode gives one file several names.
		old, _ := os.Lstat(paths[k])
		if slices.ContainsFunc(written, func(info os.FileInfo) bool { return os.SameFile(info, old) }) {
			return nil, fmt.Errorf("output %q: %s is the file of another output too: use the format pb", names[k], paths[k])
		}
		if err := draft.Commit(); err != nil {
			return nil, err
		}
		info, _ := os.Lstat(paths[k])
		written = append(written, info)
	}
	return notes, nil
}

func encode(w io.Writer, format, name string, value tensor.Value) error {
	switch format {
	case "pb":
		return writeProto(w, name, value)
	case "json":
		return writeJSON(w, func(j *jsonWriter) error { return j.value(value) })
	}
	t, ok := value.(*tensor.Tensor)
	if !ok {
		return errors.New("an .npy file holds only a tensor: use the format pb or json")
	}
	header, data, err := npy.Encode(t)
	if err != nil {
		return fmt.Errorf("%w: use the format pb or json", err)
	}
	if _, err := w.Write(header); err != nil {
		return err
	}
	_, err = w.Write(data)
	return err
}

func writeProto(w io.Writer, name string, value tensor.Value) error {
	if err := disk.Reserve(protoMemory(value)); err != nil {
		return fmt.Errorf("%w: the formats npy and json need no copy in memory", err)
	}
	data, err := models.EncodeValue(name, value)
	if err == nil {
		_, err = w.Write(data)
	}
	return err
}

// protoMemory is roughly what encoding a value allocates: each level of nesting copies its contents.
func protoMemory(value tensor.Value) (bytes int64) {
	switch v := value.(type) {
	case *tensor.Tensor:
		return limit.TensorBytes(v.Shape().Len(), v.DType())
	case tensor.Optional:
		return 2 * protoMemory(v.Value)
	case tensor.Sequence:
		for _, item := range v {
			bytes = limit.Sum(bytes, 3*protoMemory(item))
		}
	}
	return bytes
}
