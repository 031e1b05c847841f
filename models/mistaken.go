package models

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/ortgo/ortgo/internal/base/filetype"
	"github.com/ortgo/ortgo/internal/base/utf"
)

var (
	errEmpty      = errors.New("the file is empty: download or export it again")
	errLFSPointer = errors.New("this is a Git LFS pointer, not the file itself: fetch it with `git lfs pull`")
)

// placeholder returns the error for a file whose contents never arrived, or else nil.
func placeholder(data []byte) error {
	switch {
	case len(data) == 0:
		return errEmpty
	case len(data) < 1024 && filetype.Of(data) == filetype.LFSPointer:
		return errLFSPointer
	}
	return nil
}

// A lookalike is a kind of file that people take for a model, with what they should do instead.
type lookalike struct{ what, cure string }

const (
	fetchAgain = "download or export it again"
	getExport  = "get the model's ONNX export"
	useTorch   = "export the model with torch.onnx.export"
	useTF2ONNX = "convert it with tf2onnx"
)

const (
	unpackIt   = "unpack it"
	decompress = "decompress it"
	maybeInput = "it may be an input, given in the model's place"
)

// cures are for the kinds of file that are neither an input nor a placeholder.
var cures = map[filetype.Kind]string{
	filetype.Safetensors: "it holds weights but no graph, so " + getExport, filetype.GGUF: getExport,
	filetype.ORT: "use the .onnx file that it was made from", filetype.Pickle: "export the model to ONNX",
	filetype.TFLite: useTF2ONNX, filetype.HDF5: useTF2ONNX,
	filetype.Zip: unpackIt + ", or " + useTorch, filetype.Tar: unpackIt, filetype.SevenZip: unpackIt,
	filetype.Gzip: decompress, filetype.Bzip2: decompress, filetype.XZ: decompress, filetype.Zstandard: decompress,
}

// headSize is how much of a file is searched to learn its kind.
const headSize = 4096

// identify says what a file is, if it can. It is asked only after decoding has failed, so it never
// refuses a model.
func identify(data []byte) (lookalike, bool) {
	if kind := filetype.Of(data); kind != filetype.Unknown {
		return lookalike{string(kind), cmp.Or(cures[kind], maybeInput)}, true
	}
	head, _ := utf.Decode(data[:min(len(data), headSize)]) // it may end inside a character
	text := strings.TrimLeft(head, " \t\r\n")
	switch {
	case strings.ContainsFunc(text, func(r rune) bool { return r < '\t' || r > '\r' && r < ' ' }):
		return lookalike{}, false
	case strings.Contains(text, "ir_version") || strings.Contains(text, `"irVersion"`):
		return lookalike{"a model written as text", "save it in binary form with onnx.save"}, true
	case strings.HasPrefix(text, "<"):
		return lookalike{"an HTML or XML page", "download the raw file, not the page about it"}, true
	case strings.HasPrefix(text, "{"):
		return lookalike{"JSON text", "if it was downloaded, it may hold the server's error"}, true
	}
	return lookalike{"text", "if it was downloaded, it may hold the server's error"}, true
}

// identifyMessage knows the protobuf messages that are saved as .pb files, by their outermost fields.
func identifyMessage(data []byte) (lookalike, bool) {
	var numbers, payloads uint32 // a bit for each field number
	s := scan(data)
	for s.Next() {
		if s.Wire == protowire.BytesType {
			payloads |= 1 << s.Number
		} else {
			numbers |= 1 << s.Number
		}
	}
	switch {
	case s.Err != nil:
		return lookalike{}, false
	case numbers&(1<<dataTypeField) != 0:
		return lookalike{"a tensor", maybeInput}, true
	case payloads&(1<<1) != 0 && payloads&(1<<12) != 0:
		return lookalike{"a bare graph", "wrap it with onnx.helper.make_model"}, true
	case payloads&(1<<1) != 0 && numbers == 0 && payloads < 1<<6:
		return lookalike{"probably a TensorFlow graph", useTF2ONNX}, true
	case bytes.HasPrefix(data, []byte("\x08\x01\x12")) && payloads == 1<<2 && strings.HasPrefix(peek(data, 2), "\n"):
		return lookalike{"a TensorFlow SavedModel", useTF2ONNX}, true
	}
	return lookalike{}, false
}

// diagnose adds the likely cause and its cure to the error that decoding a model gave.
func diagnose(data []byte, err error) error {
	if err := placeholder(data); err != nil {
		return err
	}
	cutOff, malformed := errors.Is(err, errCutOff), errors.Is(err, errMalformed)
	kind, known := identify(data)
	if !known && (malformed || errors.Is(err, errNoGraph)) {
		kind, known = identifyMessage(data)
	}
	const irVersionTag = 1 << 3 // what exporters write first
	switch {
	case known && (cutOff || malformed || errors.Is(err, errNoGraph)):
		return fmt.Errorf("this is not an ONNX model but %s: %s", kind.what, kind.cure)
	case malformed && zeros(data[max(len(data)-headSize, 0):]) && (data[0] == irVersionTag || zeros(data[:min(len(data), headSize)])):
		return errors.New("the file ends in zeros, as an unfinished download does: " + fetchAgain)
	case data[0] != irVersionTag && (cutOff || malformed):
		return errors.New("this is not an ONNX model: if it holds a model's external data, name the .onnx file beside it")
	case cutOff:
		return fmt.Errorf("%w (the file has %d bytes): %s", err, len(data), fetchAgain)
	case malformed:
		return fmt.Errorf("%w: the file is damaged, perhaps by being copied as text: %s", err, fetchAgain)
	}
	return err
}

func zeros(data []byte) bool { return bytes.Count(data, []byte{0}) == len(data) }

// diagnoseValue is diagnose for the file of a value.
func diagnoseValue(data []byte, err error) error {
	if err := placeholder(data); err != nil {
		return err
	}
	if !errors.Is(err, errCutOff) && !errors.Is(err, errMalformed) {
		return err
	}
	if kind, known := identify(data); known {
		return fmt.Errorf("this is not an ONNX value but %s: write one with onnx.save_tensor", kind.what)
	}
	return fmt.Errorf("%w: the file is damaged, or holds something other than the declared kind of value", err)
}

// folderError points at the model in a folder that was given in its place, such as a Hugging Face snapshot.
func folderError(folder fs.FS) error {
	for _, pattern := range []string{"*.onnx", "onnx/*.onnx", "snapshots/*/*.onnx", "snapshots/*/onnx/*.onnx"} {
		if names, _ := fs.Glob(folder, pattern); len(names) > 0 { // the patterns are well formed
			return fmt.Errorf("this is a folder: name the .onnx file in it, such as %q", names[0])
		}
	}
	return errors.New("this is a folder, and no .onnx file was found in it: name the file, or " + getExport)
}
