package model

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/ortgo/ortgo/tokenizer/internal/spec"
)

// mergePlainly is BPE as it is defined.
func mergePlainly(word string, merges spec.Merges) []string {
	parts := strings.Split(word, "")
	for again := true; again; {
		again = false
		for _, pair := range merges {
			for i := 0; i+1 < len(parts) && !again; i++ {
				if pair == [2]string(parts[i:]) {
					parts, again = slices.Replace(parts, i, i+2, pair[0]+pair[1]), true
				}
			}
		}
	}
	return parts
}

func checkBPE(t *testing.T, merges spec.Merges, word string) {
	t.Helper()
	file := spec.Model{Merges: &merges}
	for _, pair := range merges {
		for _, token := range append(strings.Split("abc", ""), pair[0], pair[1], pair[0]+pair[1]) {
			if !slices.Contains(file.Vocab.Tokens, token) {
				file.Vocab.Tokens, file.Vocab.IDs = append(file.Vocab.Tokens, token), append(file.Vocab.IDs, int32(len(file.Vocab.IDs)))
			}
		}
	}
	m, vocabulary, err := New(&file)
	if err != nil {
		t.Fatal(err)
	}
	var asText, asBytes Scratch
	if m.Encode(word, &asText) != nil || !m.(*BPE).EncodeBytes(word, &asBytes) || !slices.Equal(asText.Tokens, asBytes.Tokens) {
		t.Fatalf("%v: %s gives %v as text, and %v as bytes", merges, word, asText.Tokens, asBytes.Tokens)
	}
	var got []string
	for _, token := range asText.Tokens {
		got = append(got, word[token.Start:token.End])
		if vocabulary.Get(word[token.Start:token.End]) != token.ID {
			t.Fatalf("%v: %s has the token %v", merges, word, token)
		}
	}
	if want := mergePlainly(word, merges); !slices.Equal(got, want) {
		t.Fatalf("%v: got %v, want %v", merges, got, want)
	}
}

// The merges are shuffled, so that one can make a pair that is better than itself.
func TestLongWordsMergeAsAWhole(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 30 {
		tokens, merges := []string{"a", "b"}, spec.Merges{}
		for len(merges) < 12 {
			pair := [2]string{tokens[random.IntN(len(tokens))], tokens[random.IntN(len(tokens))]}
			if !slices.Contains(merges, pair) {
				tokens, merges = append(tokens, pair[0]+pair[1]), append(merges, pair)
			}
		}
		random.Shuffle(len(merges), func(i, j int) { merges[i], merges[j] = merges[j], merges[i] })
		word := ""
		for len(word) < 3*firstWindow {
			word += tokens[random.IntN(len(tokens))]
		}
		checkBPE(t, merges, word)
	}
}

// Here the word's last letter decides tokens that lie far before the end of the first window.
func TestAJointThatDoesNotHold(t *testing.T) {
	var merges spec.Merges
	for tail := "b"; len(tail) < firstWindow/2; tail = "a" + tail {
		merges = append(merges, [2]string{"a", tail})
	}
	checkBPE(t, append(merges, [2]string{"a", "a"}), strings.Repeat("a", firstWindow+10)+"b")
}
