package hub

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"go.uber.org/zap"
)

const (
	// maxTries counts failures in a row. One that brought new bytes starts the count again.
	maxTries     = 5
	maxRedirects = 10
	longestPause = time.Minute
	// briefPatience is for a question that the cache can answer too.
	briefPatience = 5 * time.Second
	maxListing    = 64 << 20
)

// client speaks the hub's HTTP.
type client struct {
	settings
	home *url.URL
}

func newClient(s settings) (*client, error) {
	home, err := url.Parse(s.endpoint)
	if err != nil || home.Host == "" || home.Scheme != "http" && home.Scheme != "https" {
		return nil, errors.New("HF_ENDPOINT must be an address such as https://huggingface.co")
	}
	if strings.ContainsFunc(s.token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, errors.New("the token must be one word, in ASCII: see HF_TOKEN")
	}
	return &client{s, home}, nil
}

func (c *client) isHome(u *url.URL) bool { return u.Scheme == c.home.Scheme && u.Host == c.home.Host }

// RoundTrip adds the token to each hop that goes to the hub itself. Had the first request carried it,
// net/http would pass it on to subdomains and other ports.
func (c *client) RoundTrip(r *http.Request) (*http.Response, error) {
	if c.token != "" && c.isHome(r.URL) {
		r = r.Clone(r.Context())
		r.Header.Set("Authorization", "Bearer "+c.token)
	}
	return c.transport.RoundTrip(r)
}

// transient is a failure that another try may not meet.
type transient struct {
	error
	// wait is the pause that the server asked for, and progressed says that the try was not in vain.
	wait       time.Duration
	progressed bool
}

func (t *transient) Unwrap() error { return t.error }

func (c *client) retry(ctx context.Context, try func() error) error {
	for failures := 1; ; failures++ {
		err := try()
		failure, ok := errors.AsType[*transient](err)
		switch {
		case err != nil && ctx.Err() != nil:
			return ctx.Err()
		case !ok:
			return err
		case failure.progressed:
			failures = 1
		case failures == maxTries:
			return fmt.Errorf("after %d tries: %w", maxTries, err)
		}
		pause := min(max(c.pause<<(failures-1), failure.wait), longestPause)
		c.logger.Info("trying again", zap.Duration("after", pause), zap.Error(err))
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// request is one exchange with the hub.
type request struct {
	method, path string
	header       http.Header
	patience     time.Duration
}

// send gives a response that is no error to use. The exchange fails once the server has been silent for too long.
// A HEAD stops at a redirect to another host, since it is the hub's headers that describe a file.
func (c *client) send(ctx context.Context, r request, use func(*http.Response) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	patience := cmp.Or(r.patience, c.patience)
	watchdog := time.AfterFunc(patience, func() { cancel(fmt.Errorf("nothing came for %v", patience)) })
	defer watchdog.Stop()

	outgoing, err := http.NewRequestWithContext(ctx, r.method, c.endpoint+r.path, nil)
	if err != nil {
		return err
	}
	outgoing.Header = http.Header{"User-Agent": {"ortgo"}}
	maps.Copy(outgoing.Header, r.header)
	response, err := (&http.Client{Transport: c, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		if len(via) >= maxRedirects || r.method == http.MethodHead && !c.isHome(next.URL) && next.Response.Header.Get(linkedHash) != "" {
			return http.ErrUseLastResponse
		}
		return nil
	}}).Do(outgoing)
	if err != nil {
		return connectionError(ctx, err)
	}
	defer response.Body.Close() //nolint:errcheck // it was only read
	if response.StatusCode >= http.StatusBadRequest {
		return c.refusal(response)
	}
	response.Body = watchedBody{response.Body, ctx, func() { watchdog.Reset(patience) }}
	return use(response)
}

func connectionError(ctx context.Context, err error) error {
	// The address of a redirect is signed, and so is as secret as the token.
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return err
	}
	return &transient{error: cmp.Or(context.Cause(ctx), err)}
}

// watchedBody reports signs of life, and marks its errors as the connection's.
type watchedBody struct {
	io.ReadCloser
	ctx   context.Context
	alive func()
}

func (b watchedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.alive()
	if err != nil && !errors.Is(err, io.EOF) {
		err = connectionError(b.ctx, err)
	}
	return n, err
}

// ErrRefused is behind the error for a repository or a revision that does not exist, or that needs another token.
var ErrRefused = errors.New("the hub refuses")

func (c *client) refusal(response *http.Response) error {
	status := response.StatusCode
	answer := fmt.Sprintf("%s answers %d %s", response.Request.URL.Host, status, http.StatusText(status))
	if message := response.Header.Get("X-Error-Message"); message != "" {
		answer += fmt.Sprintf(", %.300q", message)
	}
	switch {
	case status == http.StatusRequestTimeout, status == http.StatusTooManyRequests, status >= http.StatusInternalServerError:
		seconds, _ := strconv.ParseInt(response.Header.Get("Retry-After"), 10, 32)
		return &transient{error: errors.New(answer), wait: time.Duration(seconds) * time.Second}
	case response.Header.Get("X-Error-Code") == "GatedRepo":
		return fmt.Errorf("%w: accept the model's terms on its page, and set HF_TOKEN (%s)", ErrRefused, answer)
	case response.Header.Get("X-Error-Code") == "RevisionNotFound":
		return fmt.Errorf("%w: there is no such revision (%s)", ErrRefused, answer)
	case c.token == "":
		return fmt.Errorf("%w: check the name, and for a private model set HF_TOKEN (%s)", ErrRefused, answer)
	}
	return fmt.Errorf("%w: check the name, and that the token may read it (%s)", ErrRefused, answer)
}

// describe returns a revision's commit and files. If brief is set, it asks once and does not wait long.
func (c *client) describe(ctx context.Context, repository, revision string, brief bool) (commit string, files []string, err error) {
	var info struct {
		Commit   string `json:"sha"`
		Siblings []struct {
			Name string `json:"rfilename"`
		} `json:"siblings"`
	}
	r := request{method: http.MethodGet, path: "/api/models/" + repository + "/revision/" + url.PathEscape(revision)}
	ask := func() error {
		return c.send(ctx, r, func(response *http.Response) error {
			text, err := io.ReadAll(io.LimitReader(response.Body, maxListing))
			if err == nil && (json.Unmarshal(text, &info) != nil || !commitPattern.MatchString(info.Commit)) {
				err = fmt.Errorf("%s does not answer as Hugging Face's hub does: is a proxy in the way, or HF_ENDPOINT mistaken?", c.home.Host)
			}
			return err
		})
	}
	if brief {
		r.patience = min(c.patience, briefPatience)
		err = ask()
	} else {
		err = c.retry(ctx, ask)
	}
	files = []string{}
	for _, sibling := range info.Siblings {
		if isFileName(sibling.Name) {
			files = append(files, sibling.Name)
		}
	}
	return info.Commit, files, err
}
