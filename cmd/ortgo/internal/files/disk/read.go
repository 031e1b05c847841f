// Package disk reads and writes the command's files without running out of memory, and without losing data.
package disk

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/ortgo/ortgo/internal/base/limit"
	"github.com/ortgo/ortgo/internal/platform/mapped"
)

// maxPiped bounds what is read from a pipe, so that an endless one is refused in seconds even on a large machine.
const maxPiped = 4 << 30

// Read returns the contents of a file or a pipe, if memory has room for them.
func Read(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	data, err := readOpen(file)
	err = errors.Join(err, file.Close())
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return data, nil
}

func readOpen(file *os.File) ([]byte, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if info.Mode()&(os.ModeNamedPipe|os.ModeSocket) != 0 {
		return readStream(file, min(limit.Memory()/4, maxPiped)) // it is held twice, and then decoded
	}
	if err := Reserve(info.Size()); err != nil {
		return nil, err
	}
	return mapped.Read(file)
}

// readStream collects pieces, since a buffer that grows leaves its old sizes behind.
func readStream(r io.Reader, most int64) ([]byte, error) {
	const pieceSize = 1 << 20
	var pieces [][]byte
	for total := int64(0); total <= most; total += pieceSize {
		piece := make([]byte, pieceSize)
		n, err := io.ReadFull(r, piece)
		pieces = append(pieces, piece[:n])
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return slices.Concat(pieces...), nil
		} else if err != nil {
			return nil, err
		}
	}
	return nil, fmt.Errorf("the pipe has not ended after %d MiB, the most that is read from one: give the data in parts", most>>20)
}

// Reserve returns a *graph.LimitError unless the process can allocate so much beside what it holds.
// Go cannot recover from running out.
func Reserve(bytes int64) error { return limit.NewBudget("Memory", limit.Memory()).Take(bytes) }
