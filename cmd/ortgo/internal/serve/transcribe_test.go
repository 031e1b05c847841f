package serve

import (
	"bytes"
	"maps"
	"mime/multipart"
	"net/http"
	"strings"
	"testing"

	"github.com/ortgo/ortgo/internal/testing/seq2seqtest"
)

// upload posts a form, whose fields are given as NAME=VALUE.
func (f *fixture) upload(path string, file []byte, fields string) string {
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	for field := range strings.FieldsSeq(fields) {
		name, value, _ := strings.Cut(field, "=")
		_ = form.WriteField(name, value)
	}
	if file != nil {
		part, _ := form.CreateFormFile("file", "speech.wav")
		_, _ = part.Write(file)
	}
	_ = form.Close()
	return f.fetch(http.MethodPost, path, &body, "Content-Type", form.FormDataContentType())
}

func TestTranscriptions(t *testing.T) {
	const route = "/v1/audio/transcriptions"
	files := seq2seqtest.Whisper("ears/", seq2seqtest.Merged)
	maps.Copy(files, seq2seqtest.Echo("echo/", seq2seqtest.Separate))
	f := launch(t, files, func(c *Config) { c.MaxBuffered = 1 << 20 })
	f.await("readiness", f.ready)
	f.get("/v1/models", `"id":"ears"`, `"id":"echo"`)
	expect := func(got, want string) {
		t.Helper()
		if !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	short, long := seq2seqtest.WAV(8000, 0.5, 0), seq2seqtest.WAV(8000, 0.5, 1)
	for fields, want := range map[string]string{
		"": `200 {"text":"b"}`,
		"model=ears response_format=text stream=false temperature=0 language=en prompt=a": "200 b",
		"response_format=srt": "200 1\n00:00:00,000 --> 00:00:00,400\na\n\n2\n",
		"response_format=vtt": "200 WEBVTT\n\n00:00:00.000 --> 00:00:00.400\na\n\n",
		"response_format=verbose_json timestamp_granularities[]=segment": `200 {"duration":0.5,"language":"german","segments":[{`,

		"timestamp_granularities[]=word":    `supports only \"segment\"`,
		"timestamp_granularities[]=segment": "verbose_json",
		"stream=true":                       `supports only \"false\"`,
		"include[]=logprobs":                `does not support the field \"include[]\"`,
		"response_format=diarized_json":     "must be one of",
		"temperature=NaN":                   "from 0 to 1",
		"language=en language=de":           "twice",
		"language=xx":                       `400 {"error":{"code":"invalid","message":"the model does not know the language \"xx\"; it knows de, en"`,
		"model=whisper-1":                   `those for transcription are [\"ears\"]`,
		"model=echo":                        "it is for generation",
	} {
		expect(f.upload(route, short, fields), want)
	}
	expect(f.upload(route, long, ""), `200 {"text":"a c d"}`)
	expect(f.upload("/v1/audio/translations", short, "response_format=verbose_json"), `"start":0.02,`)
	expect(f.upload(route, nil, ""), `\"file\" is missing`)
	expect(f.upload(route, []byte("fLaC"), ""), `400 {"error":{"code":"invalid","message":"this is FLAC`)
	expect(f.upload(route, seq2seqtest.WAV(10, 0, 100), ""), "413 ")
	expect(f.post(route, `{}`), "must be multipart/form-data")
	expect(f.post(route, "--x\r\nContent-Disposition: form-data; name=file\r\n\r\nRIFF", "Content-Type", "multipart/form-data; boundary=x"), "cut short")
	expect(f.post("/v2/models/ears/infer", `{}`), "takes no tensors")
}
