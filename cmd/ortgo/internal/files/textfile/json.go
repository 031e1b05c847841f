package textfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/files/disk"
	"github.com/ortgo/ortgo/internal/base/limit"
)

// bytesPerValue is generous for a decoded value and the slices that grew to hold it.
const bytesPerValue = 128

// textCopies covers the decoder's growing buffer, and the strings that come out of it.
const textCopies = 6

// JSON decodes one value, with numbers as json.Number. Python's bare NaN and Infinity become strings.
func JSON(text string) (value any, err error) {
	values := strings.Count(text, ",") + strings.Count(text, "[") + strings.Count(text, "{")
	if err := disk.Reserve(limit.Product(values, bytesPerValue) + limit.Product(len(text), textCopies)); err != nil {
		return nil, err
	}
	text = quoteNonFinite(text)
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	err = decoder.Decode(&value)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, fmt.Errorf("%s is not JSON: %w", place(text, int(syntax.Offset)-1), err)
	} else if errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, fmt.Errorf("the JSON is cut off at %s", place(text, len(text)))
	} else if err != nil {
		return nil, err
	}
	if rest := strings.TrimSpace(text[decoder.InputOffset():]); rest != "" {
		return nil, fmt.Errorf("a second JSON value starts at %s: put them all in one array", place(text, strings.LastIndex(text, rest)))
	}
	return value, nil
}

func place(text string, offset int) string {
	before := text[:min(max(offset, 0), len(text))]
	return fmt.Sprintf("line %d, column %d", 1+strings.Count(before, "\n"), len(before)-strings.LastIndex(before, "\n"))
}

func quoteNonFinite(text string) string {
	var quoted strings.Builder
	copied, inString := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			inString = !inString
		case inString && c == '\\':
			i++
		case !inString && (c == 'N' || c == 'I' || c == '-'):
			for _, word := range []string{"NaN", "Infinity", "-Infinity"} {
				if strings.HasPrefix(text[i:], word) {
					quoted.WriteString(text[copied:i] + `"` + word + `"`)
					copied = i + len(word)
					i = copied - 1
				}
			}
		}
	}
	return quoted.String() + text[copied:]
}
