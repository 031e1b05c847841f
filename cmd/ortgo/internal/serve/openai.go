package serve

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/serve/openai"
	"github.com/ortgo/ortgo/hub"
)

const openAIPrefix, cohereRerankPath = "/v1/", "/v2/rerank"

// isOpenAI tells the routes whose errors have OpenAI's form.
func isOpenAI(path string) bool {
	return strings.HasPrefix(path, openAIPrefix) || path == cohereRerankPath
}

// addOpenAIRoutes adds the routes that take text. A new one needs a request in package openai, a task and an answer.
func (s *Server) addOpenAIRoutes(handle func(method, path string, answer route)) {
	handle(http.MethodGet, "/v1/models", s.guarded(s.listModels))
	handle(http.MethodGet, "/v1/models/{name...}", s.guarded(s.showModel))
	handle(http.MethodPost, "/v1/chat/completions", openAIRoute(s, taskGenerate, (*call).chat))
	handle(http.MethodPost, "/v1/completions", openAIRoute(s, taskGenerate, (*call).complete))
	handle(http.MethodPost, "/v1/embeddings", openAIRoute(s, taskEmbed, (*call).embed))
	handle(http.MethodPost, "/v1/audio/transcriptions", openAIRoute(s, taskTranscribe, transcription(false)))
	handle(http.MethodPost, "/v1/audio/translations", openAIRoute(s, taskTranscribe, transcription(true)))
	handle(http.MethodPost, "/v1/rerank", openAIRoute(s, taskRerank, (*call).rerank))
	handle(http.MethodPost, cohereRerankPath, openAIRoute(s, taskRerank, (*call).rerank))
}

// reply sends an answer, after the request has been counted and logged.
type reply func(w http.ResponseWriter)

func jsonReply(body any) (reply, error) {
	text, err := json.Marshal(body)
	if err != nil {
		return nil, refuse(failed, "the model's answer is not finite: %v", err)
	}
	return func(w http.ResponseWriter) {
		w.Header().Set("Content-Type", "application/json")
		write(w, http.StatusOK, text)
	}, nil
}

// openAIRoute reads a request within the server's limits, and gives it to answer with a model for the task.
func openAIRoute[R any, P interface {
	*R
	openai.Request
}](s *Server, needed task, answer func(*call, *loadedModel, P) (reply, error)) route {
	serve := func(c *call, r *http.Request) (_ reply, err error) {
		defer catch(&err)
		request := P(new(R))
		if err := c.readOpenAI(r, request); err != nil {
			return nil, err
		}
		l, err := c.admitText(request.ModelName(), needed)
		if err != nil {
			return nil, err
		}
		return answer(c, l, request)
	}
	return func(w http.ResponseWriter, r *http.Request) error {
		c := s.newCall("openai", r)
		defer c.end()
		c.request, c.response = r, w
		send, err := serve(c, r)
		c.record(err)
		if err == nil {
			send(w)
		} else if c.streaming {
			return nil // the error has gone out as an event
		}
		return err
	}
}

func (c *call) readOpenAI(r *http.Request, request openai.Request) error {
	if err := c.authorize(r); err != nil {
		return err
	}
	if err := c.lease.take(callBytes); err != nil {
		return err
	}
	body, err := c.readBody(r.Body, r.ContentLength, r.Header.Get("Content-Encoding"))
	if err != nil {
		return err
	}
	const decodedCopies = 2
	if err := c.lease.take(decodedCopies * int64(len(body))); err != nil {
		return err
	}
	if form, ok := request.(openai.Form); ok {
		err = openai.DecodeForm(body, r.Header.Get("Content-Type"), form)
	} else {
		err = openai.Decode(body, request)
	}
	if err != nil {
		return badRequest(err)
	}
	return nil
}

// admitText is admit for a name as these routes take it. It may be left out if just one model does the task.
func (c *call) admitText(name string, needed task) (*loadedModel, error) {
	if name == "" || c.catalog().versions[c.servedName(name)] == nil {
		switch candidates := c.textModels(needed); {
		case len(candidates) == 0 && !c.loaded.Load():
			return nil, refuse(unavailable, "the models are still loading")
		case name != "":
			return nil, refuse(notFound, "there is no model %.200q; those for %s are %q", name, needed, candidates)
		case len(candidates) != 1:
			return nil, refuse(invalid, `"model" is missing; those for %s are %q`, needed, candidates)
		default:
			name = candidates[0]
		}
	}
	l, err := c.admit(c.servedName(name), "")
	if err == nil && l.text.task != needed {
		err = refuse(invalid, "model %q is not for %s: %v", c.model.name, needed, l.text.reason())
	}
	return l, err
}

// servedName also knows a model by its repository on the hub.
func (s *Server) servedName(name string) string {
	c := s.catalog()
	at := slices.IndexFunc(c.models, func(m *model) bool { return m.source.Repository == strings.TrimPrefix(name, hub.Prefix) })
	if at < 0 || c.versions[name] != nil {
		return name
	}
	return c.models[at].name
}

// textModels names the models that are ready and do a task, or any task if it is "".
func (s *Server) textModels(needed task) []string {
	var names []string
	for _, m := range s.catalog().models {
		if chosen, l, err := s.find(m.name, ""); err == nil && chosen == m && l.text.task != "" && (needed == "" || needed == l.text.task) {
			names = append(names, m.name)
		}
	}
	return names
}

func (s *Server) describeModel(name string) openai.Model {
	return openai.Model{ID: name, Object: "model", Created: s.started.Unix(), Owner: "ortgo"}
}

func (s *Server) listModels(w http.ResponseWriter, _ *http.Request) error {
	list := openai.List[openai.Model]{Object: "list", Data: []openai.Model{}}
	for _, name := range s.textModels("") {
		list.Data = append(list.Data, s.describeModel(name))
	}
	return writeJSON(w, http.StatusOK, list)
}

func (s *Server) showModel(w http.ResponseWriter, r *http.Request) error {
	name := s.servedName(r.PathValue("name"))
	if !slices.Contains(s.textModels(""), name) {
		return refuse(notFound, "there is no model %.200q that takes text", r.PathValue("name"))
	}
	return writeJSON(w, http.StatusOK, s.describeModel(name))
}
