package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/serve"
	"github.com/ortgo/ortgo/cmd/ortgo/internal/serve/repository"
	"github.com/ortgo/ortgo/generate"
	"github.com/ortgo/ortgo/internal/base/pool"
	"github.com/ortgo/ortgo/providers/cuda"
	"github.com/ortgo/ortgo/session"
)

const (
	loopback = "127.0.0.1"
	// hangup is SIGHUP, which package syscall does not name on every system.
	hangup = syscall.Signal(1)
)

type serveFlags struct {
	sessionFlags
	text                               textFlags
	config                             serve.Config
	name, certFile, keyFile, tokenFile string
}

func serveCommand() *cobra.Command {
	var f serveFlags
	c := &cobra.Command{
		Use:   "serve MODEL_OR_DIR...",
		Short: "Serve models over the Open Inference Protocol, in HTTP and gRPC, and embeddings and reranking of text",
		Long: `Serve models over the Open Inference Protocol (KServe V2, as Triton does).

A model is NAME.onnx, NAME/model.onnx, NAME/VERSION/model.onnx or hf:OWNER/NAME, and a repository is a
folder of models. A model with a tokenizer.json also answers OpenAI's /v1/embeddings, /v1/rerank, or /v1/chat/completions and /v1/completions.

With neither --http nor --grpc, they are 127.0.0.1:8000 and 127.0.0.1:8001. An address is
HOST:PORT, PORT for loopback, or :PORT for every interface.

SIGHUP reads the models again, and switches to those that have changed without losing a request.
SIGTERM or Ctrl-C finishes the requests that were accepted; a second one ends the server at once.`,
		Example: `  ortgo serve minilm.onnx                       # then: curl localhost:8000/v2/models/minilm
  ortgo serve hf:Xenova/all-MiniLM-L6-v2        # then: curl localhost:8000/v1/embeddings -d '{"input": "a text"}'
  ortgo serve models --max-batch 16             # a repository, with dynamic batching
  ortgo serve models --http :8443 --tls-cert cert.pem --tls-key key.pem --token-file token`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return usagef("name an .onnx file, a folder of models, or hf:OWNER/NAME")
			}
			return nil
		},
		ValidArgsFunction: cobra.FixedCompletions([]string{"onnx"}, cobra.ShellCompDirectiveFilterFileExt),
		RunE:              f.run,
	}
	f.register(c)
	f.text.register(c)
	flags, config := c.Flags(), &f.config
	config.MaxBody, config.MaxBuffered = 64<<20, 256<<20
	flags.StringVar(&f.name, "name", "", "serve the one model that there is under this `NAME`")
	flags.StringVar(&config.HTTP, "http", "", "answer HTTP, and Prometheus at /metrics, on `ADDR`")
	flags.StringVar(&config.GRPC, "grpc", "", "answer gRPC on `ADDR`")
	flags.StringVar(&config.Pprof, "pprof", "", "serve net/http/pprof on `ADDR`, without TLS or token")
	flags.StringVar(&f.certFile, "tls-cert", "", "use TLS, with the certificate chain in this PEM `FILE`")
	flags.StringVar(&f.keyFile, "tls-key", "", "the private key of --tls-cert, as a PEM `FILE`")
	flags.StringVar(&f.tokenFile, "token-file", "", "require the bearer token that is in `FILE`")
	flags.IntVar(&config.Concurrency, "concurrency", runtime.GOMAXPROCS(0), "have up to `N` runs of each model under way")
	flags.IntVar(&config.Sequences, "max-sequences", generate.DefaultSequences, "have each language model write up to `N` replies at once")
	flags.IntVar(&config.MaxQueue, "max-queue", 128, "let up to `N` requests wait for each model, and refuse more")
	flags.IntVar(&config.MaxBatch, "max-batch", 1, "join requests into batches of up to `N` rows")
	flags.DurationVar(&config.MaxDelay, "max-delay", time.Millisecond, "let a request wait this long for a batch to fill")
	flags.Var((*sizeFlag)(&config.MaxBody), "max-body", "refuse a request of more than `SIZE`")
	flags.Var((*sizeFlag)(&config.MaxBuffered), "max-buffered", "refuse requests while others hold `SIZE` of memory")
	flags.IntVar(&config.MaxConnections, "max-connections", 4096, "keep up to `N` connections open, and close idle ones to make room")
	flags.DurationVar(&config.Poll, "poll", 0, "look for new and changed models at this interval, as SIGHUP does")
	flags.DurationVar(&config.Timeout, "timeout", 30*time.Second, "give up on a request after this long")
	flags.DurationVar(&config.DrainDelay, "drain-delay", 0, "after SIGTERM, say that the server is not ready for this long before it stops accepting")
	return c
}

func (f *serveFlags) run(c *cobra.Command, paths []string) error {
	if err := f.validate(c); err != nil {
		return err
	}
	if err := f.readSecrets(); err != nil {
		return err
	}
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, hangup)
	defer signal.Stop(hangups)
	f.config.Reload = hangups
	f.config.Find = func(ctx context.Context) ([]repository.Source, error) {
		return repository.Find(ctx, paths, f.name, hubOptions(c)...)
	}
	var sources []repository.Source
	// KServe sets this for an oci:// model, which another container provides while this one starts.
	if os.Getenv("MODEL_INIT_MODE") != "async" {
		found, err := f.config.Find(c.Context())
		if err != nil {
			return err
		}
		sources = found
	}
	f.config.Open, f.config.Limits, f.config.Half, f.config.Logger = f.openNamed, f.limits, f.precision != "fp32", logger(c)
	f.config.BatchTokens, f.config.Text, f.config.Embedding = f.text.batchTokens, f.text.options(c), f.text.embeddingOptions(c)
	f.config.Generate = []generate.Option{generate.WithSessionOptions(f.options()...), generate.WithHubOptions(hubOptions(c)...)}
	f.config.Loaded, f.config.Health = limitGarbage, cuda.Health
	ctx, stop := signal.NotifyContext(c.Context(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	context.AfterFunc(ctx, stop)
	f.config.Overlapping = func(models int) func() { return raiseProcessors(models * f.config.Concurrency) }
	server, err := serve.Listen(f.config, sources)
	if err != nil {
		return err
	}
	return server.Serve(ctx)
}

// raiseProcessors keeps some of Go's processors free to read requests and refuse them, however many runs are under way.
// They move a run from thread to thread, though, which a request that is alone can do without.
func raiseProcessors(runs int) (restore func()) {
	cores := runtime.GOMAXPROCS(0)
	undo := pool.AddSpare(max(min(runs, 8*cores), cores))
	return func() {
		undo()
		// Setting GOMAXPROCS, even to what it was, stops Go from following the container's CPU limit.
		if fixed, _ := strconv.Atoi(os.Getenv("GOMAXPROCS")); fixed < 1 {
			runtime.SetDefaultGOMAXPROCS()
		}
	}
}

// limitGarbage keeps Go from letting as much garbage pile up as there are weights. These hold no pointers, so collecting is cheap.
func limitGarbage() {
	const garbageBytes, leastPercent = 32 << 20, 20
	if os.Getenv("GOGC") != "" {
		return
	}
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	debug.SetGCPercent(int(min(max(100*garbageBytes/max(stats.HeapAlloc, 1), leastPercent), 100)))
}

func (f *serveFlags) openNamed(name, path string) (*session.Session, error) {
	flags := f.sessionFlags
	flags.warnings = flags.warnings.With(zap.String("model", name))
	if f.config.Pprof != "" {
		flags.profileLabels = name
	}
	return flags.open(path)
}

func (f *serveFlags) validate(c *cobra.Command) error {
	config, changed := &f.config, c.Flags().Changed
	if !changed("log-level") {
		_ = c.Flags().Set("log-level", "info") // a server is expected to say where it listens
	}
	if !changed("http") && !changed("grpc") {
		config.HTTP, config.GRPC = "8000", "8001"
	}
	for flag, address := range map[string]*string{"http": &config.HTTP, "grpc": &config.GRPC, "pprof": &config.Pprof} {
		if _, err := strconv.Atoi(*address); err == nil {
			*address = net.JoinHostPort(loopback, *address)
		}
		if _, port, _ := net.SplitHostPort(*address); *address != "" && port == "" {
			return usagef("--%s takes HOST:PORT, PORT or :PORT, not %q", flag, *address)
		}
	}
	switch {
	case config.HTTP == "" && config.GRPC == "":
		return usagef("--http or --grpc must have an address")
	case (f.certFile == "") != (f.keyFile == "") || changed("tls-cert") && f.certFile == "":
		return usagef("--tls-cert and --tls-key each need a file")
	case changed("token-file") && f.tokenFile == "":
		return usagef("--token-file needs a file")
	case config.Concurrency < 1 || config.Sequences < 1 || config.MaxBatch < 1 || config.MaxConnections < 1:
		return usagef("--concurrency, --max-sequences, --max-batch and --max-connections must be at least 1")
	case config.MaxQueue < 0 || config.MaxDelay < 0 || config.DrainDelay < 0 || config.Poll < 0:
		return usagef("--max-queue, --max-delay, --poll and --drain-delay must not be negative")
	case config.MaxBody < 1 || config.MaxBuffered < 1 || config.Timeout <= 0 || config.Timeout > 24*time.Hour:
		return usagef("--max-body, --max-buffered and --timeout must be above 0, and --timeout at most 24h")
	case changed("max-delay") && config.MaxBatch == 1:
		return usagef("--max-delay needs a --max-batch above 1")
	case config.MaxBatch > 1 && config.MaxDelay >= config.Timeout:
		return usagef("--max-delay must be shorter than --timeout, which is %v", config.Timeout)
	}
	return errors.Join(f.sessionFlags.validate(c), f.text.validate(c, &f.sessionFlags))
}

func (f *serveFlags) readSecrets() error {
	if f.certFile != "" {
		certificate, err := tls.LoadX509KeyPair(f.certFile, f.keyFile)
		if err != nil {
			return fmt.Errorf("--tls-cert %s and --tls-key %s: %w", f.certFile, f.keyFile, err)
		}
		f.config.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}}
	}
	if f.tokenFile == "" {
		return nil
	}
	text, err := os.ReadFile(f.tokenFile)
	if err != nil {
		return fmt.Errorf("--token-file: %w", err)
	}
	f.config.Token = strings.TrimSpace(strings.TrimPrefix(string(text), "\ufeff"))
	if f.config.Token == "" || strings.ContainsFunc(f.config.Token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return fmt.Errorf("--token-file %s must hold one word, in ASCII", f.tokenFile)
	}
	return nil
}
