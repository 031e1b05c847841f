package transcript

import (
	"testing"
	"time"

	"github.com/ortgo/ortgo/generate"
)

func TestSpokenTextStaysText(t *testing.T) {
	const said = " a.b <i>&\n\n1 --> 2\x1b"
	d := Document{Transcript: &generate.Transcript{Text: said, Segments: []generate.Segment{
		{Text: " "}, {Start: 1500 * time.Millisecond, End: time.Hour + 62*time.Second, Text: said},
	}}}
	for format, want := range map[Format]string{
		Text: "a.b <i>& 1 --> 2\n",
		JSON: `{"text":"a.b \u003ci\u003e\u0026\n\n1 --\u003e 2\u001b"}` + "\n",
		SRT:  "1\n00:00:01,500 --> 01:01:02,000\na.b ‹i>& 1 → 2\n\n",
		VTT:  "WEBVTT\n\n00:00:01.500 --> 01:01:02.000\na.b &lt;i&gt;&amp; 1 --&gt; 2\n\n",
	} {
		if got, err := d.Encode(format); err != nil || string(got) != want {
			t.Errorf("%s: got %q, %v", format, got, err)
		}
	}
}
