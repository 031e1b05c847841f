package hub

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/internal/testing/onnxtest"
	"github.com/ortgo/ortgo/models"
	"github.com/ortgo/ortgo/tensor"
)

var weights = bytes.Repeat([]byte("0123456789"), 100)

func usualFiles() map[string][]byte {
	return map[string][]byte{"onnx/model.onnx": weights, "onnx/model_int8.onnx": []byte("small"), "config.json": []byte("{}"), "model.safetensors": []byte("other")}
}

func wantFile(t *testing.T, path string, err error, want []byte) {
	t.Helper()
	if got, _ := os.ReadFile(path); err != nil || !bytes.Equal(got, want) {
		t.Fatalf("got %.40q, %v; want %.40q", got, err, want)
	}
}

func wantWeights(t *testing.T, name string, options ...Option) {
	t.Helper()
	path, err := Resolve(t.Context(), name, append(options, hasty)...)
	wantFile(t, path, err, weights)
}

func wantText(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestNames(t *testing.T) {
	for name, want := range map[string]string{
		"hf:a/b": "a/b main ", "hf:a/b.c@v1.0": "a/b.c v1.0 ", "hf:a/b/onnx/m.onnx": "a/b main onnx/m.onnx", "hf:a/b@x%2Fy/cpu/": "a/b x/y cpu",
		"hf:a/b@refs/pr/3/m.onnx": "a/b refs/pr/3 m.onnx", "hf:a/b/m@2.onnx": "a/b main m@2.onnx",
		"hf:": "", "hf:a": "", "hf:a/": "", "hf:../b": "", "hf:a/..": "", "hf:a/b@": "", "hf:a/b@..": "", "hf:a/b@..%2Fx": "", "hf:a/b/../c": "", "hf:a--b/c": "", "hf:a/b?c": "",
	} {
		repository, revision, file, err := parseName(name)
		if got := repository + " " + revision + " " + file; (err != nil) != (want == "") || err == nil && got != want {
			t.Errorf("%s: got %q, %v; want %q", name, got, err, want)
		}
	}
}

func TestFetchesOnlyWhatIsNeededOnce(t *testing.T) {
	mock := newMock(t, usualFiles())
	var last Progress
	wantWeights(t, testName, WithProgress(func(p Progress) { last = p }))
	wantText(t, fmt.Sprint(last), "{onnx/model.onnx 1000 1000}")
	wantText(t, mock.seen(""), "hub GET main, hub HEAD model.onnx, hub GET model.onnx, store GET model.onnx")

	folder := filepath.Join(mock.cache, "models--owner--net")
	wantFile(t, filepath.Join(folder, "refs", "main"), nil, []byte(commit))
	wantFile(t, filepath.Join(folder, "blobs", fmt.Sprintf("%x", sha256.Sum256(weights))), nil, weights)
	wantFile(t, filepath.Join(folder, "snapshots", commit, "onnx", "model.onnx"), nil, weights)

	wantWeights(t, testName)
	wantWeights(t, testName+"@refs/pr/3/onnx")
	wantWeights(t, testName+"@"+commit)
	wantText(t, mock.seen(""), "hub GET main, hub GET 3")

	m := modeltest.Must(Open(t.Context(), testName+"/onnx/model_int8.onnx"))
	path, err := m.ONNX(t.Context())
	wantFile(t, path, err, []byte("small"))
	path, err = m.File(t.Context(), "config.json")
	wantFile(t, path, err, []byte("{}"))
	if _, err := m.File(t.Context(), "modules.json"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a file that is not there: %v", err)
	}
	local := modeltest.Must(Open(t.Context(), filepath.Join(folder, "snapshots", commit, "onnx")))
	wantText(t, fmt.Sprint(m.Name(), " ", m.Repository(), " ", local.Name(), " ", local.Repository()), "net owner/net net owner/net")
}

func TestExternalData(t *testing.T) {
	stored := func(name, location string) onnxtest.Message {
		return onnxtest.Tensor(name, tensor.Uint8, len(weights)).External("location", location)
	}
	const attributes, attributeTensor, attributeType, tensorType = 5, 5, 20, 4
	constant := onnxtest.Node("Constant", "c").With(attributes, onnxtest.Field(1, "value").With(attributeTensor, stored("", "./parts/c")).With(attributeType, tensorType))
	graph := onnxtest.Field(onnxtest.Nodes, constant).With(onnxtest.Initializers, stored("w", "weights.bin"))
	mock := newMock(t, map[string][]byte{"onnx/net.onnx": onnxtest.Model(graph), "onnx/weights.bin": weights, "onnx/parts/c": bytes.Clone(weights[:1000]), "onnx/net.onnx_data": nil})
	mock.files["onnx/parts/c"][0] = 'x'
	if _, err := models.Load(modeltest.Must(Resolve(t.Context(), testName))); err != nil {
		t.Error(err)
	}
	wantText(t, mock.seen("store GET "), "net.onnx, c, weights.bin")
}

func TestTokenStaysWithTheHub(t *testing.T) {
	mock := newMock(t, usualFiles())
	t.Setenv("HF_HOME", onnxtest.Write(t, map[string][]byte{"token": []byte("saved\n")}))
	wantText(t, newSettings(nil).token, "saved")
	t.Setenv("HF_TOKEN", "secret")
	wantWeights(t, testName)
	wantText(t, fmt.Sprint(mock.tokens), "map[hub:Bearer secretBearer secretBearer secret store:]")
}

// cutOff sends some of what was asked for, and breaks the connection.
func cutOff(w http.ResponseWriter, from, count int) {
	w.Header().Set("Content-Length", fmt.Sprint(len(weights)-from))
	if from > 0 {
		w.WriteHeader(http.StatusPartialContent)
	}
	_, _ = w.Write(weights[from:][:count])
	_ = http.NewResponseController(w).Flush()
}

func TestRecovers(t *testing.T) {
	impatient := Option{func(s *settings) { s.patience = 500 * time.Millisecond }}
	for name, c := range map[string]struct {
		faults int
		fault  func(w http.ResponseWriter, r *http.Request, earlier int)
		want   string
	}{
		"busy":    {3, func(w http.ResponseWriter, _ *http.Request, _ int) { w.WriteHeader(http.StatusServiceUnavailable) }, ", , , "},
		"damaged": {1, func(w http.ResponseWriter, _ *http.Request, _ int) { _, _ = w.Write(make([]byte, len(weights))) }, ", "},
		"cut off again and again": {
			6, func(w http.ResponseWriter, _ *http.Request, earlier int) { cutOff(w, 100*earlier, 100) },
			",  bytes=100-,  bytes=200-,  bytes=300-,  bytes=400-,  bytes=500-,  bytes=600-",
		},
		"no ranges": {2, func(w http.ResponseWriter, _ *http.Request, earlier int) { cutOff(w, 0, 500+500*earlier) }, ",  bytes=500-"},
		"stalled": {1, func(w http.ResponseWriter, r *http.Request, _ int) {
			cutOff(w, 0, 300)
			<-r.Context().Done()
		}, ",  bytes=300-"},
	} {
		t.Run(name, func(t *testing.T) {
			mock := newMock(t, usualFiles())
			mock.breakStore(func(w http.ResponseWriter, r *http.Request, earlier int) bool {
				if earlier < c.faults {
					c.fault(w, r, earlier)
				}
				return earlier < c.faults
			})
			if name == "stalled" {
				wantWeights(t, testName, impatient)
			} else {
				wantWeights(t, testName)
			}
			wantText(t, mock.seen("store GET model.onnx"), c.want)
		})
	}
}

func TestResumesAfterAnInterruption(t *testing.T) {
	mock := newMock(t, usualFiles())
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	mock.breakStore(func(w http.ResponseWriter, _ *http.Request, earlier int) bool {
		if earlier == 0 {
			cutOff(w, 0, 700)
		} else {
			cancel()
		}
		return true
	})
	if _, err := Resolve(ctx, testName, hasty); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	mock.breakAll(nil)
	mock.seen("")
	wantWeights(t, testName)
	wantText(t, mock.seen("store GET "), "model.onnx bytes=700-")
}

func TestFailures(t *testing.T) {
	status := func(code int, reason string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("X-Error-Code", reason)
			w.WriteHeader(code)
		}
	}
	body := func(data []byte) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(data) }
	}
	for _, c := range []struct {
		name, at string
		fault    http.HandlerFunc
		want     string
	}{
		{name: "hf:owner/other", want: "check the name"},
		{name: testName + "@v9", want: "no such revision"},
		{name: testName + "/absent.onnx", want: `no file "absent.onnx"`},
		{testName, "/resolve/", status(http.StatusForbidden, "GatedRepo"), "accept the model's terms"},
		{testName, "/api/", status(http.StatusBadGateway, ""), "after 5 tries"},
		{testName, "/api/", body([]byte("<html>Sign in")), "is a proxy in the way"},
		{testName, "/resolve/", body(nil), "size and hash"},
		{testName, "signed", body(make([]byte, len(weights))), "damaged twice"},
		{testName, "signed", body(weights[:10]), "ends after 10 of 1000 bytes"},
		{testName, "signed", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, "after 5 tries"},
	} {
		mock := newMock(t, usualFiles())
		mock.breakAll(func(w http.ResponseWriter, r *http.Request, _ int) bool {
			hit := c.fault != nil && strings.Contains(r.URL.String(), c.at)
			if hit {
				c.fault(w, r)
			}
			return hit
		})
		_, err := Resolve(t.Context(), c.name, hasty)
		onnxtest.WantError(t, err, c.name, c.want)
		if strings.Contains(fmt.Sprint(err), "signed") || exists(filepath.Join(mock.cache, "models--owner--net", "snapshots")) {
			t.Errorf("%v: the error has the signature, or the cache a file", err)
		}
	}
}

func TestManyAtOnce(t *testing.T) {
	mock := newMock(t, usualFiles())
	var all sync.WaitGroup
	for range 8 {
		all.Go(func() {
			path, err := Resolve(t.Context(), testName)
			if got, _ := os.ReadFile(path); err != nil || !bytes.Equal(got, weights) {
				t.Errorf("got %d bytes, %v", len(got), err)
			}
		})
	}
	all.Wait()
	wantText(t, mock.seen("store GET "), "model.onnx")
}

func TestWithoutTheHub(t *testing.T) {
	mock := newMock(t, usualFiles())
	if _, err := Open(t.Context(), testName, WithOffline()); !errors.Is(err, ErrNotCached) {
		t.Errorf("an empty cache: %v", err)
	}
	wantWeights(t, testName)
	mock.breakAll(func(http.ResponseWriter, *http.Request, int) bool { panic(http.ErrAbortHandler) })
	wantWeights(t, testName)

	mock.seen("")
	t.Setenv("HF_HUB_OFFLINE", "true")
	// A file that was never fetched must not pass for one that the model lacks.
	check := func(modules error) {
		t.Helper()
		wantWeights(t, testName)
		for file, want := range map[string]error{"config.json": ErrNotCached, "modules.json": modules} {
			_, err := modeltest.Must(Open(t.Context(), testName)).File(t.Context(), file)
			if !errors.Is(err, want) || errors.Is(err, fs.ErrNotExist) != errors.Is(want, fs.ErrNotExist) {
				t.Errorf("%s: got %v, want %v", file, err, want)
			}
		}
	}
	check(fs.ErrNotExist)
	folder := cache{mock.cache, "owner/net"}
	for file, text := range map[string]string{
		".no_exist/" + commit + "/modules.json": "",
		"trees/" + commit + ".json":             `{"format_version": 1, "files": {"config.json": {"size": 2}, "onnx/model.onnx": {}}}`,
	} {
		if err := errors.Join(os.RemoveAll(folder.path(".ortgo")), os.RemoveAll(folder.path(".no_exist")), os.RemoveAll(folder.path("trees"))); err != nil {
			t.Fatal(err)
		}
		check(ErrNotCached)
		if err := replace(folder.path(file), []byte(text)); err != nil {
			t.Fatal(err)
		}
		check(fs.ErrNotExist)
	}
	wantText(t, mock.seen(""), "")
}

func TestNoONNXFile(t *testing.T) {
	newMock(t, map[string][]byte{"model.safetensors": nil})
	_, err := Resolve(t.Context(), testName)
	onnxtest.WantError(t, err, "optimum-cli export onnx --model owner/net net-onnx")
}

func TestFolders(t *testing.T) {
	files := map[string][]byte{}
	for _, name := range strings.Fields("a/model.onnx a/onnx/model.onnx b/onnx/model.onnx b/onnx/small.onnx b/tokenizer.json c/net.onnx d/x.onnx d/y.onnx e/config.json") {
		files[name] = nil
	}
	t.Chdir(onnxtest.Write(t, files))
	for name, want := range map[string]string{
		"a": "a a/model.onnx false", "b/": "b b/onnx/model.onnx true", "b/onnx": "b b/onnx/model.onnx true", "b/onnx/small.onnx": "b b/onnx/small.onnx true",
		"c": "c c/net.onnx false", "d": "as in d/x.onnx", "e": "optimum-cli", "owner/net": "write hf:owner/net",
	} {
		m, err := Open(t.Context(), name)
		got := fmt.Sprint(err)
		if err == nil {
			path, err := m.ONNX(t.Context())
			_, absent := m.File(t.Context(), "tokenizer.json")
			path, _ = filepath.Rel(modeltest.Must(os.Getwd()), modeltest.Must(filepath.Abs(path)))
			got = fmt.Sprint(m.Name(), " ", filepath.ToSlash(path), " ", absent == nil, " ", err)
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}
