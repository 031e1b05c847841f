package fuzz

import (
	"math/rand/v2"
	"testing"

	"github.com/ortgo/ortgo/models"
)

// A tape makes choices from a fuzzer's bytes, and chooses the first of everything once they run out.
type tape []byte

func (t *tape) below(n int) (choice int) {
	for span := 1; span < n && len(*t) > 0; span <<= 8 {
		choice, *t = choice<<8|int((*t)[0]), (*t)[1:]
	}
	return choice % n
}

func (t *tape) place(n int) int { return t.below(n) }

const mostChanges = 6

// FuzzLoadAndRun takes a model's file, or else bytes that choose a seed and changes to it.
func FuzzLoadAndRun(f *testing.F) {
	all, random := seeds(f), rand.NewChaCha8([32]byte{})
	for i := range all {
		changes := make([]byte, 8)
		_, _ = random.Read(changes) // it cannot fail
		f.Add(append([]byte{byte(i >> 8), byte(i)}, changes...))
	}
	f.Add(models.Demo())
	for _, file := range smallFiles(f) {
		f.Add(file)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		trial := decoded("a file", data)
		if trial == nil {
			choices := tape(data)
			trial = all[choices.below(len(all))].clone()
			for i := 0; i < mostChanges && len(choices) > 0; i++ {
				trial.mutate(&choices)
			}
		}
		if finding, _ := trial.check(deadline); finding != nil {
			t.Fatalf("%v\n%v", trial, finding)
		}
	})
}
