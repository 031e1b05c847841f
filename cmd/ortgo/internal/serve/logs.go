package serve

import (
	"errors"
	"fmt"
	"log"
	"regexp"
	"strings"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/ortgo/ortgo/session"
)

// An error's text may quote the request: a number that does not parse, an index out of range. So the text goes to
// the client alone, and the log gets only what the server's code and the model have supplied.

var (
	formatVerb     = regexp.MustCompile(`%[-+#.\d\[\]]*[a-z]`)
	stackArguments = regexp.MustCompile(`(?m)\([^()]*\)$`)
)

// describeFailure returns the fields for a request's error.
func describeFailure(err error) (fields []zap.Field) {
	if refused, ok := errors.AsType[*refusal](err); ok && refused.format != "%v" {
		fields = append(fields, zap.String("reason", formatVerb.ReplaceAllString(refused.format, "_")))
	}
	if node, ok := errors.AsType[*session.NodeError](err); ok {
		fields = append(fields, zap.String("node", node.Node), zap.String("operator", node.Op))
	}
	if limit, ok := errors.AsType[*session.LimitError](err); ok {
		fields = append(fields, zap.String("limit", limit.Limit))
	}
	if panicked, ok := errors.AsType[*session.PanicError](err); ok {
		fields = append(fields, zap.String("panic", fmt.Sprintf("%T", panicked.Value)), zap.ByteString("stack", stackArguments.ReplaceAll(panicked.Stack, []byte("(...)"))))
	}
	return fields
}

// sampled returns a logger that writes each message at most once a second.
func sampled(log *zap.Logger) *zap.Logger {
	return log.WithOptions(zap.WrapCore(func(core zapcore.Core) zapcore.Core { return zapcore.NewSamplerWithOptions(core, time.Second, 1, 0) }))
}

// connectionLog takes net/http's messages, most of which quote what a client sent.
type connectionLog struct{ log, sampledLog *zap.Logger }

func newConnectionLog(to, sampled *zap.Logger) *log.Logger {
	return log.New(connectionLog{to, sampled}, "", 0)
}

func (c connectionLog) Write(line []byte) (int, error) {
	switch message := strings.TrimSpace(string(line)); {
	case strings.HasPrefix(message, "http: Accept error"):
		c.sampledLog.Warn("cannot accept a connection", zap.String("error", message))
	case strings.HasPrefix(message, "http: TLS handshake error"):
		c.log.Debug(message) // this comes before any request
	case strings.Contains(message, "panic serving"):
		c.log.Error("a handler panicked")
	default:
		c.log.Debug("a connection ended with a protocol error")
	}
	return len(line), nil
}
