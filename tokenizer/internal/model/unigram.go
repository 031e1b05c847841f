package model

import (
	"errors"
	"fmt"
	"slices"

	"github.com/ortgo/ortgo/tokenizer/internal/chars"
	"github.com/ortgo/ortgo/tokenizer/internal/spec"
	"github.com/ortgo/ortgo/tokenizer/internal/trie"
)

// unigram finds the tokens whose scores have the greatest sum, by Viterbi's algorithm.
type unigram struct {
	*Vocabulary
	scores       []float64
	unknownScore float64
	fallback     byteTokens
}

// unknownPenalty is how far an unknown character scores below the worst token in SentencePiece.
const unknownPenalty = 10

func newUnigram(m *spec.Model, v *Vocabulary) (Model, error) {
	if m.Vocab.Scores == nil {
		return nil, errors.New("the vocab has no scores")
	}
	if m.UnkID != nil {
		if *m.UnkID < 0 || int(*m.UnkID) >= v.Size() {
			return nil, fmt.Errorf("the unk_id %d is not in the vocab", *m.UnkID)
		}
		v.Unknown = *m.UnkID
	}
	return &unigram{v, m.Vocab.Scores, slices.Min(m.Vocab.Scores) - unknownPenalty, newByteTokens(m, v)}, nil
}

// path is the best way to reach a byte of the word, by its last token. Its length is 0 until there is one.
type path struct {
	score      float64
	id, length int32
}

func (p *path) offer(score float64, id int32, length int) {
	if p.length == 0 || score > p.score {
		*p = path{score, id, int32(length)}
	}
}

func (u *unigram) Encode(word string, s *Scratch) error {
	slot, hit := s.recall(word, 0, 0)
	if hit {
		return nil
	}
	s.paths = slices.Grow(s.paths[:0], len(word)+1)[:len(word)+1]
	paths := s.paths
	clear(paths)
	for at := 0; at < len(word); {
		next, soFar, known := at+chars.Size(word[at]), paths[at].score, false
		node := trie.Root
		for end := at + 1; end <= len(word); end++ {
			node = u.Step(node, word[end-1])
			if node == None {
				break
			}
			id := u.Value(node)
			if s.allows(id) {
				paths[end].offer(soFar+u.scores[id], id, end-at)
				known = known || end == next
			}
		}
		if !known {
			paths[next].offer(soFar+u.unknownScore, u.Unknown, next-at)
		}
		at = next
	}
	first := len(s.Tokens)
	err := u.backtrack(word, s)
	if err == nil {
		slices.Reverse(s.Tokens[first:])
		slot.store(s.Tokens[first:], 0)
	}
	return err
}

// backtrack appends the best path's tokens from last to first. A run of unknown characters is one token.
func (u *unigram) backtrack(word string, s *Scratch) error {
	for end := len(word); end > 0; {
		id, start := s.paths[end].id, end-int(s.paths[end].length)
		if id == None {
			return errNoUnknown
		}
		if id == u.Unknown {
			for start > 0 && s.paths[start].id == id {
				start -= int(s.paths[start].length)
			}
			whole := u.Get(word[start:end])
			if s.allows(whole) {
				id = whole
			} else if u.fallback.cover(word[start:end]) {
				for i := end - 1; i > start; i-- {
					s.add(u.fallback[word[i]], start, end)
				}
				id = u.fallback[word[start]]
			}
		}
		s.add(id, start, end)
		end = start
	}
	return nil
}
