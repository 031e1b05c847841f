package utf

import (
	"errors"
	"strings"
	"testing"
)

func TestMarksAreHonoured(t *testing.T) {
	for _, file := range []string{"é\n", "\xef\xbb\xbfé\n", "\xff\xfe\xe9\x00\n\x00", "\xfe\xff\x00\xe9\x00\n"} {
		if got, err := Decode([]byte(file)); got != "é\n" || err != nil {
			t.Errorf("%q: got %q, %v", file, got, err)
		}
	}
}

func TestNothingIsGuessed(t *testing.T) {
	for file, want := range map[string]string{
		"a\nL\xe4nge":                   "line 2 is not UTF-8",
		"\xef\xbb\xbf\xe4":              "line 1 is not UTF-8",
		"a\x00,\x00b\x00":               "line 1 has a NUL",
		"\xff\xfe\x00\x00a\x00\x00\x00": "line 1 has a NUL",
	} {
		if _, err := Decode([]byte(file)); !errors.Is(err, ErrEncoding) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", file, err, want)
		}
	}
}
