package inspect

import (
	"bytes"
	"fmt"
	"html"
	"io"
	"slices"
	"strings"
	"unicode"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/files/outputs"
)

const (
	fontSize = 12
	faint    = `fill="` + faintInk + `"`
)

// A canvas collects SVG elements. It escapes all text, and takes styles as they are.
type canvas struct{ bytes.Buffer }

// escape also spells out what XML does not allow, or what would turn the text around.
func escape(text string) string { return html.EscapeString(outputs.Printable(text)) }

func (c *canvas) text(x, y float64, style, text string) {
	fmt.Fprintf(c, `<text x="%.1f" y="%.1f" %s>%s</text>`+"\n", x, y, style, escape(text))
}

func (c *canvas) line(x1, y1, x2, y2 float64, style string) {
	fmt.Fprintf(c, `<path d="M%.1f %.1fL%.1f %.1f" %s/>`+"\n", x1, y1, x2, y2, style)
}

func (c *canvas) rect(x, y, width, height float64, style string, tooltip ...string) {
	fmt.Fprintf(c, `<rect x="%.2f" y="%.2f" width="%.2f" height="%.2f" %s>`, x, y, width, height, style)
	tooltip = slices.DeleteFunc(tooltip, func(line string) bool { return line == "" })
	if len(tooltip) > 0 {
		for i, line := range tooltip {
			tooltip[i] = escape(line)
		}
		fmt.Fprintf(c, "<title>%s</title>", strings.Join(tooltip, "\n"))
	}
	c.WriteString("</rect>\n")
}

func (c *canvas) write(w io.Writer, title string, height float64) error {
	_, err := fmt.Fprintf(w, `<?xml version="1.0" encoding="UTF-8"?>
<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%.0[2]f" viewBox="0 0 %[1]d %.0[2]f" font-family="Helvetica, Arial, sans-serif" font-size="%[3]d" fill="%[4]s">
<title>%[5]s</title>
<style>rect:has(title):hover { stroke: #000; stroke-opacity: 1; stroke-width: 2 }</style>
<defs>
<pattern id="scratch" width="6" height="6" patternUnits="userSpaceOnUse"><path d="M0 0h6v6H0z" fill="#e9ebee"/><path d="M-1 1l2 -2M0 6l6 -6M5 7l2 -2" stroke="#aab1b9"/></pattern>
<pattern id="copy" width="6" height="6" patternUnits="userSpaceOnUse"><path d="M0 0h6v6H0z" fill="#ffdcd7"/><path d="M-1 5l2 2M0 0l6 6M5 -1l2 2" stroke="#ec8e85"/></pattern>
</defs>
<rect width="100%%" height="100%%" fill="#fff"/>
%[6]s</svg>
`, pageWidth, height, fontSize, ink, escape(title), c.Bytes())
	return err
}

// textWidth is a generous guess, since the font is the viewer's.
func textWidth(text string, points float64) (width float64) {
	for _, c := range text {
		switch {
		case c > unicode.MaxLatin1 || strings.ContainsRune("mwMW@%", c):
			width++
		case strings.ContainsRune(" ijlt.,:'[]()/", c):
			width += 0.36
		default:
			width += 0.64
		}
	}
	return width * points
}

// fit cuts text short to a width.
func fit(text string, width, points float64) string {
	text = outputs.Printable(text)
	for i, c := range text {
		width -= textWidth(string(c), points)
		if width < points {
			return text[:i] + "…"
		}
	}
	return text
}
