package progress

import (
	"errors"
	"io"
	"os"
	"strings"
	"testing"
)

func TestProgress(t *testing.T) {
	read, write, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	if New(write) != nil || New(io.Discard) != nil {
		t.Error("there is progress without a terminal")
	}
	if err := errors.Join(read.Close(), write.Close()); err != nil {
		t.Fatal(err)
	}
	var screen strings.Builder
	p := On(&screen, 38)
	p.SetTitle("n=é")
	p.Show("warming", 0.5)
	p.Show("run", 7)
	p.Clear()
	want := "\r[==========          ] 50% warming n=\r\r[====================] 100% run n=é  \r\r" + strings.Repeat(" ", 35) + "\r"
	if screen.String() != want {
		t.Errorf("got %q, want %q", screen.String(), want)
	}
}
