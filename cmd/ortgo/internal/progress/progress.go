// Package progress draws a bar on a terminal.
package progress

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

// Bar keeps one line of a terminal up to date, with neither a goroutine nor an allocation that
// could disturb a timing. A nil one shows nothing.
type Bar struct {
	terminal io.Writer
	title    string
	line     []byte
	// width and shown are in columns. A line that reached the width would wrap, and could not be overwritten.
	width, shown int
}

// New returns nil unless w is a terminal.
func New(w io.Writer) *Bar {
	if file, ok := w.(interface{ Fd() uintptr }); ok {
		if width, _, err := term.GetSize(int(file.Fd())); err == nil {
			return On(w, cmp.Or(width, usualWidth))
		}
	}
	return nil
}

// On returns a bar for a terminal of so many columns.
func On(terminal io.Writer, width int) *Bar {
	return &Bar{terminal: terminal, width: width, line: make([]byte, 0, 256)}
}

// SetTitle names what the next phases belong to.
func (p *Bar) SetTitle(title string) {
	if p != nil {
		p.title = title
	}
}

// Show says which fraction of a phase is done.
func (p *Bar) Show(phase string, done float64) {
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

// Say shows a text, for work whose end is not known.
func (p *Bar) Say(text string) {
	if p != nil {
		p.write(append(append(p.line[:0], '\r'), text...))
	}
}

// Clear leaves the line empty for other output.
func (p *Bar) Clear() {
	if p != nil && p.shown > 0 {
		p.write(append(p.line[:0], '\r'))
	}
}

// write covers the last line with spaces, which needs no escape code that a terminal might lack. It leaves the
// cursor at the start, so that the terminal's echo of Ctrl-C is covered too.
func (p *Bar) write(line []byte) {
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
