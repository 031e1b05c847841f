package hub

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"go.uber.org/zap"
)

// remote is one commit of a repository on the hub.
type remote struct {
	*client
	cache                        cache
	repository, revision, commit string
	// files is nil if the commit's list of files is not known.
	files []string
	// unreachable is why the hub is not to be asked.
	unreachable error
	referred    sync.Once
}

var errOffline = errors.New("HF_HUB_OFFLINE is set")

func openRemote(ctx context.Context, name string, s settings) (*Model, error) {
	repository, revision, file, err := parseName(name)
	if err != nil {
		return nil, err
	}
	if s.cache == "" {
		return nil, errors.New("there is no home folder for the cache: set HF_HOME")
	}
	r := &remote{cache: cache{s.cache, repository}, repository: repository, revision: revision}
	r.client, err = newClient(s)
	if err == nil {
		err = r.resolve(ctx)
	}
	if err != nil {
		return nil, err
	}
	m := &Model{given: name, name: path.Base(repository), repository: repository, source: r, folder: path.Clean(file)}
	if below, _ := r.list(m.folder); file != "" && len(below) == 0 {
		m.folder, m.file = path.Dir(file), file
		if r.files != nil && !slices.Contains(r.files, file) {
			return nil, r.absent(file)
		}
	}
	return m, nil
}

// resolve finds the revision's commit and its files.
func (r *remote) resolve(ctx context.Context) error {
	r.commit = r.cache.commitOf(r.revision)
	cached := r.commit != ""
	if cached {
		r.files = r.cache.listing(r.commit)
	}
	switch {
	case r.offline && !cached:
		return fmt.Errorf("%w, and %w", ErrNotCached, errOffline)
	case r.offline:
		r.unreachable = errOffline
		return nil
	case r.files != nil && r.commit == r.revision: // a commit does not change
		return nil
	}
	commit, files, err := r.describe(ctx, r.repository, r.revision, cached)
	switch {
	case err == nil:
		r.commit, r.files = commit, files
	case !cached || ctx.Err() != nil:
		return err
	default:
		r.logger.Warn("using the copy in the cache", zap.String("repository", r.repository), zap.String("commit", r.commit), zap.Error(err))
		r.unreachable = err
	}
	return nil
}

func (r *remote) list(folder string) (below []string, partial error) {
	files := r.files
	if files == nil {
		files, partial = r.cache.present(r.commit), r.notCached()
	}
	for _, file := range files {
		if folder == "." || strings.HasPrefix(file, folder+"/") {
			below = append(below, file)
		}
	}
	return below, partial
}

func (r *remote) notCached() error {
	return fmt.Errorf("%w, and the hub cannot be asked: %v", ErrNotCached, r.unreachable) //nolint:errorlint // a 404 there says nothing about this file
}

func (r *remote) absent(file string) error {
	return &absentError{fmt.Sprintf("there is no file %q in revision %s", file, r.revision)}
}

func (r *remote) fetch(ctx context.Context, file string) (string, error) {
	local := r.cache.snapshot(r.commit, file)
	if _, err := os.Stat(local); err != nil {
		switch {
		case r.files != nil && !slices.Contains(r.files, file), r.files == nil && r.cache.knownAbsent(r.commit, file):
			return "", r.absent(file)
		case r.unreachable != nil:
			return "", fmt.Errorf("%s: %w", file, r.notCached())
		}
		if err := r.download(ctx, file, local); err != nil {
			// The file is listed, so whatever is missing, it must not look as if the model had none.
			if errors.Is(err, fs.ErrNotExist) {
				err = errors.New(err.Error())
			}
			return "", fmt.Errorf("%s: %w", file, err)
		}
	}
	// Until now, an older commit was of more use to someone offline.
	if r.unreachable == nil {
		r.referred.Do(func() {
			if err := r.cache.remember(r.revision, r.commit, r.files); err != nil {
				r.logger.Debug("the cache cannot be written", zap.Error(err))
			}
		})
	}
	return local, nil
}

func (r *remote) fetchData(ctx context.Context, file, local string) error {
	locations, err := externalData(local)
	if err != nil {
		return err
	}
	for _, location := range locations {
		// The loader reports a location that leaves the model's folder.
		if location := path.Clean(strings.ReplaceAll(location, `\`, "/")); isFileName(location) && filepath.IsLocal(location) {
			if _, err := r.fetch(ctx, path.Join(path.Dir(file), location)); err != nil {
				return fmt.Errorf("the external data of %s: %w", file, err)
			}
		}
	}
	return nil
}
