package models_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/ortgo/ortgo/models"
	"github.com/ortgo/ortgo/session"
	"github.com/ortgo/ortgo/tensor"
)

// digits are the first 0 to 9 among the images that tools/models/train_demo.py holds out, row by row.
// Each character is a pixel, whose ink is its place in shades.
var digits = []string{
	"..9f5... .3ffg4.. .ae.9e.. .8c..c5. .88..a8. .5e..c8. ..g7cg4. ..9gf7..",
	"..7a.... ..9g.... ..6g5... ..9g9... ...6e1.. ...2g4.. ..14ec41 ..7gggg5",
	".1ff2... .7ed9... .996d... .1.8c... ...8c... ...b6... ..7ggg7. ..gfcc3.",
	"..6egg2. .5gdbg.. ..72fc.. ...7gd1. ....6fa. .....f9. ..3b8g6. ..7gg8..",
	"...1e5.. ...bb... ..9c1... .5f1.24. .e7..da. .fgggg5. .388fa.. ...3f2..",
	".2gggg3. .1gd64.. .9g3.... .9gd7... .3bdg9.. ....7g1. .2b5ce.. .3ggg5..",
	"..4e6... ..af2... ..gb.... ..db.... .3gc83.. .2ge8c9. ..gd4cc. ..6fgc1.",
	"..2dg9.. ..cc7g3. .1e3.g4. ...4ag6. ...dgg9. ...5d1.. ...b9... ..1g4...",
	"..3ae3.. .8gbad.. .7e.1f2. .2g9gg1. ..cgff2. ..ca.88. ..9c47c. ..2bgg9.",
	"..3c5... .1feg6.. .6g.6g6. .5gbeg4. ..8acg.. ..117f1. ..8aag2. ..2de7..",
}

const shades = ".123456789abcdefg"

func TestDemoReadsDigits(t *testing.T) {
	var pixels []float32
	for _, shade := range strings.ReplaceAll(strings.Join(digits, ""), " ", "") {
		pixels = append(pixels, float32(strings.IndexRune(shades, shade))/16)
	}
	images, err := tensor.Of(pixels, len(digits), 1, 8, 8)
	if err != nil {
		t.Fatal(err)
	}
	s, err := session.Load(models.Demo())
	if err != nil {
		t.Fatal(err)
	}
	out, err := s.Run(t.Context(), session.Values{"image": images})
	if err != nil {
		t.Fatal(err)
	}
	probabilities, err := tensor.Data[float32](out["probabilities"])
	if err != nil {
		t.Fatal(err)
	}
	for digit := range digits {
		if row := probabilities[10*digit:][:10]; row[digit] < 0.5 || row[digit] != slices.Max(row) {
			t.Errorf("a %d was read as %v", digit, row)
		}
	}
	if err := s.Close(); err != nil {
		t.Error(err)
	}
}
