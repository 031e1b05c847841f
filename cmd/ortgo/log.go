package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/files/outputs"
	"github.com/ortgo/ortgo/cmd/ortgo/internal/progress"
)

var (
	logLevels  = []string{"debug", "info", "warn", "error"}
	logFormats = []string{"console", "json"}
)

// logFlags say what goes to standard error, and in which form.
type logFlags struct {
	level, format string
	stderr        io.Writer
}

type loggerKey struct{}

// logger returns the logger that the command line asks for. Notices go through it, and not straight to standard error.
func logger(c *cobra.Command) *zap.Logger {
	return c.Context().Value(loggerKey{}).(func() *zap.Logger)()
}

// newBar returns nil unless standard error is a terminal, on which no lines of a log would tear the bar.
func newBar(c *cobra.Command) *progress.Bar {
	if logger(c).Level() < zap.WarnLevel {
		return nil
	}
	return progress.New(c.ErrOrStderr())
}

func warnOf(c *cobra.Command, notes []string) {
	for _, note := range notes {
		logger(c).Warn(note)
	}
}

// register returns the context in which the commands find their logger.
func (f *logFlags) register(root *cobra.Command) context.Context {
	root.PersistentFlags().StringVar(&f.level, "log-level", "warn", "log from this `level` up: debug, info, warn or error")
	root.PersistentFlags().StringVar(&f.format, "log-format", "console", "write logs and errors in this `format`: console or json")
	return context.WithValue(context.Background(), loggerKey{}, sync.OnceValue(f.newLogger))
}

func (f *logFlags) validate() error {
	switch {
	case !slices.Contains(logLevels, f.level):
		return usagef("--log-level takes debug, info, warn or error, not %q", f.level)
	case !slices.Contains(logFormats, f.format):
		return usagef("--log-format takes console or json, not %q", f.format)
	}
	return nil
}

// rescueFormat finds the format on a command line that could not be parsed to its end.
func (f *logFlags) rescueFormat(args []string) {
	for i, arg := range args {
		if arg == "--log-format=json" || arg == "json" && i > 0 && args[i-1] == "--log-format" {
			f.format = "json"
		}
	}
}

func (f *logFlags) newLogger() *zap.Logger {
	level := zap.WarnLevel
	if i := slices.Index(logLevels, f.level); i >= 0 {
		level = zap.DebugLevel + zapcore.Level(i)
	}
	config := zapcore.EncoderConfig{
		TimeKey: "time", LevelKey: "level", NameKey: "logger", MessageKey: "message",
		EncodeTime: zapcore.RFC3339NanoTimeEncoder, EncodeLevel: zapcore.LowercaseLevelEncoder, EncodeDuration: zapcore.SecondsDurationEncoder,
	}
	encoder, sink := zapcore.NewJSONEncoder(config), io.Writer(printableJSON{f.stderr})
	if f.format != "json" {
		config.EncodeTime, config.EncodeDuration, config.ConsoleSeparator = zapcore.ISO8601TimeEncoder, zapcore.StringDurationEncoder, " "
		config.EncodeName = func(name string, line zapcore.PrimitiveArrayEncoder) { line.AppendString(name + ":") }
		if level >= zap.WarnLevel { // a notice or two, and no log to follow in time
			config.TimeKey, config.LevelKey = "", ""
		}
		encoder, sink = zapcore.NewConsoleEncoder(config), printableLines{f.stderr}
	}
	return zap.New(zapcore.NewCore(encoder, zapcore.Lock(zapcore.AddSync(sink)), level)).Named("ortgo")
}

// printableLines takes a line in each write, and escapes what a terminal would obey.
type printableLines struct{ w io.Writer }

func (p printableLines) Write(line []byte) (int, error) {
	_, err := fmt.Fprintln(p.w, outputs.Printable(strings.TrimSuffix(string(line), "\n")))
	return len(line), err
}

// printableJSON does the same for JSON, whose encoder lets some of those characters through.
type printableJSON struct{ w io.Writer }

func (p printableJSON) Write(line []byte) (int, error) {
	_, err := p.w.Write(outputs.PrintableJSON(line))
	return len(line), err
}

// reportError shows the error that ends the program. If the command line is to blame, help is the command that explains it.
func (f *logFlags) reportError(err error, help string) {
	message := strings.TrimSpace(err.Error())
	if f.format == "json" {
		var fields []zap.Field
		if help != "" {
			fields = append(fields, zap.String("help", help))
		}
		f.newLogger().Error(message, fields...)
		return
	}
	// A newline may be a model's, so no later line starts where a message does.
	for line := range strings.SplitSeq("ortgo: "+strings.ReplaceAll(message, "\n", "\n  "), "\n") {
		fmt.Fprintln(f.stderr, outputs.Printable(strings.ReplaceAll(line, "\t", "  ")))
	}
	if help != "" {
		fmt.Fprintf(f.stderr, "See '%s'.\n", help)
	}
}
