package spec

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
)

// Model is the file's "model".
type Model struct {
	Type         string  `json:"type"`
	Vocab        Vocab   `json:"vocab"`
	Merges       *Merges `json:"merges"`
	UnkToken     *string `json:"unk_token"`
	UnkID        *int32  `json:"unk_id"`
	Prefix       *string `json:"continuing_subword_prefix"`
	Suffix       string  `json:"end_of_word_suffix"`
	MaxWordChars *int    `json:"max_input_chars_per_word"`
	Dropout      float64 `json:"dropout"`
	FuseUnk      bool    `json:"fuse_unk"`
	ByteFallback bool    `json:"byte_fallback"`
	IgnoreMerges bool    `json:"ignore_merges"`
}

// Vocab is an object of tokens and ids, or a list of tokens with scores.
type Vocab struct {
	Tokens []string
	IDs    []int32
	Scores []float64
}

// UnmarshalJSON reads either form.
func (v *Vocab) UnmarshalJSON(data []byte) error {
	s := scanner{rest: string(data)}
	scored := s.take('[')
	if !scored && !s.take('{') {
		return errors.New("the vocab is neither an object nor a list")
	}
	guess := strings.Count(s.rest, `"`) / 2
	*v = Vocab{Tokens: make([]string, 0, guess), IDs: make([]int32, 0, guess)}
	for !s.take(']') && !s.take('}') {
		var token string
		id := uint64(len(v.IDs))
		if scored {
			s.expect('[')
			token = s.text()
			v.Scores = append(v.Scores, s.score())
			s.expect(']')
		} else {
			token, id = s.text(), s.id()
		}
		if s.failed {
			return fmt.Errorf("entry %d of the vocab is not a token with an id or a score", len(v.IDs)+1)
		}
		v.Tokens, v.IDs = append(v.Tokens, token), append(v.IDs, int32(id))
	}
	return nil
}

// Merges is BPE's pairs, best first.
type Merges [][2]string

// UnmarshalJSON reads pairs that are lists of two, or strings with a space.
func (m *Merges) UnmarshalJSON(data []byte) error {
	s := scanner{rest: string(data)}
	if !s.take('[') {
		return errors.New("the merges are not a list")
	}
	*m = make(Merges, 0, strings.Count(s.rest, `"`)/4)
	for !s.take(']') {
		var left, right string
		paired := true
		if s.take('[') {
			left, right = s.text(), s.text()
			s.expect(']')
		} else {
			left, right, paired = strings.Cut(s.text(), " ")
			if strings.HasPrefix(left, "#version") {
				continue
			}
		}
		if s.failed || !paired {
			return fmt.Errorf("merge %d is not a pair of tokens", len(*m)+1)
		}
		*m = append(*m, [2]string{left, right})
	}
	return nil
}

// scanner reads JSON that encoding/json has already checked. Nearly all of a file is its vocabulary
// and merges, and reflection takes several times as long over those.
type scanner struct {
	rest   string
	failed bool
}

func (s *scanner) skip() {
	i := 0
	for i < len(s.rest) && (s.rest[i] <= ' ' || s.rest[i] == ',' || s.rest[i] == ':') {
		i++
	}
	s.rest = s.rest[i:]
}

func (s *scanner) take(b byte) bool {
	s.skip()
	if s.rest == "" || s.rest[0] != b {
		return false
	}
	s.rest = s.rest[1:]
	return true
}

func (s *scanner) expect(b byte) { s.failed = s.failed || !s.take(b) }

func (s *scanner) text() string {
	s.skip()
	quoted := s.rest
	s.expect('"')
	if s.failed {
		return ""
	}
	end, escaped := 1, false
	for ; quoted[end] != '"'; end++ {
		if quoted[end] == '\\' {
			end, escaped = end+1, true
		}
	}
	s.rest = quoted[end+1:]
	if !escaped {
		return quoted[1:end]
	}
	var text string
	s.failed = json.Unmarshal([]byte(quoted[:end+1]), &text) != nil
	return text
}

func (s *scanner) number() string {
	s.skip()
	end := 0
	for end < len(s.rest) && s.rest[end] > ' ' && s.rest[end] != ',' && s.rest[end] != ']' && s.rest[end] != '}' {
		end++
	}
	number := s.rest[:end]
	s.rest = s.rest[end:]
	return number
}

func (s *scanner) id() uint64 {
	id, err := strconv.ParseUint(s.number(), 10, 31)
	s.failed = s.failed || err != nil
	return id
}

// score rounds twice, as the reference's JSON library does: the digits to a float, then their quotient by
// a power of ten. That moves the last bit of a quarter of T5's scores, and so decides ties between paths.
func (s *scanner) score() float64 {
	number, negative := strings.CutPrefix(s.number(), "-")
	var digits uint64
	exponent, fraction, full := 0, false, false
	s.failed = s.failed || number == ""
	for i := 0; i < len(number); i++ {
		switch c := number[i]; {
		case c == '.':
			fraction = true
		case c == 'e' || c == 'E':
			power, err := strconv.ParseInt(number[i+1:], 10, 16)
			s.failed = s.failed || err != nil
			exponent, i = exponent+int(power), len(number)
		case c < '0' || c > '9':
			s.failed = true
		case full || digits > (math.MaxUint64-uint64(c-'0'))/10:
			full = true
			if !fraction {
				exponent++
			}
		default:
			digits = digits*10 + uint64(c-'0')
			if fraction {
				exponent--
			}
		}
	}
	score := float64(digits) * math.Pow10(max(exponent, 0)) / math.Pow10(max(-exponent, 0))
	s.failed = s.failed || math.IsInf(score, 0) || math.IsNaN(score)
	if negative {
		return -score
	}
	return score
}
