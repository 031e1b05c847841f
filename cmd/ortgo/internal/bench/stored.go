package bench

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/files/outputs"
	"github.com/ortgo/ortgo/cmd/ortgo/internal/files/textfile"
)

// ErrVersion is behind the error for a report that a later release wrote in a format of its own.
var ErrVersion = errors.New("update ortgo to read it")

// WriteJSON writes one object on a line for each report.
func WriteJSON(w io.Writer, reports []*Report) error {
	for _, r := range reports {
		line, err := json.Marshal(r)
		if err != nil {
			return err
		}
		if _, err := w.Write(append(outputs.PrintableJSON(line), '\n')); err != nil {
			return err
		}
	}
	return nil
}

// Read returns the one or more reports in a file. It skips fields that it does not know.
func Read(path string) (reports []*Report, err error) {
	text, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	for decoder := json.NewDecoder(strings.NewReader(text)); ; {
		r, err := decode(decoder)
		switch {
		case err == nil:
			reports = append(reports, r)
		case errors.Is(err, io.EOF) && len(reports) > 0:
			return reports, nil
		case errors.Is(err, io.EOF):
			return nil, fmt.Errorf("%s is empty; `ortgo bench --json` writes a report", path)
		default:
			return nil, fmt.Errorf("%s: report %d %w", path, len(reports)+1, err)
		}
	}
}

func decode(decoder *json.Decoder) (*Report, error) {
	const foreign = "is not from `ortgo bench --json`"
	var text json.RawMessage
	var head struct{ Version int }
	if err := decoder.Decode(&text); err != nil {
		return nil, fmt.Errorf(foreign+": %w", err)
	}
	// The version comes first, since another one's fields may not fit.
	if json.Unmarshal(text, &head) == nil && head.Version > reportVersion {
		return nil, fmt.Errorf("has version %d of the format, and this release knows up to %d: %w", head.Version, reportVersion, ErrVersion)
	}
	r := new(Report)
	if err := json.Unmarshal(text, r); err != nil {
		return nil, fmt.Errorf(foreign+": %w", err)
	}
	if r.Version < 1 || !timed(r.Rounds) || slices.ContainsFunc(r.Ops, func(op OpTime) bool { return !timed(op.Rounds) }) {
		return nil, errors.New(foreign + ": it lacks a version, or rounds with their times")
	}
	return r, nil
}

func timed(rounds []Round) bool {
	return len(rounds) > 0 && !slices.ContainsFunc(rounds, func(r Round) bool { return r.Runs < 1 || r.P50 < 0 || r.Mean < 0 })
}
