package models

import (
	"bytes"
	"errors"
	"strings"
)

const lfsSignature = "version https://git-lfs"

func isLFSPointer(data []byte) bool {
	return len(data) < 1024 && bytes.HasPrefix(data, []byte(lfsSignature))
}

// lookalikes are the files that get mistaken for ONNX models, by the text at an offset.
var lookalikes = []struct {
	offset    int
	signature string
	message   string
}{
	{0, lfsSignature, "this is a Git LFS pointer, not the file itself: fetch it with `git lfs pull`"},
	{0, "PK\x03\x04", "this is a zip archive or a PyTorch checkpoint, not an ONNX model: unpack it, or export it with torch.onnx.export"},
	{0, "\x80\x02", "this is a Python pickle or a PyTorch checkpoint, not an ONNX model: export it to ONNX"},
	{0, "\x80\x04\x95", "this is a Python pickle, not an ONNX model: export it to ONNX"},
	{0, "\x80\x05\x95", "this is a Python pickle, not an ONNX model: export it to ONNX"},
	{0, "\x1f\x8b", "this is a gzip file, not an ONNX model: decompress it"},
	{257, "ustar", "this is a tar archive, not an ONNX model: unpack it"},
	{0, "GGUF", "this is a GGUF file, not an ONNX model: get the model's ONNX export"},
	{0, "\x89HDF", "this is an HDF5 or Keras file, not an ONNX model: export it to ONNX"},
	{0, "\x93NUMPY", "this is a NumPy array, not an ONNX model"},
	{4, "ORTM", "this is ONNX Runtime's .ort format, not an ONNX model: use the .onnx file that it was made from"},
	{4, "TFL3", "this is a TensorFlow Lite file, not an ONNX model: convert it to ONNX"},
	{5, "\x00\x00\x00{\"", "this is a safetensors file, which holds weights but no graph: get the model's ONNX export"},
}

// mistaken says what a file is, if it is something that people take for a model, and otherwise
// returns nil. It is asked only after decoding has failed, so it never refuses a model.
func mistaken(data []byte) error {
	if len(data) == 0 {
		return errors.New("the file is empty: download or export it again")
	}
	head := data[:min(len(data), 512)]
	for _, kind := range lookalikes {
		if len(head) > kind.offset && bytes.HasPrefix(head[kind.offset:], []byte(kind.signature)) {
			return errors.New(kind.message)
		}
	}
	text := strings.ToLower(strings.TrimLeft(string(head), "\ufeff \t\r\n"))
	switch {
	case strings.HasPrefix(text, "<") && (strings.Contains(text, "html") || strings.HasPrefix(text, "<?xml")):
		return errors.New("this is an HTML or XML page, not an ONNX model: download the raw file, not the page about it")
	case strings.HasPrefix(text, "{") && strings.Contains(text, `":`):
		return errors.New("this is JSON text, not an ONNX model: if it was downloaded, it may hold the server's error")
	}
	return nil
}
