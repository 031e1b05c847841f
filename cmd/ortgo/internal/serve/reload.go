package serve

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/serve/repository"
)

// awaitEvery is how often a server that has no models yet looks for them.
const awaitEvery = 200 * time.Millisecond

// loader is the one goroutine that loads models and changes the catalog. It takes one model at a time, which keeps the peak of memory low.
type loader struct {
	*Server
	// seen has the files of each version at the last look at the repository, and tried those of its last load.
	seen, tried stamps
	// lastError keeps a poll from logging the same error again.
	lastError string
	// removed lists the versions whose metrics are still given, so that their last counts can be scraped.
	removed []versionKey
}

type (
	versionKey struct{ name, version string }
	stamps     map[versionKey]repository.Stamp
)

// run loads the models, and then reloads them until ctx ends.
func (l *loader) run(ctx context.Context) error {
	if len(l.catalog().models) == 0 {
		if err := l.awaitModels(ctx); err != nil || ctx.Err() != nil {
			return err
		}
	}
	if err := l.loadAll(ctx); err != nil {
		return err
	}
	var poll <-chan time.Time
	for ctx.Err() == nil {
		if l.config.Poll > 0 {
			poll = time.After(l.config.Poll)
		}
		select {
		case <-l.config.Reload:
			l.reload(ctx, true)
		case <-poll:
			l.reload(ctx, false)
		case <-ctx.Done():
		}
	}
	return nil
}

func (l *loader) awaitModels(ctx context.Context) error {
	for ; ctx.Err() == nil; time.Sleep(awaitEvery) {
		sources, err := l.config.Find(ctx)
		switch {
		case err == nil:
			l.list(sources)
			return nil
		case ctx.Err() != nil:
		case !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) && !errors.Is(err, repository.ErrNoModel):
			return err
		case l.isNewError(err):
			l.log.Info("waiting for the models to appear", zap.Error(err))
		}
	}
	return nil
}

func (l *loader) isNewError(err error) bool {
	before := l.lastError
	l.lastError = err.Error()
	return l.lastError != before
}

// list puts models into the catalog before they are loaded.
func (s *Server) list(sources []repository.Source) {
	for name, versions := range byName(sources) {
		s.current.Store(s.catalog().with(name, versions))
	}
}

func byName(sources []repository.Source) map[string][]*model {
	found := map[string][]*model{}
	for _, source := range sources {
		found[source.Name] = append(found[source.Name], newModel(source))
	}
	return found
}

func (l *loader) loadAll(ctx context.Context) error {
	models, working := l.catalog().models, 0
	for _, m := range models {
		l.tried[m.key()] = repository.Stamp{}.Refresh(ctx, m.source)
		if l.load(ctx, m) {
			working++
		}
		if ctx.Err() != nil {
			return nil
		}
	}
	if working == 0 {
		return errors.New("no model could be loaded")
	}
	l.seen = maps.Clone(l.tried)
	l.notifyLoaded()
	l.loaded.Store(true)
	l.log.Info("ready", zap.Int("models", working), zap.Int("broken", len(models)-working))
	return nil
}

func (s *Server) notifyLoaded() {
	if s.config.Loaded != nil {
		s.config.Loaded()
	}
}

// reload makes the catalog agree with the repository. One that was asked for also tries the broken models again.
// A poll leaves a model alone until its files are the same twice in a row, since they may still be being copied.
func (l *loader) reload(ctx context.Context, asked bool) {
	sources, err := l.config.Find(ctx)
	if err != nil {
		if (l.isNewError(err) || asked) && ctx.Err() == nil {
			l.log.Error("the repository cannot be read, so the models stay as they are", zap.Error(err))
		}
		return
	}
	found, before := byName(sources), l.seen
	l.seen, l.lastError = stamps{}, ""
	for _, versions := range found {
		for _, m := range versions {
			l.seen[m.key()] = before[m.key()].Refresh(ctx, m.source)
		}
	}
	for name := range l.catalog().versions {
		if found[name] == nil {
			found[name] = nil
		}
	}
	changed, changing := l.seen.differences(l.tried), l.seen.differences(before)
	updated := false
	for _, name := range slices.Sorted(maps.Keys(found)) {
		if ctx.Err() == nil && (asked || changed[name] && !changing[name]) {
			if !updated {
				l.forgetRemoved()
			}
			l.update(ctx, name, found[name], asked)
			updated = true
		}
	}
	if updated && ctx.Err() == nil {
		l.notifyLoaded()
		l.log.Info("reloaded", zap.Int("models", len(l.catalog().models)))
	}
}

// differences returns the names of the models that have other versions or files.
func (s stamps) differences(other stamps) map[string]bool {
	names := map[string]bool{}
	for _, keys := range []stamps{s, other} {
		for key := range keys {
			if !s[key].Equal(other[key]) {
				names[key.name] = true
			}
		}
	}
	return names
}

// update loads those of a model's versions that are new or have changed, and then switches to them in one step.
func (l *loader) update(ctx context.Context, name string, found []*model, retry bool) {
	old := l.catalog()
	var next []*model
	anyLoaded := len(found) == 0
	for _, m := range found {
		m = l.updateVersion(ctx, old.version(name, m.version), m, retry)
		next = append(next, m)
		anyLoaded = anyLoaded || m.working() != nil && m.reloadError.Load() == nil
	}
	maps.DeleteFunc(l.tried, func(key versionKey, _ repository.Stamp) bool {
		_, present := l.seen[key]
		return key.name == name && !present
	})
	// Versions that have left the repository, or its version policy, stay for as long as nothing can take their place.
	for _, m := range old.versions[name] {
		if !anyLoaded && m.working() != nil && !slices.Contains(next, m) {
			m.logTo(l.log).Warn("the version stays in service, since none of the new ones loaded")
			next = append(next, m)
		}
	}

	l.swapping.Lock()
	defer l.swapping.Unlock()
	// Once the server is stopping, it is the new versions that nobody else would close.
	leaving, staying := next, old.versions[name]
	if ctx.Err() == nil {
		leaving, staying = staying, leaving
		l.current.Store(old.with(name, next))
	}
	l.loading.Store(nil)
	for _, m := range leaving {
		if !slices.Contains(staying, m) {
			l.removed = append(l.removed, m.key())
			go l.retire(m)
		}
	}
}

// updateVersion returns the one to serve. Old is nil for a new version.
func (l *loader) updateVersion(ctx context.Context, old, m *model, retry bool) *model {
	stamp := l.seen[m.key()]
	if old != nil && stamp.Equal(l.tried[m.key()]) && (!retry || old.working() != nil && old.reloadError.Load() == nil) {
		return old
	}
	l.tried[m.key()] = stamp
	l.loading.Store(m)
	if l.load(ctx, m) {
		if err := l.checkSuccessor(ctx, m, stamp); err != nil {
			m.logTo(l.log).Error("the model did not load", zap.Error(errors.Join(err, m.close(err))))
		}
	}
	if m.working() != nil || old == nil || old.working() == nil {
		return m
	}
	if failed := m.state.Load(); failed != nil {
		old.reloadError.Store(&failed.err)
		m.logTo(l.log).Warn("the version stays in service as it was loaded before")
	}
	return old
}

// checkSuccessor tells why a version that has loaded must not take over all the same.
func (l *loader) checkSuccessor(ctx context.Context, m *model, stamp repository.Stamp) error {
	if !stamp.Equal(stamp.Refresh(ctx, m.source)) {
		return errors.New("its files changed while it was loading")
	}
	// At the start, a model whose tokenizer is broken is served for tensors. Here that would fail the clients that send text.
	_, serving, err := l.find(m.name, "")
	if text := m.working().text; err == nil && serving.text.task != "" && text.task == "" {
		return fmt.Errorf("it cannot be used for %s, as the version in service is: %w", serving.text.task, text.reason())
	}
	return nil
}

// retire closes a version that has left the catalog, after its last request.
func (s *Server) retire(m *model) {
	m.users.Lock() // for good
	l := m.working()
	if l == nil {
		return
	}
	// The state stays, or a call that has just found the version would take it for broken instead of looking again.
	if err := l.close(); err != nil {
		m.logTo(s.log).Error("the version did not close", zap.Error(err))
	}
	m.logTo(s.log).Info("model unloaded")
}

func (l *loader) forgetRemoved() {
	for _, key := range l.removed {
		if l.catalog().version(key.name, key.version) == nil {
			l.metrics.forget(key)
		}
	}
	l.removed = nil
}
