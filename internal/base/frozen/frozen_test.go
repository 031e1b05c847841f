package frozen

import (
	"bytes"
	"reflect"
	"sync"
	"testing"

	"github.com/ortgo/ortgo/internal/base/aligned"
)

type kernels struct{ run func() }

var table = kernels{func() {}}

func init() { Static("table", &table) }

type sample struct {
	name        string
	all, part   []float32
	empty, none []int16
	kernels     *kernels
	children    []*sample
	lock        sync.Mutex
	later       map[int]int
}

func layoutOf(t *testing.T, value *sample) []byte {
	pieces, err := Encode(value)
	if err != nil {
		t.Fatal(err)
	}
	joined := bytes.Join(pieces, nil)
	return append(aligned.Make[byte](len(joined))[:0], joined...)
}

func TestAValueComesBackOverItsLayout(t *testing.T) {
	memory := []float32{1, 2, 3, 4, 5}
	want := &sample{name: "a", all: memory[:2], part: memory[3:], empty: []int16{}, none: nil, lock: sync.Mutex{}, kernels: &table, children: []*sample{nil, {all: []float32{6}}}}
	layout := layoutOf(t, want)
	var got sample
	if err := Decode(layout, &got); err != nil || !reflect.DeepEqual(&got, want) {
		t.Fatalf("got %+v, %v", &got, err)
	}
	if got.kernels != &table || &got.all[:5][3] != &got.part[0] {
		t.Error("a static variable is copied, or slices no longer overlap")
	}
	for size := range len(layout) - aligned.Line {
		if Decode(layout[:size], new(sample)) == nil {
			t.Errorf("%d of %d bytes are accepted", size, len(layout))
		}
	}
}

func TestWhatHasNoLayoutIsRefused(t *testing.T) {
	loop := new(sample)
	loop.children = []*sample{loop}
	for _, value := range []any{&sample{later: map[int]int{}}, &sample{kernels: &kernels{table.run}}, loop, new(new(float32)), new(uintptr(1))} {
		if _, err := Encode(value); err == nil {
			t.Errorf("a %T is accepted", value)
		}
	}
}
