// Package mapped maps files read-only, and lets their readers give back the pages they are done with.
package mapped

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"unsafe"
)

// File is the contents of a file.
type File struct {
	// Bytes must not be written, nor read after Close.
	Bytes []byte
	// Stamp is set if the file is mapped.
	Stamp Stamp
	name  string
}

// live holds the files that are mapped. Release keeps the read lock while it drops pages, so it
// cannot touch addresses that a Close has meanwhile handed to something else.
var live struct {
	sync.RWMutex
	files []*File
}

// maxLive leaves most of a process's mappings to Go, which cannot go on without them.
const maxLive = 4096

// Map returns the contents of f, which may be closed afterwards. A file that cannot be mapped, such
// as a pipe, any file outside Unix or one of too many, is left to read.
func Map(f fs.File, read func(fs.File) ([]byte, error)) (*File, error) {
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	if f, ok := f.(*os.File); ok && info.Mode().IsRegular() && info.Size() > 0 && info.Size() <= math.MaxInt {
		if file := add(f, int(info.Size())); file != nil {
			return file, nil
		}
	}
	data, err := read(f)
	if err != nil {
		return nil, err
	}
	return &File{Bytes: data}, nil
}

// add returns a live mapping, or nil.
func add(f *os.File, size int) *File {
	live.Lock()
	defer live.Unlock()
	if len(live.files) >= maxLive {
		return nil
	}
	stamp, err := stampOf(f)
	if err != nil {
		return nil
	}
	data, err := mapFile(f, size)
	if err != nil {
		return nil
	}
	file := &File{Bytes: data, Stamp: stamp, name: f.Name()}
	live.files = append(live.files, file)
	return file
}

// Read returns the contents of f in Go memory.
func Read(f fs.File) ([]byte, error) {
	info, err := f.Stat()
	switch {
	case err != nil:
		return nil, err
	case info.Mode()&fs.ModeDevice != 0:
		return nil, errors.New("this is a device, not a file")
	case info.Size() < 0 || info.Size() > math.MaxInt-bytes.MinRead:
		return nil, fmt.Errorf("the file has %d bytes, more than this platform can address", info.Size())
	}
	buffer := bytes.NewBuffer(make([]byte, 0, info.Size()+bytes.MinRead))
	_, err = buffer.ReadFrom(f)
	return buffer.Bytes(), err
}

// Close unmaps the file. A second call does nothing.
func (f *File) Close() error {
	live.Lock()
	defer live.Unlock()
	data := f.Bytes
	f.Bytes = nil
	i := slices.Index(live.files, f)
	if i < 0 {
		return nil
	}
	live.files = slices.Delete(live.files, i, i+1)
	return unmap(data)
}

// Release drops the resident pages of b, and perhaps some beside it, if b lies inside a live mapping, and otherwise does nothing.
// b stays readable: its pages come back from the file when they are touched.
func Release(b []byte) {
	live.RLock()
	defer live.RUnlock()
	file, offset := find(address(b), len(b))
	if file == nil {
		return
	}
	// Linux may map a file's pages a huge one at a time, which brings back the neighbours that were dropped before.
	const hugePage, large = 2 << 20, 32 << 10
	unit := os.Getpagesize()
	if len(b) >= large {
		unit = max(unit, hugePage)
	}
	end := offset + len(b)
	dropPages(file.Bytes[offset&^(unit-1) : end+min(-end&(unit-1), len(file.Bytes)-end)])
}

// Holds reports whether b lies inside a live mapping, and so has to be copied to be kept.
func Holds(b []byte) bool {
	file, _ := Locate(b)
	return file != nil
}

func address(b []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(b))) }

// find returns the live mapping that holds the size bytes at start, and their offset in it.
func find(start uintptr, size int) (*File, int) {
	for _, file := range live.files {
		offset, total := start-address(file.Bytes), uintptr(len(file.Bytes))
		if size > 0 && offset < total && uintptr(size) <= total-offset {
			return file, int(offset)
		}
	}
	return nil, 0
}

// ErrTruncated says that a mapped file shrank, or its storage failed, while it was being read.
var ErrTruncated = errors.New("the file was truncated or became unreadable while it was being read")

// Catch calls read, and turns a fault inside a live mapping into an error that wraps ErrTruncated.
// It covers the calling goroutine only.
func Catch(read func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			if err = Explain(cause); err == nil {
				panic(cause)
			}
		}
	}()
	return read()
}

// Explain returns the error for a panic that is a fault inside a live mapping, or else nil.
func Explain(cause any) error {
	live.RLock()
	defer live.RUnlock()
	var file *File
	switch fault := cause.(type) {
	case interface{ Addr() uintptr }:
		file, _ = find(fault.Addr(), 1)
	case runtime.Error:
		// Some emulators report no address, which Go takes for a nil pointer.
		if strings.Contains(fault.Error(), "invalid memory address") {
			if i := slices.IndexFunc(live.files, (*File).lostItsEnd); i >= 0 {
				file = live.files[i]
			}
		}
	}
	if file == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", file.name, ErrTruncated)
}

// lostItsEnd reports whether reading the last byte faults.
func (f *File) lostItsEnd() (lost bool) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() { lost = recover() != nil }()
	runtime.KeepAlive(f.Bytes[len(f.Bytes)-1])
	return false
}
