package models

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"
)

// external reads the files that a model keeps tensors in, each one once.
type external struct {
	open     opener // nil without a folder
	contents func(fs.File) ([]byte, error)
	files    map[string][]byte
	// alike finds a file that has been read under another name.
	alike map[stamp][]readFile
	// held is the size of the files, and taken is that of the tensors in them.
	held, taken int64
}

type stamp struct{ size, modified int64 }

type readFile struct {
	info fs.FileInfo
	data []byte
}

// Tied weights share a range of a file, and a session copies each. Beyond these bounds, a small model
// would multiply its data without end.
const (
	maxRepeats  = 4
	maxRepeated = 1 << 30
)

// data returns the bytes that a tensor's external_data entries describe, of which there must be size.
func (e *external) data(entries map[string]string, size int) ([]byte, error) {
	location := entries["location"]
	if location == "" {
		return nil, errors.New("its external data has no location")
	}
	data, err := e.slice(location, entries, int64(size))
	if err != nil {
		return nil, fmt.Errorf("external data %.200q: %w", location, err)
	}
	return data, nil
}

func (e *external) slice(location string, entries map[string]string, size int64) ([]byte, error) {
	offset, err := byteCount(entries, "offset")
	if err != nil {
		return nil, err
	}
	length, err := byteCount(entries, "length")
	if err != nil {
		return nil, err
	}
	// Exporters write a length of 0 for "as much as the tensor needs".
	if length != 0 && length != size {
		return nil, fmt.Errorf("the length is %d bytes, but the tensor's dimensions need %d", length, size)
	}
	file, err := e.file(location)
	if err != nil {
		return nil, err
	}
	if errors.Is(placeholder(file), errLFSPointer) {
		return nil, errLFSPointer
	}
	if size > int64(len(file))-offset {
		return nil, fmt.Errorf("the file is too short: it has %d bytes, and the tensor needs %d at offset %d: %s", len(file), size, offset, fetchAgain)
	}
	e.taken += size
	if e.taken > maxRepeats*e.held+maxRepeated {
		return nil, fmt.Errorf("the tensors overlap too much: they take %d bytes from files that hold %d", e.taken, e.held)
	}
	return file[offset : offset+size : offset+size], nil
}

func byteCount(entries map[string]string, key string) (int64, error) {
	text, ok := entries[key]
	if !ok {
		return 0, nil
	}
	count, err := strconv.ParseInt(text, 10, 64)
	if err != nil || count < 0 {
		return 0, fmt.Errorf("the %s %.40q is not a number of bytes", key, text)
	}
	return count, nil
}

func (e *external) file(location string) ([]byte, error) {
	if e.open == nil {
		return nil, errors.New("bytes have no folder to look in: load from a path or an fs.FS")
	}
	const longestPath = 4096
	if len(location) > longestPath || strings.Contains(location, "\x00") {
		return nil, errors.New("this is not the name of a file")
	}
	location = path.Clean(strings.ReplaceAll(location, `\`, "/"))
	if !filepath.IsLocal(location) {
		return nil, errOutside
	}
	if data, ok := e.files[location]; ok {
		return data, nil
	}
	file, err := e.open(location)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w: copy it along with the model", fs.ErrNotExist)
	} else if err != nil {
		return nil, err
	}
	data, err := e.read(file)
	if err != nil {
		return nil, err
	}
	e.files[location] = data
	return data, nil
}

// read returns the contents of a file, and closes it.
func (e *external) read(file fs.File) (data []byte, err error) {
	defer func() { err = errors.Join(err, file.Close()) }()
	info, err := file.Stat()
	if err := regular(info, err); err != nil {
		return nil, err
	}
	if e.files == nil {
		e.files, e.alike = map[string][]byte{}, map[stamp][]readFile{}
	}
	key := stamp{info.Size(), info.ModTime().UnixNano()}
	for _, other := range e.alike[key] {
		if os.SameFile(info, other.info) {
			return other.data, nil
		}
	}
	data, err = e.contents(file)
	if err != nil {
		return nil, err
	}
	// An archive may give thousands of files one size and time, so each is compared with few.
	const mostAlike = 64
	if len(e.alike[key]) < mostAlike {
		e.alike[key] = append(e.alike[key], readFile{info, data})
	}
	e.held += int64(len(data))
	return data, nil
}
