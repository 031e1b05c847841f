// Package hub finds a model's files, on disk or on Hugging Face's hub.
//
// A model is named by an ONNX file, by a folder as Hugging Face, optimum or onnxruntime-genai lays it out, or as
//
//	hf:OWNER/NAME[@REVISION][/FILE]
//
// Files from the hub are fetched when they are first asked for, checked against their hashes, and kept in the cache
// that Python's huggingface_hub uses. HF_HOME, HF_HUB_CACHE, HF_TOKEN, HF_ENDPOINT and HF_HUB_OFFLINE mean what they do there.
package hub

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
)

// Prefix starts the name of a model on the hub.
const Prefix = "hf:"

const (
	extension = ".onnx"
	modelFile = "model" + extension
	// onnxFolder is where a repository with weights in several formats keeps the ONNX files.
	onnxFolder = "onnx"
)

// ErrNotCached is behind the error for something that only the hub could supply, while it is out of reach or HF_HUB_OFFLINE is set.
var ErrNotCached = errors.New("it is not in the cache")

// source is a tree of files. Their names are separated by slashes.
type source interface {
	// list returns the files in and below a folder, as far as they are known.
	list(folder string) ([]string, error)
	// fetch returns a file's place on disk. For one that is known not to exist, the error is fs.ErrNotExist.
	fetch(ctx context.Context, file string) (string, error)
	// fetchData makes sure of the external data of an ONNX file that has been fetched.
	fetchData(ctx context.Context, file, local string) error
}

// Model is a model with the files around it. It is safe from many goroutines, and needs no closing.
type Model struct {
	given, name, repository string
	source                  source
	// folder is where in the source the model is, and file is its ONNX file if that was named.
	folder, file string
}

// Open finds a model. For one on the hub it asks which commit the revision is, and fetches no file yet.
// If the hub cannot say, it takes the commit that is in the cache.
func Open(ctx context.Context, name string, options ...Option) (*Model, error) {
	if !strings.HasPrefix(name, Prefix) {
		return openLocal(name)
	}
	m, err := openRemote(ctx, name, newSettings(options))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return m, nil
}

// Resolve returns the ONNX file of a model, for session.Open. It is [Open] and [Model.ONNX].
func Resolve(ctx context.Context, name string, options ...Option) (string, error) {
	m, err := Open(ctx, name, options...)
	if err != nil {
		return "", err
	}
	return m.ONNX(ctx)
}

// String returns the name that the model was opened by.
func (m *Model) String() string { return m.given }

// Name is that of the repository without its owner, or that of the folder. A folder called onnx has its parent's name.
func (m *Model) Name() string { return m.name }

// Repository returns OWNER/NAME for a model from the hub or in its cache, and otherwise "".
func (m *Model) Repository() string { return m.repository }

// File returns the place on disk of a file such as "tokenizer.json" or "1_Pooling/config.json". It looks in the
// model's folder, and then in each above it up to the repository's root. If there is none, the error is fs.ErrNotExist.
func (m *Model) File(ctx context.Context, name string) (string, error) {
	if !isFileName(name) {
		return "", fmt.Errorf("%s: %.200q is not the name of a file in the model's folder", m, name)
	}
	var unknown error
	for folder := m.folder; ; folder = path.Dir(folder) {
		local, err := m.source.fetch(ctx, path.Join(folder, name))
		switch {
		case err == nil:
			return local, nil
		case errors.Is(err, ErrNotCached):
			unknown = err
		case !errors.Is(err, fs.ErrNotExist):
			return "", fmt.Errorf("%s: %w", m, err)
		}
		if folder == "." && unknown != nil {
			return "", fmt.Errorf("%s: %w", m, unknown)
		} else if folder == "." {
			return "", &absentError{m.given + " has no " + name}
		}
	}
}

// absentError is fs.ErrNotExist in other words.
type absentError struct{ message string }

func (e *absentError) Error() string { return e.message }

func (*absentError) Unwrap() error { return fs.ErrNotExist }

// ONNX returns the place on disk of the model's ONNX file, with its external data beside it. That is the file which
// was named, or else model.onnx, onnx/model.onnx or the only ONNX file that there is.
func (m *Model) ONNX(ctx context.Context) (string, error) {
	file, err := m.choose()
	if err != nil {
		return "", err
	}
	local, err := m.source.fetch(ctx, file)
	if err == nil {
		err = m.source.fetchData(ctx, file, local)
	}
	if err != nil {
		return "", fmt.Errorf("%s: %w", m, err)
	}
	return local, nil
}

func (m *Model) choose() (string, error) {
	if m.file != "" {
		return m.file, nil
	}
	files, partial := m.source.list(m.folder)
	for _, usual := range []string{modelFile, path.Join(onnxFolder, modelFile)} {
		if file := path.Join(m.folder, usual); slices.Contains(files, file) {
			return file, nil
		}
	}
	// The only ONNX file in a part of the list need not be the only one.
	if partial != nil {
		return "", fmt.Errorf("%s: its ONNX file: %w", m, partial)
	}
	files = slices.DeleteFunc(files, func(file string) bool { return path.Ext(file) != extension })
	switch len(files) {
	case 1:
		return files[0], nil
	case 0:
		return "", &absentError{fmt.Sprintf("%s has no ONNX file. To export one: pip install 'optimum[onnx]' && optimum-cli export onnx --model %s %s",
			m, m.exportable(), m.name+"-onnx")}
	}
	const shown = 12
	for i := range files {
		files[i] = strings.TrimPrefix(files[i], m.folder+"/")
	}
	return "", fmt.Errorf("%s has %d ONNX files, and none is %s: name one, as in %s/%s. They include %s",
		m, len(files), modelFile, strings.TrimRight(m.given, `/\`), files[0], strings.Join(files[:min(len(files), shown)], ", "))
}

func (m *Model) exportable() string {
	if strings.HasPrefix(m.given, Prefix) {
		return m.repository
	}
	return m.given
}

// isFileName refuses what could lead out of a folder, on any system.
func isFileName(name string) bool {
	return name != "." && fs.ValidPath(name) && !strings.ContainsAny(name, "\\:\x00")
}
