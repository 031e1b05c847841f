package bench

import (
	"cmp"
	"io"
	"strconv"
	"unicode/utf8"

	"golang.org/x/term"
)

const (
	barWidth = 20
	// usualWidth is assumed of a terminal that does not know its own.
	usualWidth = 80
)

// Progress keeps one line of a terminal up to date, with neither a goroutine nor an allocation that
// could disturb a timing. A nil one shows nothing.
type Progress struct {
	terminal io.Writer
	title    string
	line     []byte
	// width and shown are in columns. A line that reached the width would wrap, and could not be overwritten.
	width, shown int
}

// NewProgress returns nil unless w is a terminal.
func NewProgress(w io.Writer) *Progress {
	if file, ok := w.(interface{ Fd() uintptr }); ok {
		if width, _, err := term.GetSize(int(file.Fd())); err == nil {
			return &Progress{terminal: w, width: cmp.Or(width, usualWidth), line: make([]byte, 0, 256)}
		}
	}
	return nil
}

// setTitle names what the next phases belong to.
func (p *Progress) setTitle(title string) {
	if p != nil {
		p.title = title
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
	p.write(append(append(append(line, phase...), ' '), p.title...))
}

// clear leaves the line empty for other output.
func (p *Progress) clear() {
	if p != nil && p.shown > 0 {
		p.write(append(p.line[:0], '\r'))
	}
}

// write covers the last line with spaces, which needs no escape code that a terminal might lack. It leaves the
// cursor at the start, so that the terminal's echo of Ctrl-C is covered too.
func (p *Progress) write(line []byte) {
	columns := utf8.RuneCount(line) - 1
	for ; columns >= p.width; columns-- {
		_, size := utf8.DecodeLastRune(line)
		line = line[:len(line)-size]
	}
	for range p.shown - columns {
		line = append(line, ' ')
	}
	p.line, p.shown = append(line, '\r'), columns
	_, _ = p.terminal.Write(p.line) // the results matter more than a terminal that has gone
}
