package npy

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/files/disk"
	"github.com/ortgo/ortgo/tensor"
)

// An array may inflate to the larger of these, so that a small file cannot claim much memory.
const (
	alwaysInflated = 128 << 20
	maxInflation   = 32
)

// Archive is an .npz file, whose arrays are inflated when they are asked for.
type Archive struct {
	members map[string]*zip.File
	size    uint64
}

// OpenArchive reads the list of arrays.
func OpenArchive(file []byte) (*Archive, error) {
	reader, err := zip.NewReader(bytes.NewReader(file), int64(len(file)))
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) { // names never become paths
		return nil, fmt.Errorf("the zip archive is cut off or damaged (%w): write it again with numpy.savez", err)
	}
	a := &Archive{map[string]*zip.File{}, uint64(len(file))}
	for _, member := range reader.File {
		if name, ok := strings.CutSuffix(member.Name, ".npy"); ok {
			a.members[name] = member
		}
	}
	if len(a.members) == 0 {
		return nil, errors.New("this zip archive holds no .npy array: save a workbook as CSV, and a PyTorch tensor with numpy.save")
	}
	return a, nil
}

// Names lists the arrays in alphabetical order.
func (a *Archive) Names() []string { return slices.Sorted(maps.Keys(a.members)) }

// Array decodes the array that has one of the Names.
func (a *Archive) Array(name string) (*tensor.Tensor, error) {
	member := a.members[name]
	size := member.UncompressedSize64
	if size > max(alwaysInflated, maxInflation*min(member.CompressedSize64, a.size)) {
		return nil, fmt.Errorf("it would inflate from %d to %d bytes: if that is right, save it uncompressed with numpy.savez", member.CompressedSize64, size)
	}
	if err := disk.Reserve(4 * int64(size)); err != nil {
		return nil, err
	}
	reader, err := member.Open()
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(reader) // which stops at the declared size, and does not trust it
	if err = errors.Join(err, reader.Close()); err != nil {
		return nil, fmt.Errorf("it is damaged: %w", err)
	}
	return Decode(data)
}
