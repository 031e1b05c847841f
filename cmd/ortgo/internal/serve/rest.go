package serve

import (
	"encoding/json"
	"io"
	"net/http"
	"strconv"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/serve/oip"
	"github.com/ortgo/ortgo/cmd/ortgo/internal/serve/openai"
)

const (
	jsonLengthHeader    = "Inference-Header-Content-Length"
	livePath, readyPath = "/v2/health/live", "/v2/health/ready"
)

// route answers a request, or returns an error without having written anything.
type route func(w http.ResponseWriter, r *http.Request) error

func (s *Server) restHandler() http.Handler {
	mux := http.NewServeMux()
	handle := func(method, path string, answer route) {
		mux.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
			if r.Method != method && (r.Method != http.MethodHead || method != http.MethodGet) {
				w.Header().Set("Allow", method)
				writeError(w, r, refuse(wrongMethod, "this route takes %s, not %.20s", method, r.Method))
			} else if err := answer(w, r); err != nil {
				writeError(w, r, err)
			}
		})
	}
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		writeError(w, r, refuse(notFound, "there is no route %.200q: inference is POST /v2/models/NAME/infer, /v1/embeddings or /v1/rerank", r.URL.Path))
	})
	// Kubernetes' probes have no token.
	handle(http.MethodGet, livePath, func(w http.ResponseWriter, _ *http.Request) error {
		live := s.live()
		return writeFlag(w, live, map[string]any{"live": live})
	})
	handle(http.MethodGet, readyPath, func(w http.ResponseWriter, _ *http.Request) error {
		// The specification names the field "live", and KServe's client reads "ready".
		ready := s.ready()
		return writeFlag(w, ready, map[string]any{"live": s.live(), "ready": ready})
	})
	for _, path := range []string{"/v2", "/v2/{$}"} {
		handle(http.MethodGet, path, s.guarded(func(w http.ResponseWriter, _ *http.Request) error {
			return writeJSON(w, http.StatusOK, serverMetadata())
		}))
	}
	for _, path := range []string{"/v2/models/{name}", "/v2/models/{name}/versions/{version}"} {
		handle(http.MethodGet, path, s.guarded(s.restModelMetadata))
		handle(http.MethodGet, path+"/ready", s.guarded(s.restModelReady))
		handle(http.MethodPost, path+"/infer", s.restInfer)
	}
	handle(http.MethodPost, "/v2/repository/index", s.guarded(s.restIndex))
	s.addOpenAIRoutes(handle)
	scrape := promhttp.HandlerFor(s.metrics.registry, promhttp.HandlerOpts{})
	handle(http.MethodGet, "/metrics", s.guarded(func(w http.ResponseWriter, r *http.Request) error {
		scrape.ServeHTTP(w, r)
		return nil
	}))
	return mux
}

func (s *Server) guarded(answer route) route {
	return func(w http.ResponseWriter, r *http.Request) error {
		if err := s.authorize(r); err != nil {
			return err
		}
		return answer(w, r)
	}
}

func (s *Server) restModelMetadata(w http.ResponseWriter, r *http.Request) error {
	c := s.newCall("http", r)
	defer c.end()
	metadata, err := c.modelMetadata(r.PathValue("name"), r.PathValue("version"))
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, metadata)
}

func (s *Server) restModelReady(w http.ResponseWriter, r *http.Request) error {
	m, _, err := s.find(r.PathValue("name"), r.PathValue("version"))
	if m == nil {
		return err
	}
	body := map[string]any{"name": m.name, "ready": err == nil}
	if err != nil {
		body["error"] = messageOf(err)
	}
	return writeFlag(w, err == nil, body)
}

func (s *Server) restInfer(w http.ResponseWriter, r *http.Request) error {
	c := s.newCall("http", r)
	defer c.end()
	parts, err := c.answerREST(r)
	c.record(err)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	if len(parts) > 1 {
		w.Header().Set("Content-Type", "application/octet-stream")
		w.Header().Set(jsonLengthHeader, strconv.Itoa(len(parts[0])))
	}
	write(w, http.StatusOK, parts...)
	return nil
}

func (c *call) answerREST(r *http.Request) (_ [][]byte, err error) {
	defer catch(&err)
	if err := c.authorize(r); err != nil {
		return nil, err
	}
	l, err := c.admitTensors(r.PathValue("name"), r.PathValue("version"))
	if err == nil {
		err = c.lease.take(callBytes)
	}
	if err != nil {
		return nil, err
	}
	body, err := c.readBody(r.Body, r.ContentLength, r.Header.Get("Content-Encoding"))
	if err != nil {
		return nil, err
	}
	jsonLength := len(body)
	if text := r.Header.Get(jsonLengthHeader); text != "" {
		jsonLength, err = strconv.Atoi(text)
		if err != nil || jsonLength < 1 || jsonLength > len(body) {
			return nil, refuse(invalid, "%s is %.40q, but must be the length of the JSON with which the body's %d bytes start", jsonLengthHeader, text, len(body))
		}
	}
	request, err := oip.ParseJSON(body[:jsonLength], body[jsonLength:])
	if err != nil {
		return nil, badRequest(err)
	}
	return c.infer(c.ctx, l, request, (*oip.Response).JSON)
}

// writeFlag says false with a status of 400, as the specification has it.
func writeFlag(w http.ResponseWriter, flag bool, body any) error {
	if flag {
		return writeJSON(w, http.StatusOK, body)
	}
	return writeJSON(w, http.StatusBadRequest, body)
}

func writeJSON(w http.ResponseWriter, status int, body any) error {
	text, err := json.Marshal(body)
	if err == nil {
		w.Header().Set("Content-Type", "application/json")
		write(w, status, text)
	}
	return err
}

func write(w http.ResponseWriter, status int, parts ...[]byte) {
	w.Header().Set("Content-Length", strconv.FormatInt(sizeOf(parts), 10))
	w.WriteHeader(status)
	for _, part := range parts {
		_, _ = w.Write(part) // it fails if the client has gone
	}
}

// writeError answers at once, and then lets the client finish sending. Most clients read nothing until
// they have, and would see a reset connection in place of the answer.
func writeError(w http.ResponseWriter, r *http.Request, err error) {
	result := outcomeOf(err)
	switch result {
	case overloaded:
		w.Header().Set("Retry-After", "1")
	case unauthorized:
		w.Header().Set("WWW-Authenticate", "Bearer")
	case slowClient:
		w.Header().Set("Connection", "close")
	}
	controller := http.NewResponseController(w)
	sending := controller.EnableFullDuplex() == nil
	var body any = map[string]string{"error": messageOf(err)}
	if isOpenAI(r.URL.Path) {
		body = openai.Failure(result.http, result.label, messageOf(err))
	}
	_ = writeJSON(w, result.http, body) // strings always encode
	if sending && controller.Flush() == nil {
		_, _ = io.Copy(io.Discard, r.Body) // the timeout ends it
	}
}
