// Package repository finds the models in files and folders.
package repository

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/ortgo/ortgo/hub"
)

const (
	extension     = ".onnx"
	modelFile     = "model" + extension
	tokenizerFile = "tokenizer.json"
)

// ErrNoModel is in the error for a folder without models.
var ErrNoModel = errors.New("holds no model")

// Source is one version of a model. If its folder lacks the file, Path does not exist.
type Source struct {
	Name    string
	Version int
	Path    string
	// Text is the model's name for package pipeline, if it has a tokenizer. Repository is OWNER/NAME, if it is from the hub.
	Text, Repository string
	// Generates is set for a model that package generate opens, by the name in Text.
	Generates Task
	// Err is why the model must not be served: without its configuration, there is no telling which version is meant.
	Err error
	// Unused lists the fields of the model's config.pbtxt that have no effect.
	Unused []string
}

// Find lists the models at the paths, by name and from the highest version down. A path is a model, or
// a folder of models. A model is NAME.onnx, NAME/model.onnx, NAME/VERSION/model.onnx,
// NAME/onnx/model.onnx with NAME/tokenizer.json, or hf:OWNER/NAME, which is fetched.
// If name is not empty, there must be just one model, and it gets that name.
func Find(ctx context.Context, paths []string, name string, options ...hub.Option) (all []Source, err error) {
	origins := map[string]string{}
	for _, path := range paths {
		models, err := modelsAt(ctx, path, options)
		if err != nil {
			return nil, err
		}
		for _, versions := range models {
			if name != "" && len(all) > 0 {
				return nil, fmt.Errorf("only one model can have the name %q, but there are %s and %s", name, all[0].Path, versions[0].Path)
			}
			for i := range versions {
				versions[i].Name = cmp.Or(name, versions[i].Name)
			}
			first := versions[0]
			if !fitsURL(first.Name) {
				return nil, fmt.Errorf("%s would have the name %q, which cannot be part of a URL", first.Path, first.Name)
			}
			if other, taken := origins[first.Name]; taken {
				return nil, fmt.Errorf("%s and %s would both have the name %q: rename one, or give their folders", other, first.Path, first.Name)
			}
			origins[first.Name] = first.Path
			all = append(all, versions...)
		}
	}
	slices.SortFunc(all, func(a, b Source) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(b.Version, a.Version)) })
	return all, nil
}

func fitsURL(name string) bool {
	return strings.Trim(name, ".") != "" && utf8.ValidString(name) && !strings.ContainsFunc(name, func(r rune) bool { return r == '/' || unicode.IsControl(r) })
}

func modelsAt(ctx context.Context, path string, options []hub.Option) (models [][]Source, err error) {
	if strings.HasPrefix(path, hub.Prefix) {
		source, err := hubModel(ctx, path, options)
		return [][]Source{{source}}, err
	}
	models, err = localModels(ctx, path)
	for _, versions := range models {
		for i, source := range versions {
			if m := withTokenizer(ctx, source.Path); m != nil && source.Generates == "" {
				versions[i].Text, versions[i].Repository = source.Path, m.Repository()
			}
		}
	}
	return models, err
}

func hubModel(ctx context.Context, name string, options []hub.Option) (Source, error) {
	m, err := hub.Open(ctx, name, options...)
	if err != nil {
		return Source{}, err
	}
	if source, ok := generative(ctx, m); ok {
		return source, nil
	}
	source := Source{Name: m.Name(), Version: 1, Repository: m.Repository()}
	source.Path, err = m.ONNX(ctx)
	if _, absent := m.File(ctx, tokenizerFile); err == nil && !errors.Is(absent, fs.ErrNotExist) {
		source.Text = name // if the file could not be had, the pipeline says why
	}
	return source, err
}

// withTokenizer returns nil unless the file or folder is that of a model with a tokenizer.
func withTokenizer(ctx context.Context, path string) *hub.Model {
	m, err := hub.Open(ctx, path, hub.WithOffline())
	if err != nil {
		return nil
	}
	if _, err := m.File(ctx, tokenizerFile); err != nil {
		return nil
	}
	return m
}

func localModels(ctx context.Context, path string) (models [][]Source, err error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return [][]Source{fileModel(path)}, nil
	}
	if versions := folderModel(ctx, path); slices.ContainsFunc(versions, func(s Source) bool { return exists(s.Path) }) || len(versions) > 0 && exists(filepath.Join(path, configFile)) {
		return [][]Source{versions}, nil
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		switch child := filepath.Join(path, entry.Name()); {
		case strings.HasPrefix(entry.Name(), "."): // such as the ..data of Kubernetes' volumes
		case entry.Name() == "lost+found": // at the root of a volume, and readable only by root
		case isFolder(child):
			if versions := folderModel(ctx, child); len(versions) > 0 {
				models = append(models, versions)
			}
		case isModelFile(entry):
			models = append(models, fileModel(child))
		}
	}
	if m := withTokenizer(ctx, path); len(models) == 0 && m != nil {
		_, err := m.ONNX(ctx)
		return nil, cmp.Or(err, fmt.Errorf("%s %w", path, ErrNoModel))
	}
	if len(models) == 0 {
		return nil, fmt.Errorf("%s %w: expected NAME/VERSION/%s with a whole number for VERSION, NAME/%[3]s or NAME%s", path, ErrNoModel, modelFile, extension)
	}
	return models, nil
}

func fileModel(path string) []Source {
	return []Source{{Name: strings.TrimSuffix(filepath.Base(path), extension), Version: 1, Path: path}}
}

func folderModel(ctx context.Context, folder string) (versions []Source) {
	name := filepath.Base(folder)
	if absolute, err := filepath.Abs(folder); err == nil {
		name = filepath.Base(absolute)
	}
	folders := versionFolders(folder)
	if m := withTokenizer(ctx, folder); m != nil {
		if source, ok := generative(ctx, m); ok && (len(folders) == 0 || folders[1] == folder) {
			return []Source{source}
		}
		name = m.Name()
		if nested := filepath.Join(folder, "onnx"); len(folders) == 0 && exists(filepath.Join(nested, modelFile)) {
			folders[1] = nested
		}
	}
	if len(folders) == 0 {
		return nil
	}
	served := slices.Sorted(maps.Keys(folders))
	slices.Reverse(served)
	c, err := readConfig(folder, name)
	if err != nil {
		return []Source{{Name: name, Version: served[0], Path: fileIn(folders[served[0]], modelFile), Err: err}}
	}
	if c.policy != nil {
		served = c.policy(served)
	}
	for _, version := range served {
		path := fileIn(cmp.Or(folders[version], filepath.Join(folder, strconv.Itoa(version))), c.file)
		versions = append(versions, Source{Name: name, Version: version, Path: path})
	}
	versions[0].Unused = c.unused
	return versions
}

// versionFolders maps a model's versions to their folders.
func versionFolders(folder string) map[int]string {
	folders := map[int]string{}
	entries, err := os.ReadDir(folder)
	for _, entry := range entries {
		child := filepath.Join(folder, entry.Name())
		// As in Triton, a name with a leading zero is no version.
		if version, err := strconv.Atoi(entry.Name()); err == nil && version >= 0 && strconv.Itoa(version) == entry.Name() && isFolder(child) {
			folders[version] = child
		}
	}
	// A folder that cannot be read, or whose file has another name, is reported as a model that does not load.
	if len(folders) == 0 && (err != nil || slices.ContainsFunc(entries, isModelFile)) {
		folders[1] = folder
	}
	return folders
}

// fileIn also knows Triton's layout for external data, where the file's name is that of a folder with model.onnx.
func fileIn(folder, file string) string {
	path := filepath.Join(folder, file)
	if isFolder(path) {
		return filepath.Join(path, modelFile)
	}
	return path
}

func isModelFile(entry os.DirEntry) bool { return filepath.Ext(entry.Name()) == extension }

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
