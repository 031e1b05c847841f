package textfile

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

func TestLines(t *testing.T) {
	for _, c := range []struct {
		file   string
		quoted bool
		want   string
	}{
		{"", false, ""},
		{"a\n\nb", false, "1:a 2: 3:b "},
		{"\ufeffa\r\nb\rc\r\n", false, "1:a 2:b\rc "},
		{"a\rb\r", false, "1:a 2:b "},
		{"\xff\xfea\x00\r\x00\n\x00\xe9\x00", false, "1:a 2:é "},
		{"a\ncaf\xe9\n", false, "1:a line 2 is not text in UTF-8"},
		{"a\x00\n\x00", false, "line 1 is not text in UTF-8"},
		{"\"a\\nb\"\n\n \"\" ", true, "1:a\nb 3: "},
		{"null", true, "line 1 is not a JSON string"},
		{`"a" "b"`, true, "line 1 is not a JSON string"},
	} {
		for _, r := range []io.Reader{strings.NewReader(c.file), iotest.OneByteReader(strings.NewReader(c.file))} {
			got, failed := "", false
			for line, err := range Lines(r, c.quoted) {
				if err != nil {
					got, failed = got+err.Error(), true
				} else {
					got += fmt.Sprintf("%d:%s ", line.Number, line.Text)
				}
			}
			if got != c.want && (!failed || !strings.HasPrefix(got, c.want)) {
				t.Errorf("%q: got %q, want %q", c.file, got, c.want)
			}
		}
	}
}
