package repository

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ortgo/ortgo/hub"
	"github.com/ortgo/ortgo/models"
)

// Stamp tells whether a model's files have changed, without reading their contents. The zero Stamp stands for no model.
type Stamp struct {
	source string
	// network is the ONNX file and its external data. Companions are the tokenizer, the configuration and a generator's networks.
	network, companions []fs.FileInfo
	// whole says that the ONNX file could be read, so that network is complete.
	whole bool
}

// Equal compares the files' identities, sizes and times of change.
func (s Stamp) Equal(other Stamp) bool {
	return s.source == other.source && slices.EqualFunc(s.network, other.network, unchanged) && slices.EqualFunc(s.companions, other.companions, unchanged)
}

func unchanged(a, b fs.FileInfo) bool {
	return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime()) && a.Mode() == b.Mode()
}

// Refresh returns the stamp of a source as it is now. An earlier stamp saves it from reading a graph again that has no external data.
func (s Stamp) Refresh(ctx context.Context, source Source) Stamp {
	next := Stamp{source: fmt.Sprintf("%q %q %q %v", source.Path, source.Text, source.Generates, source.Err)}
	if info, err := os.Stat(source.Path); err == nil && info.Mode().IsRegular() {
		next.network, next.whole = []fs.FileInfo{info}, true
		if !s.whole || !slices.EqualFunc(s.network, next.network, unchanged) {
			files, err := models.Files(source.Path)
			next.network, next.whole = append(next.network, files[min(1, len(files)):]...), err == nil
		}
	}
	switch folder := companionFolder(ctx, source); {
	case folder == "":
	case strings.HasPrefix(source.Text, hub.Prefix):
		next.source += folder // it is named after the commit, and gains files as they are fetched
	case source.Text == "":
		if info, err := os.Stat(filepath.Join(folder, "config.json")); err == nil {
			next.companions = []fs.FileInfo{info}
		}
	default:
		next.companions = companions(folder, source.Generates != "", 1)
	}
	return next
}

func companionFolder(ctx context.Context, source Source) string {
	name := source.Text
	if name == "" {
		name = source.Path
	}
	m, err := hub.Open(ctx, name, hub.WithOffline())
	if err != nil {
		return ""
	}
	for _, file := range []string{tokenizerFile, "config.json"} {
		if path, err := m.File(ctx, file); err == nil {
			return filepath.Dir(path)
		}
	}
	return ""
}

// companions lists the files that a pipeline or a generator may read, down to so many levels of subfolders.
func companions(folder string, networks bool, depth int) (files []fs.FileInfo) {
	entries, _ := os.ReadDir(folder) // what cannot be read is left to the load to report
	for _, entry := range entries {
		name := entry.Name()
		info, err := os.Stat(filepath.Join(folder, name))
		switch {
		case err != nil || strings.HasPrefix(name, "."):
		case info.IsDir() && depth > 0:
			files = append(files, companions(filepath.Join(folder, name), networks, depth-1)...)
		case slices.Contains([]string{".json", ".jinja", ".safetensors"}, filepath.Ext(name)), networks && strings.Contains(name, extension):
			files = append(files, info)
		}
	}
	return files
}
