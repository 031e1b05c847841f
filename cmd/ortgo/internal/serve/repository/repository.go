// Package repository finds the models in files and folders.
package repository

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	extension = ".onnx"
	modelFile = "model" + extension
)

// Source is one version of a model. If its folder lacks the file, Path does not exist.
type Source struct {
	Name    string
	Version int
	Path    string
}

// Find lists the models at the paths, by name and from the highest version down. A path is a model, or
// a folder of models. A model is NAME.onnx, NAME/model.onnx or NAME/VERSION/model.onnx.
// If name is not empty, there must be just one model, and it gets that name.
func Find(paths []string, name string) (all []Source, err error) {
	origins := map[string]string{}
	for _, path := range paths {
		models, err := modelsAt(path)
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

func modelsAt(path string) (models [][]Source, err error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return [][]Source{fileModel(path)}, nil
	}
	if versions := folderModel(path); slices.ContainsFunc(versions, func(s Source) bool { return exists(s.Path) }) {
		return [][]Source{versions}, nil
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		switch child := filepath.Join(path, entry.Name()); {
		case strings.HasPrefix(entry.Name(), "."): // such as the ..data of Kubernetes' volumes
		case isFolder(child):
			if versions := folderModel(child); len(versions) > 0 {
				models = append(models, versions)
			}
		case isModelFile(entry):
			models = append(models, fileModel(child))
		}
	}
	if len(models) == 0 {
		return nil, fmt.Errorf("%s holds no model: expected NAME/VERSION/%s with a whole number for VERSION, NAME/%[2]s or NAME%s", path, modelFile, extension)
	}
	return models, nil
}

func fileModel(path string) []Source {
	return []Source{{strings.TrimSuffix(filepath.Base(path), extension), 1, path}}
}

func folderModel(folder string) (versions []Source) {
	name := filepath.Base(folder)
	if absolute, err := filepath.Abs(folder); err == nil {
		name = filepath.Base(absolute)
	}
	entries, err := os.ReadDir(folder)
	for _, entry := range entries {
		child := filepath.Join(folder, entry.Name())
		// As in Triton, a name with a leading zero is no version.
		if version, err := strconv.Atoi(entry.Name()); err == nil && version >= 0 && strconv.Itoa(version) == entry.Name() && isFolder(child) {
			versions = append(versions, Source{name, version, fileIn(child)})
		}
	}
	// A folder that cannot be read, or whose file has another name, is reported as a model that does not load.
	if len(versions) == 0 && (err != nil || slices.ContainsFunc(entries, isModelFile)) {
		return []Source{{name, 1, fileIn(folder)}}
	}
	return versions
}

// fileIn also knows Triton's layout for external data, where model.onnx is a folder with the files.
func fileIn(folder string) string {
	path := filepath.Join(folder, modelFile)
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
