package models_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/ortgo/ortgo/graph"
	. "github.com/ortgo/ortgo/internal/testing/onnxtest"
	"github.com/ortgo/ortgo/models"
	"github.com/ortgo/ortgo/session"
	"github.com/ortgo/ortgo/tensor"
)

// refuse wants one kind of error, with all the parts, from every way to load a file.
func refuse(t *testing.T, file []byte, kind error, parts ...string) {
	t.Helper()
	folder := Write(t, map[string][]byte{"m.onnx": file})
	_, fromPath := session.Open(filepath.Join(folder, "m.onnx"))
	_, fromFS := session.OpenFS(os.DirFS(folder), "m.onnx")
	_, fromBytes := session.Load(file)
	for _, err := range []error{fromPath, fromFS, fromBytes} {
		WantError(t, err, parts...)
		if !errors.Is(err, kind) {
			t.Errorf("got the error %v, want one that is %q", err, kind)
		}
	}
}

// packed returns the demo model in an archive or a compressed stream.
func packed(t *testing.T, start func(io.Writer) (io.Writer, io.Closer, error)) string {
	t.Helper()
	var file strings.Builder
	contents, archive, err := start(&file)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := contents.Write(models.Demo()); err != nil || archive.Close() != nil {
		t.Fatal("cannot pack the model:", err)
	}
	return file.String()
}

func TestMistakenFiles(t *testing.T) {
	demo := string(models.Demo())
	zipped := packed(t, func(w io.Writer) (io.Writer, io.Closer, error) {
		archive := zip.NewWriter(w)
		entry, err := archive.Create("archive/data.pkl")
		return entry, archive, err
	})
	tarred := packed(t, func(w io.Writer) (io.Writer, io.Closer, error) {
		archive := tar.NewWriter(w)
		return archive, archive, archive.WriteHeader(&tar.Header{Name: "m.onnx", Size: int64(len(demo))})
	})
	gzipped := packed(t, func(w io.Writer) (io.Writer, io.Closer, error) {
		stream := gzip.NewWriter(w)
		return stream, stream, nil
	})
	placeholder := Field(1, "x").With(2, "Placeholder")
	for _, c := range []struct{ file, cause, cure string }{
		{"", "empty", "download"},
		{demo[:20_000], "cut off", "download"},
		{demo[:20_000] + string(make([]byte, len(demo)-20_000)), "ends in zeros", "download"},
		{string(make([]byte, 5000)), "ends in zeros", "download"},
		{demo + demo, "two graphs", "download"},
		{strings.ReplaceAll(demo, "\n", "\r\n"), "copied as text", "download"},
		{"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n", "Git LFS pointer", "git lfs pull"},
		{"\ufeff" + strings.Repeat("\r\n", 700) + "<!DOCTYPE html>\n<html>", "HTML", "raw file"},
		{"\xff\xfe<\x00h\x00t\x00m\x00l\x00>\x00", "HTML", "raw file"},
		{"<Error><Code>AccessDenied</Code></Error>", "XML", "raw file"},
		{`{"error": "not found"}`, "JSON", "server's error"},
		{"404: Not Found", "text", "server's error"},
		{"ir_version: 8\nproducer_name: \"p\"\n", "written as text", "onnx.save"},
		{"<\n   ir_version: 8,\n   opset_import: [\"\" : 17]\n>", "written as text", "onnx.save"},
		{"{\n  \"irVersion\": \"8\"\n}", "written as text", "onnx.save"},
		{zipped, "zip archive or a PyTorch checkpoint", "torch.onnx.export"},
		{tarred, "tar archive", "unpack"},
		{gzipped, "gzip", "decompress"},
		{"BZh91AY&SY\x01\x02", "bzip2", "decompress"},
		{"\xfd7zXZ\x00\x00\x04", "xz", "decompress"},
		{"\x28\xb5\x2f\xfd\x04\x58", "Zstandard", "decompress"},
		{"7z\xbc\xaf\x27\x1c\x00\x04", "7-Zip", "unpack"},
		{"\x80\x02\x8a\x0al\xfc\x9cF\xf9 j\xa8P\x19.", "PyTorch checkpoint", "export"},
		{"\x80\x04\x95\x10\x00\x00\x00\x00\x00\x00\x00}", "pickle", "export"},
		{"\x08\x01\x00\x00\x00\x00\x00\x00{\"w\":{}}", "safetensors", "ONNX export"},
		{"\x50\x4b\x03\x00\x00\x00\x00\x00{ \"w\":{}}", "safetensors", "ONNX export"},
		{"GGUF\x03\x00\x00\x00", "GGUF", "ONNX export"},
		{"\x14\x00\x00\x00ORTM", ".ort", "the .onnx file"},
		{"\x1c\x00\x00\x00TFL3", "TensorFlow Lite", "tf2onnx"},
		{"\x89HDF\r\n\x1a\n\x00", "HDF5", "tf2onnx"},
		{string(Field(1, placeholder).With(4, Field(1, 1882))), "TensorFlow graph", "tf2onnx"},
		{string(Field(1, 1).With(2, Field(1, Field(4, "serve")).With(2, Field(1, placeholder)))), "SavedModel", "tf2onnx"},
		{"\x93NUMPY\x01\x00", "NumPy array", "an input"},
		{string(Tensor("x", tensor.Float32, 1).With(9, Raw[float32](1))), "a tensor", "an input"},
		{string(Tensor("x", tensor.Float32).With(9, Raw[float32](1))), "a tensor", "an input"},
		{string(relu), "bare graph", "make_model"},
		{string(Raw[float32](0.3, -1.7, 0)), "not an ONNX model", "the .onnx file beside it"},
	} {
		refuse(t, []byte(c.file), graph.ErrInvalid, c.cause, c.cure)
	}
}

func TestNewerOpset(t *testing.T) {
	refuse(t, Field(1, 99).With(7, relu).With(8, Field(2, 999)), errors.ErrUnsupported, "version 999", "newest known", "export it for an older one")
}

func TestFolders(t *testing.T) {
	for name, want := range map[string]string{
		"model.onnx": `such as "model.onnx"`, "onnx/model.onnx": `such as "onnx/model.onnx"`,
		"snapshots/1f/onnx/model.onnx": `such as "snapshots/1f/onnx/model.onnx"`, "model.safetensors": "get the model's ONNX export",
	} {
		folder := Write(t, map[string][]byte{"repo/config.json": nil, "repo/" + name: nil})
		_, fromPath := session.Open(filepath.Join(folder, "repo"))
		_, fromFS := session.OpenFS(os.DirFS(folder), "repo")
		for _, err := range []error{fromPath, fromFS} {
			WantError(t, err, "this is a folder", want)
			if !errors.Is(err, graph.ErrInvalid) {
				t.Errorf("%v is not graph.ErrInvalid", err)
			}
		}
	}
}

// TestCutModels cuts at and around the end of each outermost field, where what is left can be valid protobuf.
func TestCutModels(t *testing.T) {
	function := Field(1, "F").With(4, "a").With(5, "b").With(7, Node("Relu", "b", "a")).With(10, "local")
	withFunction := Model(around(Node("F", "y", "x").With(7, "local"))).With(8, Field(1, "local").With(2, 1)).With(25, function)
	for _, file := range [][]byte{models.Demo(), withFunction} {
		whole, err := session.Load(file)
		if err != nil {
			t.Fatal(err)
		}
		var sizes []int
		for size := 1; size < len(file); size += 1 + size/50 {
			sizes = append(sizes, size)
		}
		for end := 0; end < len(file); {
			_, _, size := protowire.ConsumeField(file[end:])
			end += size
			sizes = append(sizes, end-1, end, end+1)
		}
		for _, size := range slices.DeleteFunc(sizes, func(size int) bool { return size >= len(file) }) {
			// The format cannot tell that whole fields are missing at the end: properties, or functions.
			s, err := session.Load(bytes.Clone(file[:size]))
			lostProperties := err == nil && len(s.Metadata().Properties) < len(whole.Metadata().Properties)
			if text := fmt.Sprint(err); !lostProperties && !strings.Contains(text, "cut off") && !strings.Contains(text, "operators: local.F") {
				t.Errorf("the first %d of %d bytes gave %v", size, len(file), err)
			}
		}
	}
}
