package isa

import (
	"slices"
	"testing"
)

func TestCapDropsLaterSets(t *testing.T) {
	all := []Set{Portable, AVX2}
	for name, want := range map[string][]Set{"": all, "AVX2": all, "portable": {Portable}, "other": all} {
		if got := capped(all, name); !slices.Equal(got, want) {
			t.Errorf("cap %q: got %v, want %v", name, got, want)
		}
	}
}

func TestPickFallsBackToPortable(t *testing.T) {
	if got := Pick(map[Set]string{Portable: "go"}); got != "go" {
		t.Errorf("got %q", got)
	}
	table := map[Set]Set{}
	for set := range Set(len(names)) {
		table[set] = set
	}
	if got := Pick(table); got != Best() {
		t.Errorf("got %v, want %v", got, Best())
	}
}
