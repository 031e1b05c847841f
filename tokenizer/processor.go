package tokenizer

import (
	"encoding/json"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/ortgo/ortgo/tokenizer/internal/spec"
)

// processor is the post-processor: every type comes down to two templates, and to trimming offsets.
type processor struct {
	single, pair template
	// trims has an element for each time that spaces are trimmed: whether the first token keeps one.
	trims []bool
}

type template []templateItem

// templateItem is the tokens of the first or second text, or one token if its sequence is noSequence.
type templateItem struct {
	sequence   int8
	id, typeID int32
}

const noSequence = -1

func (p *processor) template(pair bool) template {
	if pair {
		return p.pair
	}
	return p.single
}

func (t template) added() (count int) {
	for _, item := range t {
		if item.sequence == noSequence {
			count++
		}
	}
	return count
}

func newProcessor(c *spec.Component) (processor, error) {
	var p processor
	for _, part := range c.Flatten() {
		err := p.add(part)
		if err != nil {
			return p, fmt.Errorf("post-processor %q: %w", part.Type, err)
		}
	}
	if p.single == nil {
		p.single, p.pair = template{{}}, template{{}, {sequence: 1, typeID: 1}}
	}
	return p, nil
}

func (p *processor) add(c *spec.Component) (err error) {
	if (c.Type == "ByteLevel" || c.Type == "RobertaProcessing") && c.TrimOffsets.On() {
		p.trims = append(p.trims, c.AddPrefixSpace.On())
	}
	if p.single != nil && c.Type != "ByteLevel" {
		return spec.Unsupported("a second post-processor that adds tokens")
	}
	switch c.Type {
	case "ByteLevel":
		return nil
	case "BertProcessing", "RobertaProcessing":
		cls, sep := templateItem{sequence: noSequence}, templateItem{sequence: noSequence}
		if json.Unmarshal(c.CLS[1], &cls.id) != nil || json.Unmarshal(c.SEP[1], &sep.id) != nil {
			return errors.New("its cls and sep are not each a token and an id")
		}
		p.single = template{cls, {}, sep}
		p.pair = template{cls, {}, sep, sep, {sequence: 1}, sep}
		if c.Type == "BertProcessing" {
			p.pair = template{cls, {}, sep, {sequence: 1, typeID: 1}, {noSequence, sep.id, 1}}
		}
		return nil
	case "TemplateProcessing":
		p.single, err = newTemplate(c, c.Single, false)
		if err != nil {
			return err
		}
		p.pair, err = newTemplate(c, c.Pair, true)
		return err
	}
	return spec.ErrType
}

func newTemplate(c *spec.Component, pieces []spec.TemplatePiece, pair bool) (t template, err error) {
	for _, piece := range pieces {
		switch {
		case piece.Sequence != nil && (piece.Sequence.ID == "A" || pair && piece.Sequence.ID == "B"):
			t = append(t, templateItem{sequence: int8(piece.Sequence.ID[0] - 'A'), typeID: piece.Sequence.TypeID})
		case piece.SpecialToken != nil:
			special, found := c.SpecialTokens[piece.SpecialToken.ID]
			if !found {
				return nil, fmt.Errorf("%q is not among its special_tokens", piece.SpecialToken.ID)
			}
			for _, id := range special.IDs {
				t = append(t, templateItem{noSequence, id, piece.SpecialToken.TypeID})
			}
		default:
			return nil, errors.New("a piece of its template is neither a special token nor one of its texts")
		}
	}
	if !pair && len(t) == t.added() {
		return nil, errors.New("its template leaves the text out")
	}
	return t, nil
}

// has tells whether the template uses a text. Files of models that take no pairs may leave the second out.
func (t template) has(sequence int8) bool {
	for _, item := range t {
		if item.sequence == sequence {
			return true
		}
	}
	return false
}

// trim moves the tokens' offsets past their spaces. It counts characters, so that none is cut.
func (p *processor) trim(tokens []token, text string) {
	for _, keepsFirstSpace := range p.trims {
		for i := range tokens {
			span, count := &tokens[i].span, tokens[i].spaces
			if keepsFirstSpace && count.leading == 1 && (i == 0 || span.Start == 0) {
				count.leading = 0
			}
			for ; count.leading > 0 && span.Start < span.End; count.leading-- {
				_, size := utf8.DecodeRuneInString(text[span.Start:])
				span.Start += int32(size)
			}
			end := span.End
			for ; count.trailing > 0 && end > 0; count.trailing-- {
				_, size := utf8.DecodeLastRuneInString(text[:end])
				end -= int32(size)
			}
			if count.trailing == 0 {
				span.End = max(end, span.Start)
			}
		}
	}
}
