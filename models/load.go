// Package models reads ONNX files into graphs, and reads and writes the values of ONNX's test data.
//
// Import it to examine or change a model before it runs, to read .pb files, or for [Demo], a small model
// to try things on. To run a file as it is, session.Open is enough and uses less memory.
//
// It refuses a file that is damaged, with an error that is graph.ErrInvalid. Whether a graph can run is for package session to say.
package models

import (
	_ "embed" // for the demo model
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/base/failure"
	"github.com/ortgo/ortgo/internal/platform/mapped"
)

//go:embed demo.onnx
var demo string

// Demo returns the file of a small trained network that reads handwritten digits. Its input "image" is
// float32[batch 1 8 8], with 0 for paper and 1 for ink, and its output "probabilities" is float32[batch 10].
//
// It was trained on "Optical Recognition of Handwritten Digits" by E. Alpaydin and C. Kaynak, from the
// UCI Machine Learning Repository.
func Demo() []byte { return []byte(demo) }

// Decode reads a model that has no external data. Its tensors may share memory with data, which must
// not change while they are in use.
func Decode(data []byte, options ...Option) (*graph.Model, error) {
	return decode(data, external{}, options)
}

// Load reads a model and its external data into memory.
//
// External data must lie in or below the model's folder. A symbolic link is followed only if it ends
// there, or among the blobs that path itself links to, as in Hugging Face's cache.
func Load(path string, options ...Option) (*graph.Model, error) {
	return loadPath(path, options, readWithin(options))
}

// LoadFS is Load for a file system, such as an embed.FS. If fsys reports symbolic links, as os.DirFS
// does, they must also stay inside it.
func LoadFS(fsys fs.FS, name string, options ...Option) (*graph.Model, error) {
	if fsys == nil {
		return nil, failure.Input(errors.New("the file system is nil"))
	}
	info, err := fs.Stat(fsys, name)
	if err != nil {
		return nil, err
	}
	folder, err := fs.Sub(fsys, name)
	if err != nil {
		return nil, err
	}
	if err := checkMode(name, info, folder); err != nil {
		return nil, err
	}
	file, err := fsys.Open(name)
	if err != nil {
		return nil, err
	}
	return decodeFile(name, file, external{open: besideIn(fsys, name), contents: readWithin(options)}, options)
}

// Borrow is Load without the copy: it maps the files, calls use, and unmaps them. The model's tensors
// are read-only, and must not be touched once use has returned. If a file is truncated meanwhile, a
// read of the lost part on the calling goroutine ends use, and Borrow returns an error.
func Borrow(path string, use func(*graph.Model) error, options ...Option) error {
	if use == nil {
		return failure.Input(errors.New("the function that uses the model is nil"))
	}
	return borrow(path, use, func(fs.File) {}, options)
}

// Files describes the files that a model is stored in: its own, and those of its external data.
// With an error, it returns those that it has found so far.
func Files(path string, options ...Option) (files []fs.FileInfo, err error) {
	err = borrow(path, func(*graph.Model) error { return nil }, func(f fs.File) {
		if info, err := f.Stat(); err == nil { // or else mapping it fails
			files = append(files, info)
		}
	}, options)
	return files, err
}

func borrow(path string, use func(*graph.Model) error, opened func(fs.File), options []Option) (err error) {
	var files []*mapped.File
	read := readWithin(options)
	defer func() {
		if errors.Is(err, mapped.ErrTruncated) {
			err = failure.Model(err)
		}
		for _, file := range files {
			if closeErr := file.Close(); err == nil {
				err = closeErr
			}
		}
	}()
	return mapped.Catch(func() error {
		model, err := loadPath(path, options, func(f fs.File) ([]byte, error) {
			opened(f)
			file, err := mapped.Map(f, read)
			if err != nil {
				return nil, err
			}
			files = append(files, file)
			return file.Bytes, nil
		})
		if err != nil {
			return err
		}
		for _, file := range files {
			mapped.Release(file.Bytes) // reading a tensor's header also brought in the pages around it
		}
		return use(model)
	})
}

func loadPath(path string, options []Option, contents func(fs.File) ([]byte, error)) (*graph.Model, error) {
	if info, err := os.Stat(path); err == nil {
		if err := checkMode(path, info, os.DirFS(path)); err != nil {
			return nil, err
		}
	}
	file, err := os.OpenFile(path, mapped.OpenFlags, 0)
	if err != nil {
		return nil, err
	}
	return decodeFile(path, file, external{open: beside(path), contents: contents}, options)
}

// checkMode refuses all but a regular file: on a pipe or a device, opening or reading may never end.
func checkMode(name string, info fs.FileInfo, asFolder fs.FS) error {
	switch {
	case info.IsDir():
		return failure.Model(fmt.Errorf("%s: %w", name, folderError(asFolder)))
	case !info.Mode().IsRegular():
		return failure.Model(fmt.Errorf("%s: this is a pipe, a socket or a device: save the model to a file", name))
	}
	return nil
}

func decodeFile(name string, file fs.File, files external, options []Option) (*graph.Model, error) {
	var model *graph.Model
	data, err := files.read(file)
	if err == nil {
		model, err = decode(data, files, options)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return model, nil
}

func decode(data []byte, files external, options []Option) (*graph.Model, error) {
	d := decoder{external: files}
	if err := d.limitTo(options); err != nil {
		return nil, err
	}
	model, err := d.model(data)
	if err != nil {
		return nil, failure.Model(diagnose(data, err))
	}
	return model, nil
}
