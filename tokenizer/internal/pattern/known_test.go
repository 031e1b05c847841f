package pattern

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func matches(t *testing.T, find Finder, s string) (found []string) {
	t.Helper()
	err := find(s, func(from, to int) { found = append(found, s[from:to]) })
	if err != nil {
		t.Fatal(err)
	}
	return found
}

func TestKnownPatternsEqualTheirSource(t *testing.T) {
	alphabet := []rune("  ''\n\r\t\u3000sSſtreLlǅ中\u0301\U00010d50/.1²")
	random := rand.New(rand.NewPCG(1, 2))
	for _, source := range []string{gpt2Source, llama3Source, qwenSource, o200kSource, spacesSource} {
		general, err := compile(source)
		if err != nil {
			t.Fatal(err)
		}
		for range 10000 {
			text := make([]rune, random.IntN(10))
			for i := range text {
				text[i] = alphabet[random.IntN(len(alphabet))]
			}
			got, want := matches(t, known(source), string(text)), matches(t, general, string(text))
			if !slices.Equal(got, want) {
				t.Fatalf("%s finds %+q, want %+q", source, got, want)
			}
		}
	}
}
