// Package textfile reads text as editors, spreadsheets and shells save it.
package textfile

import (
	"fmt"
	"strings"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/files/disk"
	"github.com/ortgo/ortgo/internal/base/limit"
	"github.com/ortgo/ortgo/internal/base/utf"
)

// Read is Decode for the file at a path.
func Read(path string) (string, error) {
	data, err := disk.Read(path)
	if err != nil {
		return "", err
	}
	text, err := Decode(data)
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	return text, nil
}

// Decode is utf.Decode, and ends every line with "\n".
func Decode(file []byte) (string, error) {
	const copies = 3
	if err := disk.Reserve(limit.Product(len(file), copies)); err != nil {
		return "", err
	}
	text, err := utf.Decode(file)
	if err != nil {
		return "", err
	}
	if !strings.Contains(text, "\n") {
		return strings.ReplaceAll(text, "\r", "\n"), nil
	}
	return strings.ReplaceAll(text, "\r\n", "\n"), nil
}
