package hub

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

const (
	cachePrefix, cacheSeparator = "models--", "--"
	snapshotsFolder             = "snapshots"
)

// cache is a repository's part of huggingface_hub's cache:
//
//	.locks/models--OWNER--NAME/HASH.lock   held while that blob is written
//	models--OWNER--NAME/
//	    blobs/HASH                         a file's contents; HASH.incomplete until they are whole and checked
//	    snapshots/COMMIT/FILE              a link to the blob
//	    refs/REVISION                      a commit
//	    trees/COMMIT.json                  the commit's files, if Python has listed them
//	    .no_exist/COMMIT/FILE              a file that Python has asked for in vain
//	    .ortgo/COMMIT.json                 the commit's files, since Python's list needs more than their names
type cache struct{ root, repository string }

func (c cache) folder() string {
	return cachePrefix + strings.ReplaceAll(c.repository, "/", cacheSeparator)
}

func (c cache) path(parts ...string) string {
	return filepath.Join(c.root, c.folder(), filepath.Join(parts...))
}

func (c cache) snapshot(commit, file string) string { return c.path(snapshotsFolder, commit, file) }

// commitOf returns "" unless the cache has some of the revision.
func (c cache) commitOf(revision string) string {
	commit := revision
	if !commitPattern.MatchString(revision) {
		text, _ := os.ReadFile(c.path("refs", revision))
		commit = strings.TrimSpace(string(text))
	}
	if !commitPattern.MatchString(commit) || !exists(c.snapshot(commit, "")) {
		return ""
	}
	return commit
}

// listing returns all of a commit's files, or nil if they have not been listed.
func (c cache) listing(commit string) (files []string) {
	if text, err := os.ReadFile(c.path(".ortgo", commit+".json")); err == nil && json.Unmarshal(text, &files) == nil {
		return files
	}
	var tree struct {
		Version int                 `json:"format_version"`
		Files   map[string]struct{} `json:"files"`
	}
	if text, err := os.ReadFile(c.path("trees", commit+".json")); err == nil && json.Unmarshal(text, &tree) == nil && tree.Version == 1 {
		return slices.Sorted(maps.Keys(tree.Files))
	}
	return nil
}

// present returns those of a commit's files that have been fetched.
func (c cache) present(commit string) (files []string) {
	_ = fs.WalkDir(os.DirFS(c.snapshot(commit, "")), ".", func(file string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files = append(files, file)
		}
		return nil
	})
	return files
}

func (c cache) knownAbsent(commit, file string) bool {
	return exists(c.path(".no_exist", commit, file))
}

// remember keeps what a later run needs to do without the hub.
func (c cache) remember(revision, commit string, files []string) error {
	text, err := json.Marshal(files)
	if err == nil {
		err = replace(c.path(".ortgo", commit+".json"), text)
	}
	if err != nil || revision == commit {
		return err
	}
	return replace(c.path("refs", revision), []byte(commit))
}

// replace writes a small file so that no reader sees a part of it.
func replace(path string, text []byte) error {
	if old, err := os.ReadFile(path); err == nil && bytes.Equal(old, text) {
		return nil
	}
	return publish(path, func(temporary string) error { return os.WriteFile(temporary, text, 0o666) })
}

// publish has create make a file under another name in the same folder, and then renames it.
func publish(path string, create func(temporary string) error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	temporary := filepath.Join(filepath.Dir(path), "."+rand.Text())
	defer os.Remove(temporary) //nolint:errcheck // as a rule it is gone
	if err := create(temporary); err != nil {
		return err
	}
	return os.Rename(temporary, path)
}

// link puts a blob into a snapshot.
func link(blob, local string) error {
	target, err := filepath.Rel(filepath.Dir(local), blob)
	if err != nil {
		return err
	}
	return publish(local, func(temporary string) error {
		err := os.Symlink(target, temporary)
		if err != nil && os.Link(blob, temporary) == nil { // Windows has symbolic links only for developers
			return nil
		}
		return err
	})
}

// lock waits until no other goroutine or process, Python included, is writing a blob.
func (c cache) lock(ctx context.Context, hash string) (unlock func() error, err error) {
	path := filepath.Join(c.root, ".locks", c.folder(), hash+".lock")
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.MkdirAll(c.path("blobs"), 0o777)); err != nil {
		return nil, err
	}
	lock := flock.New(path, flock.SetPermissions(0o664))
	_, err = lock.TryLockContext(ctx, 50*time.Millisecond)
	return lock.Unlock, err
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
