package hub

import (
	"cmp"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.uber.org/zap"
)

// Option adjusts how the hub is reached. It takes precedence over the environment.
type Option struct{ apply func(*settings) }

type settings struct {
	endpoint, cache, token string
	offline                bool
	transport              http.RoundTripper
	progress               func(Progress)
	logger                 *zap.Logger
	// patience is how long a connection may be silent, and pause the first wait before another try.
	patience, pause time.Duration
}

func newSettings(options []Option) settings {
	s := settings{
		endpoint:  cmp.Or(os.Getenv("HF_ENDPOINT"), "https://huggingface.co"),
		cache:     cmp.Or(pathVariable("HF_HUB_CACHE"), pathVariable("HUGGINGFACE_HUB_CACHE"), inHome("hub")),
		token:     cmp.Or(os.Getenv("HF_TOKEN"), os.Getenv("HUGGING_FACE_HUB_TOKEN")),
		offline:   slices.Contains([]string{"1", "ON", "YES", "TRUE"}, strings.ToUpper(cmp.Or(os.Getenv("HF_HUB_OFFLINE"), os.Getenv("TRANSFORMERS_OFFLINE")))),
		transport: http.DefaultTransport, patience: 30 * time.Second, pause: 500 * time.Millisecond,
	}
	if s.token == "" {
		saved, _ := os.ReadFile(cmp.Or(pathVariable("HF_TOKEN_PATH"), inHome("token"))) // there is none before a login
		s.token = string(saved)
	}
	if seconds, err := strconv.ParseInt(os.Getenv("HF_HUB_DOWNLOAD_TIMEOUT"), 10, 32); err == nil && seconds > 0 {
		s.patience = time.Duration(seconds) * time.Second
	}
	for _, option := range options {
		if option.apply != nil {
			option.apply(&s)
		}
	}
	s.endpoint, s.token, s.logger = strings.TrimRight(s.endpoint, "/"), strings.TrimSpace(s.token), cmp.Or(s.logger, zap.NewNop())
	return s
}

// inHome returns a file in Hugging Face's own folder, which is under ~/.cache on every system. It is "" if there is no home.
func inHome(name string) string {
	if home := pathVariable("HF_HOME"); home != "" {
		return filepath.Join(home, name)
	}
	if caches := cmp.Or(pathVariable("XDG_CACHE_HOME"), expandHome("~/.cache")); caches != "" {
		return filepath.Join(caches, "huggingface", name)
	}
	return ""
}

func pathVariable(name string) string { return expandHome(os.Getenv(name)) }

func expandHome(path string) string {
	rest, ok := strings.CutPrefix(filepath.ToSlash(path), "~/")
	if !ok {
		return path
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return ""
	}
	return filepath.Join(home, rest)
}

// WithEndpoint sets the hub's address, as HF_ENDPOINT does.
func WithEndpoint(url string) Option { return Option{func(s *settings) { s.endpoint = url }} }

// WithCache sets the cache's folder, as HF_HUB_CACHE does.
func WithCache(folder string) Option { return Option{func(s *settings) { s.cache = folder }} }

// WithToken sets the token for private and gated repositories, as HF_TOKEN does. It is sent to the endpoint's own host alone.
func WithToken(token string) Option { return Option{func(s *settings) { s.token = token }} }

// WithOffline uses the cache alone, as HF_HUB_OFFLINE does.
func WithOffline() Option { return Option{func(s *settings) { s.offline = true }} }

// WithTransport sends requests through another transport than http.DefaultTransport.
func WithTransport(transport http.RoundTripper) Option {
	return Option{func(s *settings) { s.transport = transport }}
}

// WithLogger logs downloads, retries, and the use of the cache when the hub does not answer.
func WithLogger(logger *zap.Logger) Option { return Option{func(s *settings) { s.logger = logger }} }

// Progress says how much of a file has been downloaded, in bytes.
type Progress struct {
	File       string
	Done, Size int64
}

// WithProgress calls report as a file's bytes arrive, on the goroutine that asked for the file.
func WithProgress(report func(Progress)) Option {
	return Option{func(s *settings) { s.progress = report }}
}
