package serve

import (
	"context"
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/serve/queue"
	"github.com/ortgo/ortgo/internal/testing/onnxtest"
	"github.com/ortgo/ortgo/internal/testing/texttest"
)

func startText(t *testing.T, adjust func(*Config)) *fixture {
	files := texttest.Files("words/", texttest.States)
	maps.Copy(files, texttest.Files("ranker/", texttest.Score, "config.json", `{"max_position_embeddings": 8}`))
	maps.Copy(files, texttest.Files("odd/", texttest.States, "modules.json", `[{"type": "custom.Module"}]`))
	files["gate.onnx"] = fixtureFiles["gate.onnx"]
	f := launch(t, files, adjust)
	f.await("readiness", f.ready)
	return f
}

func (f *fixture) post(path, body string, headers ...string) string {
	f.t.Helper()
	return f.fetch(http.MethodPost, path, strings.NewReader(body), headers...)
}

func TestEmbeddings(t *testing.T) {
	f := startText(t, nil)
	f.get("/v1/models", `200 {"object":"list","data":[{"id":"ranker","object":"model","created":`, `{"id":"words"`)
	f.get("/v1/models/words", `200 {"id":"words"`)
	f.get("/v1/models/odd", "404", `"type":"invalid_request_error"`)
	f.get("/v2/models/odd/ready", "200")
	for body, want := range map[string]string{
		`{"model": "words", "input": ["a", "c c"], "user": "u"}`: `200 {"object":"list","data":[{"object":"embedding","index":0,"embedding":[1,0,0]},` +
			`{"object":"embedding","index":1,"embedding":[0,0,1]}],"model":"words","usage":{"prompt_tokens":7,"total_tokens":7}}`,
		`{"input": "b", "encoding_format": "base64"}`:                `"embedding":"` + base64.StdEncoding.EncodeToString(onnxtest.Raw[float32](0, 1, 0)) + `"`,
		`{"input": "b c", "dimensions": 2, "encoding_format": null}`: `"embedding":[0,`,
		`{"input": "a a a a a a b", "truncate": true}`:               `"embedding":[1,0,0]`,

		`{"input": ["a", "a a a a a a b"]}`:                  `400 {"error":{"code":"invalid","message":"input 1 has 9 tokens, but model \"words\" reads at most 8`,
		`{"input": "a", "dimensions": 4}`:                    "vectors have 3",
		`{"input": "a", "dimensions": "4"}`:                  `\"dimensions\" cannot be a JSON string`,
		`{"input": "a", "encoding_format": "int8"}`:          `not \"int8\"`,
		`{"input": "a", "prompt_name": "query"}`:             "400 ",
		`{"input": "a", "task": "query"}`:                    `does not support the field \"task\"`,
		`{"input": [[1, 2]]}`:                                "text 0 is given as token ids",
		`{"input": ["a", null]}`:                             "text 1 is not a string",
		`{"input": []}`:                                      "one or more",
		`{"input": [` + strings.Repeat(`"",`, 2048) + `""]}`: "at most 2048 texts",
		`{"input": "a"} {}`:                                  "goes on after",
		`{"input": "a`:                                       "whole JSON object",
		`{"input": "a", "model": "text-embedding-3-small"}`:  `404 {"error":{"code":"not_found","message":"there is no model \"text-embedding-3-small\"; those for embeddings are [\"words\"]"`,
		`{"input": "a", "model": "ranker"}`:                  "it is for reranking",
		`{"input": "a", "model": "odd"}`:                     "custom.Module",
		`{"input": "a", "model": "gate"}`:                    "no tokenizer.json",
		`{"input": "` + strings.Repeat("a ", 1<<19) + `"}`:   "413 ",
	} {
		f.contains(f.post("/v1/embeddings", body), want)
	}
	f.get("/metrics", `ortgo_requests_total{model="words",outcome="ok",protocol="openai",version="1"} 4`)
}

func TestRerank(t *testing.T) {
	f := startText(t, nil)
	for body, want := range map[string]string{
		`{"query": "a", "documents": ["c", {"text": "b"}, "a"], "top_n": 2}`: `"model":"ranker","results":[{"index":1,"relevance_score":0.9975273768433653,"document":{"text":"b"}},` +
			`{"index":0,"relevance_score":0.5,"document":{"text":"c"}}],"usage":{"prompt_tokens":15,"total_tokens":15}}`,
		`{"query": "a", "documents": ["c"], "return_documents": false, "rank_fields": ["text"], "max_chunks_per_doc": null}`: `[{"index":0,"relevance_score":0.5}]`,
		`{"query": "a", "documents": ["c c b"], "max_tokens_per_doc": 2}`:                                                    `"relevance_score":0.5,"document":{"text":"c c b"}`,
		`{"query": "a", "documents": ["c c c c b"], "truncation": true}`:                                                     `"relevance_score":0.5,`,
		`{"query": "a", "documents": ["c", "c c c c b"]}`:                                                                    "the query and document 1 together have 9 tokens",
		`{"query": "a", "documents": ["c"], "rank_fields": ["text", "title"]}`:                                               "rank_fields",
		`{"query": "a", "documents": ["c"], "top_n": 0}`:                                                                     "at least 1",
		`{"documents": ["c"]}`: `\"query\" must be`,
	} {
		f.contains(f.post("/v1/rerank", body), want)
		f.contains(f.post("/v2/rerank", body), want)
	}
}

func TestTextRoutesNeedTheToken(t *testing.T) {
	f := startText(t, func(c *Config) { c.Token = "key" })
	f.get("/v1/models", "401")
	f.contains(f.post("/v1/embeddings", `{"input": "a"}`), "401")
	f.contains(f.post("/v1/rerank", "{}"), "401")
	f.contains(f.post("/v1/embeddings", `{"input": "a"}`, "Authorization", "Bearer key"), "200")
}

// occupy takes a model's only run until the result is called.
func (f *fixture) occupy(name string) (release func()) {
	running, done := make(chan struct{}), make(chan struct{})
	go func() {
		_, _ = queue.List[int, int]{Run: func(context.Context, []int) ([]int, error) {
			close(running)
			<-done
			return nil, nil
		}}.Do(context.Background(), f.catalog().versions[name][0].working().queue)
	}()
	<-running
	return func() { close(done) }
}

func TestTextsAreJoinedUnlessRowsMix(t *testing.T) {
	texts := []string{"a", "b b", "c", "a b c", "cc"}
	for head, runs := range map[texttest.Head]int{texttest.States: 2, texttest.Mixing: len(texts)} {
		f := launch(t, texttest.Files("words/", head), func(c *Config) { c.Concurrency, c.MaxQueue, c.BatchTokens = 1, len(texts), 12 })
		f.await("readiness", f.ready)
		ask := func(text string) string { return f.post("/v1/embeddings", `{"input": "`+text+`"}`) }
		alone := make([]string, len(texts))
		for i, text := range texts {
			alone[i] = ask(text)
		}
		release := f.occupy("words")
		var clients sync.WaitGroup
		for i, text := range texts {
			clients.Go(func() { f.contains(ask(text), "200 ", alone[i]) })
			f.await("the request to wait", func() bool { return f.queued("words") == i+1 })
		}
		f.contains(ask("a"), "429 ")
		release()
		clients.Wait()
		f.get("/metrics", fmt.Sprintf(`ortgo_run_requests_count{model="words",version="1"} %d`+"\n", len(texts)+1+runs))
	}
}
