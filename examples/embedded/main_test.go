package main

import (
	"bytes"
	"io"
	"os"
	"strings"
	"testing"
)

func TestReadsDigits(t *testing.T) {
	seven, err := os.ReadFile("seven.txt")
	if err != nil {
		t.Fatal(err)
	}
	for digit, drawing := range map[string]string{
		"7": string(seven),
		"0": "...##... ..####.. ..#..#.. ..#..#.. ..#..#.. ..#..#.. ..####.. ...##...",
		"3": "\ufeff..####..\r\n.....#..\r\n....##..\r\n...##...\r\n....##..\r\n.....#..\r\n.....#..\r\n..####..\r\n",
	} {
		var out strings.Builder
		if err := run(t.Context(), strings.NewReader(drawing), &out); err != nil || !strings.HasPrefix(out.String(), digit+" (") {
			t.Errorf("a %s was read as %q, %v", digit, &out, err)
		}
	}
}

func TestRefusesOtherDrawings(t *testing.T) {
	for drawing, want := range map[string]string{"##\n##\n": "4 pixels", "..X.": "pixel 3 is 'X'"} {
		if err := run(t.Context(), strings.NewReader(drawing), io.Discard); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestModelIsTheDemo(t *testing.T) {
	if demo, err := os.ReadFile("../../models/demo.onnx"); err != nil || !bytes.Equal(model, demo) {
		t.Errorf("digits.onnx is not a copy of models/demo.onnx (%v)", err)
	}
}
