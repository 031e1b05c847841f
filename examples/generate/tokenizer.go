package main

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// tokenizer is the byte-level BPE of GPT-2 and SmolLM2. It refuses files that ask for another kind.
type tokenizer struct {
	ids     map[string]int64
	texts   map[int64]string
	special map[int64]bool
	ranks   map[[2]string]int // of the pairs that merge, from 1
	alone   *regexp.Regexp    // what never joins its neighbours
}

type splitter struct {
	Type             string
	AddPrefixSpace   bool `json:"add_prefix_space"`
	IndividualDigits bool `json:"individual_digits"`
}

func loadTokenizer(path string) (*tokenizer, error) {
	var file struct {
		Added []struct {
			ID      int64
			Content string
			Special bool
		} `json:"added_tokens"`
		Normalizer any
		Splitter   struct {
			splitter
			Steps []splitter `json:"pretokenizers"`
		} `json:"pre_tokenizer"`
		Model struct {
			Vocab  map[string]int64
			Merges []any // "a b" in older files, and ["a", "b"] in newer ones
		}
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(data, &file); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	byteLevel := splitter{Type: "ByteLevel"}
	digits := slices.Equal(file.Splitter.Steps, []splitter{{Type: "Digits", IndividualDigits: true}, byteLevel})
	if file.Normalizer != nil || len(file.Added) == 0 || (file.Splitter.splitter != byteLevel && !digits) {
		return nil, fmt.Errorf("%s is not a tokenizer like GPT-2's or SmolLM2's", path)
	}

	t := &tokenizer{ids: map[string]int64{}, texts: map[int64]string{}, special: map[int64]bool{}, ranks: map[[2]string]int{}}
	for token, id := range file.Model.Vocab {
		text := unescape(token)
		t.ids[text], t.texts[id] = id, text
	}
	for i, merge := range file.Model.Merges {
		if pair, ok := merge.([]any); ok && len(pair) == 2 {
			merge = fmt.Sprintf("%v %v", pair...)
		}
		left, right, _ := strings.Cut(fmt.Sprint(merge), " ")
		t.ranks[[2]string{unescape(left), unescape(right)}] = i + 1
	}
	var alone []string
	for _, token := range file.Added {
		t.ids[token.Content], t.texts[token.ID], t.special[token.ID] = token.ID, token.Content, token.Special
		alone = append(alone, regexp.QuoteMeta(token.Content))
	}
	if digits {
		alone = append(alone, `\pN`)
	}
	t.alone, err = regexp.Compile(strings.Join(alone, "|"))
	return t, err
}

// unescape returns a token's bytes. The file writes those that are not visible in Latin-1 as U+0100 and onward.
func unescape(token string) string {
	var text []byte
	for _, r := range token {
		switch n := r - 0x100; {
		case n < 0:
			text = append(text, byte(r))
		case n <= ' ':
			text = append(text, byte(n))
		case n < 0x43:
			text = append(text, byte(n-0x21+0x7F))
		default:
			text = append(text, 0xAD)
		}
	}
	return string(text)
}

func (t *tokenizer) encode(text string) (ids []int64, err error) {
	var pieces []string
	separators := t.alone.FindAllString(text, -1)
	for i, between := range t.alone.Split(text, -1) {
		for _, word := range words(between) {
			pieces = append(pieces, t.merge(word)...)
		}
		if i == len(separators) {
			break
		}
		if _, ok := t.ids[separators[i]]; ok {
			pieces = append(pieces, separators[i])
		} else {
			pieces = append(pieces, t.merge(separators[i])...)
		}
	}
	for _, piece := range pieces {
		id, ok := t.ids[piece]
		if !ok {
			return nil, fmt.Errorf("the model has no token for %q", piece)
		}
		ids = append(ids, id)
	}
	return ids, nil
}

const space = `\s\v\x{85}\pZ`

var firstWord = regexp.MustCompile(`^(?:'(?:s|t|re|ve|m|ll|d)| ?\pL+| ?\pN+| ?[^\pL\pN` + space + `]+|[` + space + `]+)`)

func words(text string) (list []string) {
	for text != "" {
		word := firstWord.FindString(text)
		// A run of spaces leaves its last for the word that follows.
		if last, size := utf8.DecodeLastRuneInString(word); unicode.IsSpace(last) && size < len(word) && word != text {
			word = word[:len(word)-size]
		}
		list, text = append(list, word), text[len(word):]
	}
	return list
}

// merge starts from a word's bytes, and joins the neighbours of the lowest rank until none have one.
func (t *tokenizer) merge(word string) []string {
	pieces := make([]string, len(word))
	for i := range pieces {
		pieces[i] = word[i : i+1]
	}
	for {
		at, lowest := -1, 0
		for i := range len(pieces) - 1 {
			if rank := t.ranks[[2]string{pieces[i], pieces[i+1]}]; rank > 0 && (at < 0 || rank < lowest) {
				at, lowest = i, rank
			}
		}
		if at < 0 {
			return pieces
		}
		pieces = slices.Replace(pieces, at, at+2, pieces[at]+pieces[at+1])
	}
}
