// Package filetype tells the kind of a file by its first bytes.
package filetype

import "strings"

// Kind is a kind of file, in words that can follow "this is".
type Kind string

// The kinds.
const (
	Unknown    Kind = ""
	LFSPointer Kind = "a Git LFS pointer"

	PNG      Kind = "a PNG image"
	JPEG     Kind = "a JPEG image"
	GIF      Kind = "a GIF image"
	BMP      Kind = "a BMP image"
	TIFF     Kind = "a TIFF image"
	WebP     Kind = "a WebP image"
	BigTIFF  Kind = "a BigTIFF image"
	JPEG2000 Kind = "a JPEG 2000 image"
	HEIF     Kind = "a HEIC or AVIF image, or a video"
	WAV      Kind = "a WAV recording"

	NumPy   Kind = "a NumPy array"
	Parquet Kind = "a Parquet file"
	Excel   Kind = "an Excel workbook"

	Safetensors Kind = "a safetensors file"
	ORT         Kind = "ONNX Runtime's .ort format"
	TFLite      Kind = "a TensorFlow Lite file"
	GGUF        Kind = "a GGUF file"
	HDF5        Kind = "an HDF5 or Keras file"
	Pickle      Kind = "a Python pickle or a PyTorch checkpoint"

	Zip       Kind = "a zip archive or a PyTorch checkpoint"
	Tar       Kind = "a tar archive"
	SevenZip  Kind = "a 7-Zip archive"
	Gzip      Kind = "a gzip file"
	Bzip2     Kind = "a bzip2 file"
	XZ        Kind = "an xz file"
	Zstandard Kind = "a Zstandard file"
)

// In a signature, ? stands for any byte. The first that matches counts, so those come first whose
// files start with a length, which could be anything.
var signatures = []struct {
	pattern string
	kind    Kind
}{
	{"?????\x00\x00\x00{", Safetensors},
	{"????ORTM", ORT},
	{"????TFL3", TFLite},
	{"version https://git-lfs", LFSPointer},
	{"\x89PNG", PNG},
	{"\xff\xd8", JPEG},
	{"GIF87a", GIF},
	{"GIF89a", GIF},
	{"BM?????????????\x00\x00\x00", BMP}, // with the size of its header, since a table may start with "BMI"
	{"II*\x00", TIFF},
	{"MM\x00*", TIFF},
	{"RIFF????WEBP", WebP},
	{"II+\x00", BigTIFF},
	{"MM\x00+", BigTIFF},
	{"\x00\x00\x00\x0cjP  ", JPEG2000},
	{"\xff\x4f\xff\x51", JPEG2000},
	{"????ftyp", HEIF},
	{"RIFF????WAVE", WAV},
	{"\x93NUMPY", NumPy},
	{"PAR1", Parquet},
	{"\xd0\xcf\x11\xe0", Excel},
	{"GGUF", GGUF},
	{"\x89HDF", HDF5},
	{"\x80\x02", Pickle},
	{"\x80\x03", Pickle},
	{"\x80\x04\x95", Pickle},
	{"\x80\x05\x95", Pickle},
	{"PK\x03\x04", Zip},
	{"7z\xbc\xaf", SevenZip},
	{"\x1f\x8b", Gzip},
	{"BZh?1AY&SY", Bzip2},
	{"\xfd7zXZ", XZ},
	{"\x28\xb5\x2f\xfd", Zstandard},
	{strings.Repeat("?", 257) + "ustar", Tar},
}

// Of returns a file's kind. Text and protobuf have no signature, and may begin like another kind by chance.
func Of(file []byte) Kind {
	for _, s := range signatures {
		if matches(file, s.pattern) {
			return s.kind
		}
	}
	return Unknown
}

func matches(file []byte, pattern string) bool {
	if len(file) < len(pattern) {
		return false
	}
	for i, want := range []byte(pattern) {
		if want != '?' && want != file[i] {
			return false
		}
	}
	return true
}
