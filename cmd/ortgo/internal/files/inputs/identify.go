package inputs

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/files/npy"
	"github.com/ortgo/ortgo/cmd/ortgo/internal/files/table"
	"github.com/ortgo/ortgo/cmd/ortgo/internal/files/textfile"
	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/base/filetype"
	"github.com/ortgo/ortgo/models"
	"github.com/ortgo/ortgo/tensor"
)

const (
	asImage = "convert it to PNG or JPEG"
	asArray = "save its array with numpy.save"
	asTable = "save it as CSV"
)

// cures are for the kinds of file that are not read. Any other such kind is an archive.
var cures = map[filetype.Kind]string{
	filetype.HEIF: asImage, filetype.JPEG2000: asImage, filetype.BigTIFF: asImage,
	filetype.WAV: asArray, filetype.HDF5: asArray, filetype.Safetensors: asArray, filetype.Pickle: asArray,
	filetype.GGUF: asArray, filetype.ORT: asArray, filetype.TFLite: asArray,
	filetype.Parquet: asTable, filetype.Excel: asTable,
}

// identify goes by the contents. The extension only settles what those leave open.
func (l *Loader) identify(data []byte, path string) (source, error) {
	if len(data) == 0 {
		return nil, errors.New("the file is empty: copy or save it again")
	}
	switch filetype.Of(data) {
	case filetype.NumPy:
		return single(func(graph.Type) (tensor.Value, error) { return npy.Decode(data) }), nil
	case filetype.Zip:
		archive, err := npy.OpenArchive(data)
		return archiveSource{archive}, err
	case filetype.PNG, filetype.JPEG, filetype.WebP, filetype.BMP, filetype.TIFF, filetype.GIF:
		return single(func(t graph.Type) (tensor.Value, error) { return l.image(data, present(t)) }), nil
	case filetype.LFSPointer:
		return nil, errors.New("this is a Git LFS pointer, not the file itself: run git lfs pull")
	}
	extension := strings.ToLower(filepath.Ext(path))
	isTable := slices.Contains([]string{".csv", ".tsv", ".txt"}, extension)
	meantAsText := isTable || extension == ".json"
	// Protobuf's tags for a tensor's shape and type are control characters. Looking first spares a large tensor its copies as text.
	if hasControls(string(data[:min(len(data), 64)])) && isTensorProto(data) {
		return protoSource(data, nil), nil
	}
	text, err := textfile.Decode(data)
	if err != nil || !isTable && hasControls(text) {
		if kind := filetype.Of(data); kind != filetype.Unknown {
			return nil, fmt.Errorf("this is %s: %s", kind, cmp.Or(cures[kind], "unpack it"))
		}
		switch {
		case extension == ".pb":
			return protoSource(data, nil), nil
		case err != nil && (meantAsText || !hasControls(string(data[:min(len(data), 4096)]))):
			return nil, err
		}
		return protoSource(data, fmt.Errorf("this is not .npy, .npz, .pb, an image, or text in UTF-8 or with a byte-order mark: it starts with %q", data[:min(len(data), 12)])), nil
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

func hasControls(text string) bool {
	return strings.ContainsFunc(text, func(r rune) bool { return r < ' ' && r != '\t' && r != '\n' && r != '\r' })
}

// protoSource gives the error unknown, if that is not nil, in place of the decoder's.
func protoSource(data []byte, unknown error) source {
	return single(func(t graph.Type) (tensor.Value, error) {
		value, err := decodeProto(data, t)
		if err != nil {
			return nil, cmp.Or(unknown, err)
		}
		return value, nil
	})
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
