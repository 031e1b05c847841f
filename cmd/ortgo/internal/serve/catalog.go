package serve

import (
	"cmp"
	"context"
	"maps"
	"slices"
)

// catalog lists the models that are served. It does not change: a reload makes a new one.
type catalog struct {
	// Both are sorted by name, and from the highest version down.
	models   []*model
	versions map[string][]*model
}

func (s *Server) catalog() *catalog { return s.current.Load() }

// with returns a catalog in which a model has these versions, or is left out if there are none.
func (c *catalog) with(name string, versions []*model) *catalog {
	next := &catalog{versions: map[string][]*model{}}
	maps.Copy(next.versions, c.versions)
	next.versions[name] = slices.SortedFunc(slices.Values(versions), func(a, b *model) int { return cmp.Compare(b.source.Version, a.source.Version) })
	if len(versions) == 0 {
		delete(next.versions, name)
	}
	for _, name := range slices.Sorted(maps.Keys(next.versions)) {
		next.models = append(next.models, next.versions[name]...)
	}
	return next
}

// version returns nil if there is none.
func (c *catalog) version(name, version string) *model {
	for _, m := range c.versions[name] {
		if m.version == version {
			return m
		}
	}
	return nil
}

// find returns a model that is ready. Without a version it takes the highest that is not broken.
// The model is also returned with the error for one that is not ready.
func (s *Server) find(name, version string) (*model, *loadedModel, error) {
	c := s.catalog()
	versions := c.versions[name]
	switch {
	case len(c.models) == 0 && !s.loaded.Load():
		return nil, nil, refuse(unavailable, "the server is waiting for its models")
	case versions == nil:
		return nil, nil, refuse(notFound, "there is no model %.200q", name)
	}
	m := c.version(name, version)
	if version == "" {
		m = versions[max(0, slices.IndexFunc(versions, func(m *model) bool { return m.state.Load() == nil || m.working() != nil }))]
	}
	if m == nil {
		return nil, nil, refuse(notFound, "model %q has no version %.40q", name, version)
	}
	switch l := m.state.Load(); {
	case l == nil:
		return m, nil, refuse(unavailable, "version %s of model %q is still loading", m.version, name)
	case l.err != nil:
		return m, nil, refuse(unavailable, "version %s of model %q did not load: %v", m.version, name, l.err)
	default:
		return m, l, nil
	}
}

// acquire is find for a model that stays open until the call ends.
func (c *call) acquire(name, version string) (*loadedModel, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.ended {
		return nil, context.Canceled
	}
	c.releaseModel()
	for {
		m, l, err := c.find(name, version)
		c.model = m
		if err != nil {
			return nil, err
		}
		// This fails only for a model that has left the catalog since it was found.
		if m.users.TryRLock() {
			c.acquired = m
			return l, nil
		}
	}
}

func (c *call) releaseModel() {
	if c.acquired != nil {
		c.acquired.users.RUnlock()
		c.acquired = nil
	}
}
