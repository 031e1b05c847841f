package openai

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"slices"
	"strconv"
	"strings"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/transcript"
)

// Form is a request that is multipart/form-data, and not JSON.
type Form interface {
	Request
	// Set takes a field, and refuses one that it does not know.
	Set(name string, value []byte) error
}

// DecodeForm is Decode for a form.
func DecodeForm(body []byte, contentType string, form Form) error {
	kind, parameters, err := mime.ParseMediaType(contentType)
	if err != nil || kind != "multipart/form-data" {
		return fmt.Errorf("the body must be multipart/form-data, as curl -F sends it, not %.80q", contentType)
	}
	seen := map[string]bool{}
	for parts := multipart.NewReader(bytes.NewReader(body), parameters["boundary"]); ; {
		part, err := parts.NextPart()
		if err == io.EOF { //nolint:errorlint // a body that is cut short gives one that is wrapped
			return form.Check()
		}
		var value []byte
		if err == nil {
			value, err = io.ReadAll(part)
		}
		if err != nil {
			return fmt.Errorf("the form is cut short or damaged: %.200s", err.Error())
		}
		name := part.FormName()
		if seen[name] && !strings.HasSuffix(name, "[]") {
			return fmt.Errorf("the form has the field %.80q twice", name)
		}
		seen[name] = true
		if err := form.Set(name, value); err != nil {
			return err
		}
	}
}

// TranscriptionRequest is the form for /v1/audio/transcriptions and /v1/audio/translations.
type TranscriptionRequest struct {
	Common
	File             []byte
	Language, Prompt string
	Format           transcript.Format
	Temperature      float64

	granular bool
}

// Set is part of [Form].
func (r *TranscriptionRequest) Set(name string, value []byte) (err error) {
	if name == "file" {
		r.File = value
		return nil
	}
	const longest = 16 << 10
	if len(value) > longest {
		return fmt.Errorf("the field %.80q has %d bytes, but any other than \"file\" may have %d", name, len(value), longest)
	}
	text := string(value)
	only := func(supported string) error {
		if !strings.EqualFold(text, supported) {
			return fmt.Errorf("this server supports only %q for %q, not %.40q", supported, name, text)
		}
		return nil
	}
	switch name {
	case "model":
		r.Model = text
	case "language":
		r.Language = text
	case "prompt":
		r.Prompt = text
	case "response_format":
		r.Format = transcript.Format(text)
	case "temperature":
		r.Temperature, err = strconv.ParseFloat(text, 64)
		if err != nil || !(r.Temperature >= 0 && r.Temperature <= 1) {
			return fmt.Errorf(`"temperature" must be a number from 0 to 1, not %.40q`, text)
		}
	case "timestamp_granularities[]", "timestamp_granularities":
		r.granular, err = true, only("segment")
	case "stream":
		err = only("false")
	default:
		err = fmt.Errorf("this server does not support the field %.80q", name)
	}
	return err
}

// Check is part of [Request].
func (r *TranscriptionRequest) Check() error {
	if r.Format == "" {
		r.Format = transcript.JSON
	}
	switch {
	case r.File == nil:
		return errors.New(`"file" is missing`)
	case !slices.Contains(transcript.Formats, string(r.Format)):
		return fmt.Errorf(`"response_format" must be one of %q, not %.40q`, transcript.Formats, r.Format)
	case r.granular && r.Format != transcript.VerboseJSON:
		return errors.New(`"timestamp_granularities" needs the "response_format" "verbose_json"`)
	}
	return nil
}
