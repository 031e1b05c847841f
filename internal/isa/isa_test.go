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
	if got := Pick(map[Set]Set{Portable: Portable, AVX2: AVX2, NEON: NEON, NEONDot: NEONDot}); got != Best() {
		t.Errorf("got %v, want %v", got, Best())
	}
}
