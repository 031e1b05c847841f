package textfile

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/ortgo/ortgo/internal/base/utf"
)

const (
	// MaxLineBytes bounds a line of a stream.
	MaxLineBytes = 64 << 20
	// firstLineBytes is how far to look for "\n" before taking "\r" for the end of a line.
	firstLineBytes = 64 << 10
)

// Line is a text, and the number of its line from 1.
type Line struct {
	Number int
	Text   string
}

// Lines reads a text from each line as it arrives, in the encodings and with the line ends that Decode knows.
// With quoted, each line that is not blank is a JSON string. An error is the last thing yielded.
func Lines(r io.Reader, quoted bool) iter.Seq2[Line, error] {
	return func(yield func(Line, error) bool) {
		scanner := bufio.NewScanner(decoded(r))
		scanner.Buffer(make([]byte, firstLineBytes), MaxLineBytes)
		scanner.Split(splitLines())
		number := 1
		for ; scanner.Scan(); number++ {
			if quoted && len(bytes.TrimSpace(scanner.Bytes())) == 0 {
				continue
			}
			text, err := textOf(scanner.Text(), quoted)
			if err != nil {
				yield(Line{}, fmt.Errorf("line %d %w", number, err))
				return
			}
			if !yield(Line{number, text}, nil) {
				return
			}
		}
		if err := scanner.Err(); errors.Is(err, bufio.ErrTooLong) {
			yield(Line{}, fmt.Errorf("line %d is longer than %d bytes", number, MaxLineBytes))
		} else if err != nil {
			yield(Line{}, err)
		}
	}
}

// decoded looks at the first byte itself, since BOMOverride waits for three, and a first line may be shorter.
func decoded(r io.Reader) io.Reader {
	const leastMark = 0xef
	buffered := bufio.NewReader(r)
	switch first, err := buffered.Peek(1); {
	case errors.Is(err, io.EOF):
		return strings.NewReader("") // a terminal would be asked again
	case err == nil && first[0] >= leastMark:
		return transform.NewReader(buffered, unicode.BOMOverride(transform.Nop))
	}
	return buffered
}

// splitLines decides at the first line how lines end. It does not search a long line's start again as more of it comes.
func splitLines() bufio.SplitFunc {
	end, decided, searched := byte('\n'), false, 0
	return func(data []byte, atEOF bool) (advance int, line []byte, _ error) {
		if !decided && (atEOF || len(data) >= firstLineBytes) {
			if bytes.IndexByte(data, '\n') < 0 && bytes.IndexByte(bytes.TrimSuffix(data, []byte("\r")), '\r') >= 0 {
				end, searched = '\r', 0
			}
			decided = true
		}
		at := bytes.IndexByte(data[searched:], end)
		switch {
		case at >= 0:
			line, advance = data[:searched+at], searched+at+1
		case atEOF && len(data) > 0:
			line, advance = data, len(data)
		default:
			searched = len(data)
			return 0, nil, nil
		}
		decided, searched = true, 0
		return advance, bytes.TrimSuffix(line, []byte("\r")), nil
	}
}

func textOf(line string, quoted bool) (text string, _ error) {
	switch {
	case !utf8.ValidString(line) || strings.Contains(line, "\x00"):
		return "", fmt.Errorf("is not text in UTF-8: %w", utf.ErrEncoding)
	case !quoted:
		return line, nil
	case !strings.HasPrefix(strings.TrimSpace(line), `"`):
		return "", errors.New("is not a JSON string, in double quotes")
	}
	if err := json.Unmarshal([]byte(line), &text); err != nil {
		return "", fmt.Errorf("is not a JSON string: %w", err)
	}
	return text, nil
}
