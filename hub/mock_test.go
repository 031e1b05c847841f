package hub

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

const (
	testName = "hf:owner/net"
	commit   = "0123456789abcdef0123456789abcdef01234567"
)

// mockHub serves owner/net as the hub does: small files itself, and weights by a redirect to another host.
type mockHub struct {
	hub, store *httptest.Server
	cache      string
	files      map[string][]byte

	mutex sync.Mutex
	// fault may answer a request in place of the mock. It is told how many like it came before.
	fault func(w http.ResponseWriter, r *http.Request, earlier int) (answered bool)
	// requests are the method, the last part of the path, and the range.
	requests []string
	tokens   map[string]string
}

func newMock(t *testing.T, files map[string][]byte) *mockHub {
	m := &mockHub{files: files, cache: t.TempDir(), tokens: map[string]string{}}
	m.store = httptest.NewServer(m.watched("store", func(w http.ResponseWriter, r *http.Request) {
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(files[r.URL.Path[1:]]))
	}))
	mux := http.NewServeMux()
	mux.HandleFunc("/api/models/owner/net/revision/{revision}", m.describe)
	mux.HandleFunc("/owner/net/resolve/"+commit+"/{file...}", m.resolve)
	m.hub = httptest.NewServer(m.watched("hub", mux.ServeHTTP))
	t.Cleanup(m.store.Close)
	t.Cleanup(m.hub.Close)
	for _, name := range strings.Fields("HF_HUB_OFFLINE TRANSFORMERS_OFFLINE HF_TOKEN HUGGING_FACE_HUB_TOKEN HF_TOKEN_PATH HUGGINGFACE_HUB_CACHE") {
		t.Setenv(name, "")
	}
	t.Setenv("HF_HOME", t.TempDir())
	t.Setenv("HF_HUB_CACHE", m.cache)
	t.Setenv("HF_ENDPOINT", m.hub.URL+"/")
	return m
}

func (m *mockHub) watched(host string, answer http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		kind, earlier := host+" "+r.Method+" "+path.Base(r.URL.Path), 0
		m.mutex.Lock()
		for _, request := range m.requests {
			if strings.HasPrefix(request, kind) {
				earlier++
			}
		}
		m.requests = append(m.requests, strings.TrimSpace(kind+" "+r.Header.Get("Range")))
		m.tokens[host] += r.Header.Get("Authorization")
		fault := m.fault
		m.mutex.Unlock()
		if fault == nil || !fault(w, r, earlier) {
			answer(w, r)
		}
	}
}

func (m *mockHub) describe(w http.ResponseWriter, r *http.Request) {
	if !slices.Contains([]string{"main", "refs/pr/3", commit}, r.PathValue("revision")) {
		w.Header().Set("X-Error-Code", "RevisionNotFound")
		w.WriteHeader(http.StatusNotFound)
		return
	}
	var siblings []any
	for name := range m.files {
		siblings = append(siblings, map[string]string{"rfilename": name})
	}
	_ = json.NewEncoder(w).Encode(map[string]any{"sha": commit, "siblings": siblings})
}

func (m *mockHub) resolve(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("file")
	data := m.files[name]
	if path.Ext(name) == ".json" {
		w.Header().Set("Etag", fmt.Sprintf(`W/"%x"`, sha1.Sum(fmt.Appendf(nil, "blob %d\x00%s", len(data), data))))
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data))
		return
	}
	w.Header().Set(linkedHash, fmt.Sprintf(`"%x"`, sha256.Sum256(data)))
	w.Header().Set(linkedSize, fmt.Sprint(len(data)))
	http.Redirect(w, r, m.store.URL+"/"+name+"?signature=signed", http.StatusFound)
}

// seen returns the requests with a prefix since the last call.
func (m *mockHub) seen(prefix string) string {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	seen := slices.DeleteFunc(m.requests, func(r string) bool { return !strings.HasPrefix(r, prefix) })
	m.requests = nil
	return strings.ReplaceAll(strings.Join(seen, ", "), prefix, "")
}

// breakStore sets a fault for downloads of weights.
func (m *mockHub) breakStore(fault func(w http.ResponseWriter, r *http.Request, earlier int) bool) {
	m.breakAll(func(w http.ResponseWriter, r *http.Request, earlier int) bool {
		return r.URL.RawQuery != "" && fault(w, r, earlier)
	})
}

func (m *mockHub) breakAll(fault func(w http.ResponseWriter, r *http.Request, earlier int) bool) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.fault = fault
}

var hasty = Option{func(s *settings) { s.pause = time.Millisecond }}
