package models

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/ortgo/ortgo/internal/platform/mapped"
)

var (
	errOutside    = errors.New("it lies outside the model's folder: copy it into that folder")
	errLeaves     = errors.New("it lies outside the file system, behind a symbolic link: open the model by its path")
	errNotRegular = errors.New("it is not a regular file")
)

// An opener opens a file that a model refers to, given a clean, slash-separated path below the model's folder.
type opener func(location string) (fs.File, error)

// regular refuses pipes and devices, on which opening or reading may never end.
func regular(info fs.FileInfo, err error) error {
	if err == nil && !info.Mode().IsRegular() {
		return errNotRegular
	}
	return err
}

// beside returns the opener for a model on disk.
func beside(model string) opener {
	find := sync.OnceValues(func() ([]string, error) { return foldersOf(model) })
	return func(location string) (fs.File, error) {
		// The system may follow a link that no path stands for, as /proc/PID/root leads into another container.
		// So paths are resolved here only for a file that is not simply in the folder.
		given, _ := filepath.Split(model)
		given += "."
		file, direct := openInRoot(given, location)
		if direct == nil {
			return file, nil
		}
		folders, err := find()
		if err != nil || !sameFile(given, folders[0]) {
			return nil, direct
		}
		target, err := filepath.EvalSymlinks(filepath.Join(folders[0], location))
		if err != nil {
			return nil, err
		}
		for _, folder := range folders {
			if name, err := filepath.Rel(folder, target); err == nil && filepath.IsLocal(name) {
				return openInRoot(folder, name)
			}
		}
		return nil, errOutside
	}
}

func sameFile(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}

// openInRoot stays inside the folder even if a link has changed since it was resolved.
func openInRoot(folder, name string) (fs.File, error) {
	root, err := os.OpenRoot(folder)
	if err != nil {
		return nil, err
	}
	defer root.Close() //nolint:errcheck // it was only read
	if err := regular(root.Stat(name)); err != nil {
		return nil, err
	}
	return root.OpenFile(name, mapped.OpenFlags, 0)
}

// foldersOf lists the folders in which a symbolic link may end, starting with the model's own. The next
// is that of the file which the model's path leads to: Hugging Face's cache links every file of a model
// into one folder of blobs.
func foldersOf(model string) ([]string, error) {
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
	resolved, err := filepath.EvalSymlinks(model)
	if err != nil {
		return nil, err
	}
	return append([]string{folder, filepath.Dir(resolved)}, sharedBlobs(folder, model)...), nil
}

// sharedBlobs knows the caches in which a repository's blobs are links in turn, to a store that all
// repositories share and that spreads its files over subfolders. It returns both places, or nothing.
func sharedBlobs(folder, model string) []string {
	link, err := os.Readlink(model)
	if err != nil || filepath.IsAbs(link) {
		return nil
	}
	blobs, err := filepath.EvalSymlinks(filepath.Dir(filepath.Join(folder, link)))
	if err != nil || filepath.Base(blobs) != "blobs" {
		return nil
	}
	// The store is not resolved: if it is a link, no resolved name lies inside it.
	store := filepath.Join(blobs, "..", "..", "blobs")
	if regular(os.Lstat(filepath.Join(store, ".huggingface-shared-blobs"))) != nil {
		return nil
	}
	return []string{blobs, store}
}

// besideIn returns the opener for a model in a file system.
func besideIn(fsys fs.FS, model string) opener {
	return func(location string) (fs.File, error) {
		target, err := resolve(fsys, path.Join(path.Dir(model), location))
		if err != nil {
			return nil, err
		}
		folder, _ := resolve(fsys, path.Dir(model))
		resolved, _ := resolve(fsys, model)
		if !below(folder, target) && (resolved == "" || !below(path.Dir(resolved), target)) {
			return nil, errOutside
		}
		if err := regular(fs.Stat(fsys, target)); err != nil {
			return nil, err
		}
		return fsys.Open(target)
	}
}

func below(folder, name string) bool { return folder == "." || strings.HasPrefix(name, folder+"/") }

// resolve is filepath.EvalSymlinks for a file system. It returns "" with an error.
func resolve(fsys fs.FS, name string) (string, error) {
	links, ok := fsys.(fs.ReadLinkFS)
	if !ok {
		return name, nil
	}
	const maxLinks = 40 // as in Linux
	done, rest := ".", strings.Split(name, "/")
	for followed := 0; len(rest) > 0; {
		next := path.Join(done, rest[0])
		rest = rest[1:]
		if !fs.ValidPath(next) {
			return "", errLeaves
		}
		info, err := links.Lstat(next)
		if err != nil {
			return "", err
		}
		if info.Mode()&fs.ModeSymlink == 0 {
			done = next
			continue
		}
		link, err := links.ReadLink(next)
		followed++
		switch {
		case err != nil:
			return "", err
		case followed > maxLinks:
			return "", errors.New("too many links")
		case path.IsAbs(filepath.ToSlash(link)) || filepath.VolumeName(link) != "":
			return "", errLeaves
		}
		rest = slices.Concat(strings.Split(filepath.ToSlash(link), "/"), rest)
	}
	return done, nil
}
