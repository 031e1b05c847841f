package hub

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// localFolder is a source on disk.
type localFolder string

func openLocal(name string) (*Model, error) {
	info, err := os.Stat(name)
	if errors.Is(err, fs.ErrNotExist) && repositoryPattern.MatchString(name) && strings.Contains(name, "/") && path.Ext(name) != extension {
		return nil, &absentError{"there is no file or folder " + name + ": for a model on Hugging Face's hub, write " + Prefix + name}
	} else if err != nil {
		return nil, err
	}
	m, root := &Model{given: name, folder: "."}, name
	if !info.IsDir() {
		root, m.file = filepath.Dir(name), filepath.Base(name)
	}
	absolute, err := filepath.Abs(root)
	if err != nil {
		return nil, err
	}
	if filepath.Base(absolute) == onnxFolder {
		absolute, root, m.folder = filepath.Dir(absolute), filepath.Dir(absolute), onnxFolder
		if m.file != "" {
			m.file = path.Join(onnxFolder, m.file)
		}
	}
	m.source, m.name = localFolder(root), filepath.Base(absolute)
	// In the cache, a folder is named after its commit.
	above := filepath.Dir(absolute)
	if cached, ok := strings.CutPrefix(filepath.Base(filepath.Dir(above)), cachePrefix); ok && filepath.Base(above) == snapshotsFolder {
		m.repository = strings.ReplaceAll(cached, cacheSeparator, "/")
		m.name = path.Base(m.repository)
	}
	return m, nil
}

func (f localFolder) path(file string) string {
	return filepath.Join(string(f), filepath.FromSlash(file))
}

// list looks no deeper than the onnx folder, since a folder on disk may hold anything.
func (f localFolder) list(folder string) (files []string, _ error) {
	for _, below := range []string{folder, path.Join(folder, onnxFolder)} {
		entries, err := os.ReadDir(f.path(below))
		if err != nil && below == folder {
			return nil, err
		}
		for _, entry := range entries {
			if !entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") {
				files = append(files, path.Join(below, entry.Name()))
			}
		}
	}
	return files, nil
}

func (f localFolder) fetch(_ context.Context, file string) (string, error) {
	// A link that leads nowhere is left for its reader to report, since to call it absent would select a default.
	_, err := os.Lstat(f.path(file))
	return f.path(file), err
}

func (localFolder) fetchData(context.Context, string, string) error { return nil }
