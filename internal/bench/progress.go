package bench

import (
	"io"
	"strconv"
	"unicode/utf8"
)

const (
	barWidth = 20
	// maxTitle keeps the line within a terminal's width, since one that wraps cannot be overwritten.
	maxTitle = 30
)

// Progress keeps one line of a terminal up to date, with neither a goroutine nor an allocation that
// could disturb a timing. A nil one shows nothing.
type Progress struct {
	terminal io.Writer
	title    string
	line     []byte
	shown    int // columns
}

// NewProgress returns nil unless w is a terminal.
func NewProgress(w io.Writer) *Progress {
	if file, ok := w.(interface{ Fd() uintptr }); !ok || !isTerminal(file.Fd()) {
		return nil
	}
	return &Progress{terminal: w, line: make([]byte, 0, 256)}
}

// setTitle names what the next phases belong to.
func (p *Progress) setTitle(title string) {
	if p != nil {
		p.title = string([]rune(title)[:min(utf8.RuneCountInString(title), maxTitle)])
	}
}

// show says which fraction of a phase is done.
func (p *Progress) show(phase string, done float64) {
	if p == nil {
		return
	}
	percent := int(100 * min(done, 1))
	line := append(p.line[:0], "\r["...)
	for i := range barWidth {
		line = append(line, " ="[min(max(percent*barWidth/100-i, 0), 1)])
	}
	line = append(strconv.AppendInt(append(line, "] "...), int64(percent), 10), "% "...)
	p.write(append(append(append(line, phase...), ' '), p.title...), "")
}

// clear leaves the line empty for other output.
func (p *Progress) clear() {
	if p != nil && p.shown > 0 {
		p.write(append(p.line[:0], '\r'), "\r")
	}
}

// write covers the last line with spaces, which needs no escape code that a terminal might lack.
func (p *Progress) write(line []byte, end string) {
	columns := utf8.RuneCount(line) - 1
	for range p.shown - columns {
		line = append(line, ' ')
	}
	p.line, p.shown = append(line, end...), columns
	_, _ = p.terminal.Write(p.line) // the results matter more than a terminal that has gone
}
