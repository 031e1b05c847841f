package serve

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/serve/oip"
)

// index lists the versions as Triton's repository index does.
func (s *Server) index(onlyReady bool) oip.Index {
	c, index := s.catalog(), oip.Index{}
	models := c.models
	if m := s.loading.Load(); m != nil && m.state.Load() == nil && c.version(m.name, m.version) == nil {
		models = c.with(m.name, append([]*model{m}, c.versions[m.name]...)).models
	}
	for _, m := range models {
		entry := oip.IndexEntry{Name: m.name, Version: m.version, State: "READY"}
		switch l, reloadError := m.state.Load(), m.reloadError.Load(); {
		case l == nil:
			entry.State = "LOADING"
		case l.err != nil:
			entry.State, entry.Reason = "UNAVAILABLE", messageOf(l.err)
		case reloadError != nil:
			entry.Reason = "its new files did not load: " + messageOf(*reloadError)
		}
		if !onlyReady || entry.State == "READY" {
			index = append(index, entry)
		}
	}
	return index
}

func (s *Server) restIndex(w http.ResponseWriter, r *http.Request) error {
	const longest = 4 << 10
	var request struct{ Ready bool }
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, longest))
	if err == nil && len(bytes.TrimSpace(body)) > 0 {
		err = json.Unmarshal(body, &request)
	}
	if err != nil {
		return refuse(invalid, `the body must be empty, or JSON such as {"ready": true}: %v`, err)
	}
	return writeJSON(w, http.StatusOK, s.index(request.Ready))
}

func grpcIndex(_ context.Context, c *call, message []byte) ([][]byte, error) {
	repository, onlyReady, err := oip.ParseIndexRequest(message)
	if err != nil {
		return nil, badRequest(err)
	}
	if repository != "" {
		return nil, refuse(invalid, "this server's repository has no name: leave repository_name empty")
	}
	return [][]byte{c.index(onlyReady).Proto()}, nil
}
