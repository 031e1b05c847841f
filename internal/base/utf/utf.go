// Package utf turns the bytes of a text file into a string.
package utf

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ErrEncoding is wrapped by the error for a file that Decode does not take for text.
var ErrEncoding = errors.New("save the file as UTF-8, or as UTF-16 with a byte-order mark")

// Decode reads UTF-8, or what a byte-order mark says, and drops the mark. It guesses no other encoding.
// With an error, the text still has the bytes that are at fault.
func Decode(file []byte) (string, error) {
	decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), file)
	text := string(decoded)
	if err != nil || utf8.ValidString(text) && !strings.Contains(text, "\x00") {
		return text, err
	}
	number := 0
	for line := range strings.Lines(text) {
		number++
		if !utf8.ValidString(line) {
			return text, fmt.Errorf("line %d is not UTF-8: %w", number, ErrEncoding)
		}
		if strings.Contains(line, "\x00") {
			break
		}
	}
	return text, fmt.Errorf("line %d has a NUL character, so it is not UTF-8 text: %w", number, ErrEncoding)
}
