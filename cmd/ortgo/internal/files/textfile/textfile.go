// Package textfile reads text as editors, spreadsheets and shells save it.
package textfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// ErrBinary is the error for a file that is not text.
var ErrBinary = errors.New("the file is not text in UTF-8 or UTF-16")

// Decode drops a byte-order mark, turns UTF-16 into UTF-8, and ends every line with "\n".
// Bytes that are not UTF-8 stay, since they may be where they do not matter: see CheckUTF8.
func Decode(file []byte) (text string, err error) {
	switch {
	case bytes.HasPrefix(file, []byte("\xff\xfe")), len(file) >= 4 && isASCII(file[0], file[1]) && isASCII(file[2], file[3]):
		text, err = fromUTF16(file, binary.LittleEndian)
	case bytes.HasPrefix(file, []byte("\xfe\xff")), len(file) >= 4 && isASCII(file[1], file[0]) && isASCII(file[3], file[2]):
		text, err = fromUTF16(file, binary.BigEndian)
	default:
		text = string(file)
	}
	if err != nil {
		return "", err
	}
	if before, _, found := strings.Cut(text, "\x00"); found {
		return "", fmt.Errorf("%w: line %d has a NUL character", ErrBinary, 1+strings.Count(before, "\n"))
	}
	text = strings.TrimPrefix(text, "\ufeff")
	if !strings.Contains(text, "\n") {
		return strings.ReplaceAll(text, "\r", "\n"), nil
	}
	return strings.ReplaceAll(text, "\r\n", "\n"), nil
}

func isASCII(low, high byte) bool { return high == 0 && low >= '\t' && low < 0x7f }

func fromUTF16(file []byte, order binary.ByteOrder) (string, error) {
	if len(file)%2 != 0 {
		return "", fmt.Errorf("%w: it starts as UTF-16, but ends in half a character", ErrBinary)
	}
	units := make([]uint16, len(file)/2)
	for i := range units {
		units[i] = order.Uint16(file[2*i:])
	}
	return string(utf16.Decode(units)), nil
}

// CheckUTF8 names the first line that is in some other encoding.
func CheckUTF8(text string) error {
	number := 0
	for line := range strings.Lines(text) {
		number++
		if !utf8.ValidString(line) {
			return fmt.Errorf("line %d is not UTF-8: save the file in that encoding", number)
		}
	}
	return nil
}
