package main

import (
	"bufio"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/ortgo/ortgo/internal/testing/modeltest"
)

func TestServeRefusesWrongUse(t *testing.T) {
	enterExamples(t)
	for _, c := range []struct {
		line   string
		status int
		want   string
	}{
		{"serve", exitUsage, "name an .onnx file"},
		{"serve MODEL --http localhost", exitUsage, "--http takes HOST:PORT"},
		{"serve MODEL --http=", exitUsage, "must have an address"},
		{"serve MODEL --tls-cert notes.txt", exitUsage, "each need a file"},
		{"serve MODEL --token-file=", exitUsage, "needs a file"},
		{"serve MODEL --max-delay 1ms", exitUsage, "needs a --max-batch"},
		{"serve MODEL --max-batch 0", exitUsage, "at least 1"},
		{"serve MODEL --max-body 1MB", exitUsage, "KiB, MiB"},
		{"serve MODEL --precision fp16", exitUsage, "on the CPU, --precision takes"},
		{"serve MODEL --token-file known.txt", exitFailure, "must hold one word"},
		{"serve MODEL --tls-cert notes.txt --tls-key notes.txt", exitFailure, "--tls-cert notes.txt"},
		{"serve absent", exitFailure, "absent"},
		{"serve notes.txt --http 0", exitFailure, "no model could be loaded"},
	} {
		if status, _, stderr := ortgo(c.line); status != c.status || !strings.Contains(stderr, c.want) {
			t.Errorf("%s: status %d, %q; want %d, %q", c.line, status, stderr, c.status, c.want)
		}
	}
}

func TestOverlapRestoresGosOwnChoiceOfProcessors(t *testing.T) {
	before := runtime.GOMAXPROCS(0)
	defer runtime.GOMAXPROCS(before)
	runtime.SetDefaultGOMAXPROCS()
	limit := runtime.GOMAXPROCS(0)
	for variable, want := range map[string]int{"": limit, "99": limit + 1} {
		t.Setenv("GOMAXPROCS", variable)
		runtime.GOMAXPROCS(limit + 1) // as if the limit had been lowered since
		restore := raiseProcessors(1)
		raised := runtime.GOMAXPROCS(0)
		restore()
		if got := runtime.GOMAXPROCS(0); raised <= limit+1 || got != want {
			t.Errorf("with GOMAXPROCS=%s, it went up to %d and back to %d, not %d", variable, raised, got, want)
		}
	}
}

func TestServeAnswersOnLoopbackUntilSIGTERM(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows cannot send SIGTERM")
	}
	self := modeltest.Must(os.Executable())
	enterExamples(t)
	server := exec.CommandContext(t.Context(), self, "serve", "late", "--http", "0", "--log-format", "json")
	server.Env = append(os.Environ(), workerVariable+"=1", "MODEL_INIT_MODE=async")
	log := bufio.NewScanner(modeltest.Must(server.StderrPipe()))
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	var addresses []string
	await := func(message string, cause error) {
		t.Helper()
		for entry := (struct{ Message, Address string }{}); entry.Message != message; {
			if cause != nil || !log.Scan() || json.Unmarshal(log.Bytes(), &entry) != nil {
				t.Fatalf("the log has %q (%v)", log.Text(), cause)
			}
			if entry.Message == "listening" {
				addresses = append(addresses, entry.Address)
			}
		}
	}
	await("waiting for the models to appear", nil)
	await("ready", os.Symlink("cases", "late"))
	await("reloaded", server.Process.Signal(hangup))
	if len(addresses) != 1 || !strings.HasPrefix(addresses[0], "127.0.0.1:") {
		t.Fatalf("it listens on %q", addresses)
	}
	response := modeltest.Must(http.Post("http://"+addresses[0]+"/v2/models/right/infer", "", strings.NewReader(
		`{"inputs":[{"name":"b","datatype":"FP32","shape":[1],"data":[1]},{"name":"a","datatype":"FP32","shape":[1],"data":[2]}]}`)))
	if body := modeltest.Must(io.ReadAll(response.Body)); response.Body.Close() != nil || !strings.Contains(string(body), `"data":[3]`) {
		t.Errorf("got %s", body)
	}
	http.DefaultClient.CloseIdleConnections()
	if err := server.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	for log.Scan() {
		t.Log(log.Text())
	}
	if err := server.Wait(); err != nil {
		t.Error(err)
	}
}
