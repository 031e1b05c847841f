package inputs

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/files/npy"
	"github.com/ortgo/ortgo/cmd/ortgo/internal/files/table"
	"github.com/ortgo/ortgo/cmd/ortgo/internal/files/textfile"
	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/models"
	"github.com/ortgo/ortgo/tensor"
)

const (
	asImage = ": convert it to PNG or JPEG"
	asArray = ": save its array with numpy.save"
)

// foreign are binary formats that are not read, but can be named.
var foreign = []struct {
	offset      int
	magic, what string
}{
	{0, "GIF8", "a GIF image" + asImage}, {8, "WEBP", "a WebP image" + asImage}, {0, "BM", "a BMP image" + asImage},
	{0, "II*\x00", "a TIFF image" + asImage}, {0, "MM\x00*", "a TIFF image" + asImage},
	{4, "ftyp", "a HEIC or AVIF image, or a video" + asImage}, {8, "WAVE", "a WAV recording" + asArray},
	{0, "\x89HDF", "an HDF5 file" + asArray}, {8, `{"`, "a safetensors file" + asArray},
	{0, "\x80\x04\x95", "a Python pickle" + asArray}, {0, "\x80\x05\x95", "a Python pickle" + asArray},
	{0, "PAR1", "a Parquet file: save it as CSV"}, {0, "\xd0\xcf\x11\xe0", "an Excel workbook: save it as CSV"},
	{0, "\x1f\x8b", "compressed with gzip: unpack it"},
}

// identify goes by the contents. The extension only settles what those leave open.
func (l *Loader) identify(data []byte, path string) (source, error) {
	starts := func(magic string) bool { return bytes.HasPrefix(data, []byte(magic)) }
	switch {
	case len(data) == 0:
		return nil, errors.New("the file is empty: copy or save it again")
	case starts(npy.Magic):
		return single(func(graph.Type) (tensor.Value, error) { return npy.Decode(data) }), nil
	case starts(npy.ArchiveMagic):
		archive, err := npy.OpenArchive(data)
		return archiveSource{archive}, err
	case starts("\x89PNG"), starts("\xff\xd8\xff"):
		return single(func(t graph.Type) (tensor.Value, error) { return l.image(data, present(t)) }), nil
	case starts("version https://git-lfs"):
		return nil, errors.New("this is a Git LFS pointer, not the file itself: run git lfs pull")
	}
	extension := strings.ToLower(filepath.Ext(path))
	isTable := slices.Contains([]string{".csv", ".tsv", ".txt"}, extension)
	text, err := textfile.Decode(data)
	// Protobuf's tags for a tensor's shape and type are control characters.
	controls := strings.ContainsFunc(text, func(r rune) bool { return r < ' ' && r != '\t' && r != '\n' && r != '\r' })
	if err != nil || controls && (!isTable || isTensorProto(data)) {
		if !isTable && extension != ".json" {
			err = nil // nothing says that it is meant to be text
		}
		return binarySource(data, extension, err)
	}
	if start := strings.TrimSpace(text) + " "; start[0] == '<' && !isTable {
		return nil, errors.New("this is HTML or XML, perhaps a web page that was saved in place of the file")
	} else if bracket := start[0] == '[' || start[0] == '{'; bracket || extension == ".json" {
		document, err := textfile.JSON(text)
		if err == nil || !isTable {
			return jsonSource{document}, err
		}
	}
	t, err := table.Parse(text)
	return tableSource{l, t}, err
}

func isTensorProto(data []byte) bool {
	_, err := models.DecodeValue(data, graph.Type{})
	return err == nil
}

func binarySource(data []byte, extension string, notText error) (source, error) {
	if !isTensorProto(data) {
		for _, f := range foreign {
			if bytes.HasPrefix(data[min(f.offset, len(data)):], []byte(f.magic)) {
				return nil, errors.New("this is " + f.what)
			}
		}
		if notText != nil {
			return nil, notText
		}
	}
	return single(func(t graph.Type) (tensor.Value, error) {
		value, err := decodeProto(data, t)
		if err != nil && extension != ".pb" {
			return nil, fmt.Errorf("this is not .npy, .npz, .pb, PNG, JPEG, or text in UTF-8 or UTF-16: it starts with %q", data[:min(len(data), 12)])
		}
		return value, err
	}), nil
}

// single is a file that holds one value.
type single func(graph.Type) (tensor.Value, error)

func (single) parts(string, []graph.ValueInfo) ([]string, error) { return nil, nil }

func (s single) value(part string, input graph.ValueInfo) (tensor.Value, error) {
	if part != "" {
		return nil, fmt.Errorf("the file holds one value, so there is no %q to choose", part)
	}
	return s(input.Type)
}

type archiveSource struct{ *npy.Archive }

func (a archiveSource) parts(string, []graph.ValueInfo) ([]string, error) { return a.Names(), nil }

func (a archiveSource) value(part string, input graph.ValueInfo) (tensor.Value, error) {
	name, err := choose(a.Names(), part, input.Name)
	if err != nil {
		return nil, err
	}
	t, err := a.Array(name)
	if err != nil {
		return nil, fmt.Errorf("array %.60q: %w", name, err)
	}
	return t, nil
}
