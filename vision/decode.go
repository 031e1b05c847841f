package vision

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"image"
	"image/jpeg"
	"image/png"
)

// ErrTooLarge is wrapped by the error for an image with more pixels than are allowed.
var ErrTooLarge = errors.New("the image has too many pixels")

// DecodeOptions are the options of [Decode].
type DecodeOptions struct {
	// MaxPixels bounds width times height, before memory is allocated for them. The default is 1<<26.
	MaxPixels int64
	// IgnoreOrientation leaves the pixels as they are stored.
	IgnoreOrientation bool
}

// maxScans is far above the ten or so of a progressive JPEG. Each is a pass over the whole image.
const maxScans = 256

// Decode reads a PNG or JPEG file, and turns the image upright as its EXIF orientation says, as
// viewers do and [image.Decode] does not. Colour profiles are ignored.
func Decode(file []byte, o DecodeOptions) (image.Image, error) {
	format, config, decode, survey := "PNG", png.DecodeConfig, png.Decode, surveyPNG
	if bytes.HasPrefix(file, []byte("\xff\xd8")) {
		format, config, decode, survey = "JPEG", jpeg.DecodeConfig, jpeg.Decode, surveyJPEG
	} else if !bytes.HasPrefix(file, []byte("\x89PNG")) {
		return nil, fmt.Errorf("the file is neither PNG nor JPEG: it starts with %q", file[:min(len(file), 12)])
	}
	declared, err := config(bytes.NewReader(file))
	if err != nil {
		return nil, fmt.Errorf("decoding %s: %w", format, err)
	}
	found, width, height := survey(file), declared.Width, declared.Height
	switch pixels, most := int64(width)*int64(height), min(cmp.Or(o.MaxPixels, 1<<26), maxPixels); {
	case pixels > most:
		return nil, fmt.Errorf("%w: %d by %d is more than %d", ErrTooLarge, width, height, most)
	case pixels == 0 || pixels > found.room:
		return nil, fmt.Errorf("decoding %s: %d bytes cannot hold %d by %d pixels: the file is cut off or damaged", format, len(file), width, height)
	case found.scans > maxScans:
		return nil, fmt.Errorf("decoding %s: it has more than %d scans", format, maxScans)
	}
	img, err := decode(bytes.NewReader(file))
	if err != nil {
		return nil, fmt.Errorf("decoding %s: %w", format, err)
	}
	if o.IgnoreOrientation {
		return img, nil
	}
	return upright(img, orientation(found.exif)), nil
}

// contents is what a walk over a file finds without decoding it.
type contents struct {
	exif  []byte
	scans int
	room  int64 // the most pixels that a file of this length can hold
}

// surveyPNG needs a file whose header is valid.
func surveyPNG(file []byte) contents {
	const bestDeflate = 1032
	depth, samples := int64(file[24]), [7]int64{1, 1, 3, 1, 2, 1, 4}[file[25]]
	found := contents{room: int64(len(file)) * bestDeflate * 8 / (depth * samples)}
	for rest := file[8:]; len(rest) >= 12; {
		length := binary.BigEndian.Uint32(rest)
		if int64(length) > int64(len(rest)-12) {
			break
		}
		if string(rest[4:8]) == "eXIf" {
			found.exif = bytes.TrimPrefix(rest[8:8+length], []byte(exifPrefix))
			break
		}
		rest = rest[12+length:]
	}
	return found
}

func surveyJPEG(file []byte) contents {
	const firstRestart, endOfImage, startOfScan, app1 = 0xd0, 0xd9, 0xda, 0xe1
	found := contents{room: int64(len(file)) * 8 * 64} // a block of 64 pixels takes at least a bit
	for rest := file[2:]; ; {
		_, rest, _ = bytes.Cut(rest, []byte{0xff})
		if len(rest) < 3 || rest[0] == endOfImage {
			return found
		}
		marker := rest[0]
		if marker == 0 || marker == 0xff || marker >= firstRestart && marker < endOfImage {
			continue // these have no length
		}
		end := min(max(1+int(binary.BigEndian.Uint16(rest[1:])), 3), len(rest))
		if exif, ok := bytes.CutPrefix(rest[3:end], []byte(exifPrefix)); ok && marker == app1 && found.exif == nil {
			found.exif = exif
		}
		if marker == startOfScan {
			found.scans++
		}
		rest = rest[end:]
	}
}
