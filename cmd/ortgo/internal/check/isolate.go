package check

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strconv"
	"strings"
)

// verdictMark starts a worker's answer, which is a quoted reason, empty for a pass.
const verdictMark = "verdict: "

// Serve is the worker's side of Isolated: it runs the cases that arrive. It returns when the requests
// end, even in the middle of a case, so that a stuck worker does not outlive its parent.
func Serve(ctx context.Context, requests io.Reader, answers io.Writer, run func(context.Context, Case) error) error {
	for decoder := json.NewDecoder(requests); ; {
		var c Case
		if err := decoder.Decode(&c); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		go func() {
			reason := ""
			if err := run(ctx, c); err != nil {
				reason = err.Error()
			}
			fmt.Fprintf(answers, "%s%q\n", verdictMark, reason)
		}()
	}
}

// Isolated runs cases in a worker process, which it replaces when a case has ended it. Go cannot
// recover from running out of memory or stack, nor stop a loop that does not look at its context.
type Isolated struct {
	// Command returns a process that will call Serve on its standard input and output.
	Command func() *exec.Cmd

	worker   *exec.Cmd
	requests io.WriteCloser
	answers  *bufio.Reader
}

func (w *Isolated) start() (err error) {
	worker := w.Command()
	w.requests, err = worker.StdinPipe()
	if err != nil {
		return err
	}
	answers, err := worker.StdoutPipe()
	if err != nil {
		return err
	}
	if err := worker.Start(); err != nil {
		return err
	}
	w.worker, w.answers = worker, bufio.NewReader(answers)
	return nil
}

// Run runs one case, and kills the worker if ctx ends first.
func (w *Isolated) Run(ctx context.Context, c Case) error {
	if w.worker == nil {
		if err := w.start(); err != nil {
			return fmt.Errorf("cannot start a worker process (--in-process needs none): %w", err)
		}
	}
	process := w.worker.Process
	spare := context.AfterFunc(ctx, func() { _ = process.Kill() }) // it may have ended already
	reason, err := w.ask(c)
	switch {
	case !spare():
		_ = w.Close() // it reports the kill
		return context.Cause(ctx)
	case err != nil:
		return errors.Join(errors.New("the worker process ended"), w.Close())
	case reason != "":
		return errors.New(reason)
	}
	return nil
}

func (w *Isolated) ask(c Case) (string, error) {
	if err := json.NewEncoder(w.requests).Encode(c); err != nil {
		return "", err
	}
	for {
		line, err := w.answers.ReadString('\n')
		if err != nil {
			return "", err
		}
		if _, quoted, ok := strings.Cut(line, verdictMark); ok {
			return strconv.Unquote(strings.TrimSpace(quoted))
		}
	}
}

// Close ends the worker, if there is one.
func (w *Isolated) Close() error {
	worker := w.worker
	if worker == nil {
		return nil
	}
	w.worker = nil
	_ = w.requests.Close() // how the worker took it is in its exit status
	return worker.Wait()
}
