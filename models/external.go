package models

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"
)

// external reads the files that a model keeps tensors in, each one once.
type external struct {
	// read takes a clean, slash-separated path below the model's folder. It is nil without a folder.
	read  func(location string) ([]byte, error)
	files map[string][]byte
}

var errOutside = errors.New("it lies outside the model's folder")

// data returns the bytes that a tensor's external_data entries describe, of which there must be size.
func (e *external) data(entries map[string]string, size int) ([]byte, error) {
	location := entries["location"]
	if location == "" {
		return nil, errors.New("its external data has no location")
	}
	data, err := e.slice(location, entries, int64(size))
	if err != nil {
		return nil, fmt.Errorf("external data %q: %w", location, err)
	}
	return data, nil
}

func (e *external) slice(location string, entries map[string]string, size int64) ([]byte, error) {
	offset, err := byteCount(entries, "offset")
	if err != nil {
		return nil, err
	}
	length, err := byteCount(entries, "length")
	if err != nil {
		return nil, err
	}
	// Exporters write a length of 0 for "as much as the tensor needs".
	if length != 0 && length != size {
		return nil, fmt.Errorf("the length is %d bytes, but the tensor's dimensions need %d", length, size)
	}
	file, err := e.file(location)
	if err != nil {
		return nil, err
	}
	if isLFSPointer(file) {
		return nil, mistaken(file)
	}
	if size > int64(len(file))-offset {
		return nil, fmt.Errorf("the file is too short: it has %d bytes, and the tensor needs %d at offset %d", len(file), size, offset)
	}
	return file[offset : offset+size : offset+size], nil
}

func byteCount(entries map[string]string, key string) (int64, error) {
	text, ok := entries[key]
	if !ok {
		return 0, nil
	}
	count, err := strconv.ParseInt(text, 10, 64)
	if err != nil || count < 0 {
		return 0, fmt.Errorf("the %s %q is not a number of bytes", key, text)
	}
	return count, nil
}

func (e *external) file(location string) ([]byte, error) {
	if e.read == nil {
		return nil, errors.New("bytes have no folder to look in: load from a path or an fs.FS")
	}
	location = path.Clean(strings.ReplaceAll(location, `\`, "/"))
	if !filepath.IsLocal(location) {
		return nil, errOutside
	}
	if file, ok := e.files[location]; ok {
		return file, nil
	}
	file, err := e.read(location)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w: copy it along with the model", fs.ErrNotExist)
	} else if err != nil {
		return nil, err
	}
	if e.files == nil {
		e.files = map[string][]byte{}
	}
	e.files[location] = file
	return file, nil
}

// openBeside opens a file that a model refers to. Symbolic links must end inside the model's folder,
// or inside the folder of the file that the model's own path leads to: Hugging Face's cache links
// every file of a model into one folder of blobs.
func openBeside(model, location string) (*os.File, error) {
	if !filepath.IsAbs(model) {
		here, err := os.Getwd()
		if err != nil {
			return nil, err
		}
		// Not filepath.Abs, which would cancel ".." against a name that may be a link.
		model = here + string(filepath.Separator) + model
	}
	folder, _ := filepath.Split(model)
	folder, err := filepath.EvalSymlinks(folder)
	if err != nil {
		return nil, err
	}
	target, err := filepath.EvalSymlinks(filepath.Join(folder, location))
	if err != nil {
		return nil, err
	}
	folders := []string{folder}
	if resolved, err := filepath.EvalSymlinks(model); err == nil {
		folders = append(folders, filepath.Dir(resolved))
	}
	for _, folder := range folders {
		if name, err := filepath.Rel(folder, target); err == nil && filepath.IsLocal(name) {
			if err := regular(os.Stat(target)); err != nil {
				return nil, err
			}
			// The root holds even if a link has changed since it was resolved.
			return os.OpenInRoot(folder, name)
		}
	}
	return nil, errOutside
}

// regular refuses pipes and devices, on which opening or reading may never end.
func regular(info fs.FileInfo, err error) error {
	if err == nil && !info.Mode().IsRegular() {
		return errors.New("it is not a regular file")
	}
	return err
}
