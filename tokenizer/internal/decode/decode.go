// Package decode holds the decoders of tokenizer.json. They take tokens one at a time, and pass on text as
// soon as no later token can change it, so that one implementation serves whole lists and streams.
package decode

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/ortgo/ortgo/tokenizer/internal/chars"
	"github.com/ortgo/ortgo/tokenizer/internal/pattern"
	"github.com/ortgo/ortgo/tokenizer/internal/spec"
)

// Sink takes tokens. After End it is not used again.
type Sink struct {
	Write func(token string)
	End   func()
}

// A stage makes a Sink with a state of its own, which passes tokens on to next and errors to fail.
type stage func(next Sink, fail func(error)) Sink

// Decoder is immutable.
type Decoder struct{ stages []stage }

// New builds the decoder that c describes. With none, spaces go between the tokens.
func New(c *spec.Component) (Decoder, error) {
	if c == nil {
		return Decoder{[]stage{eachToken(func(token string, first bool) string { return spaced(token, !first) })}}, nil
	}
	var d Decoder
	fused := false // whether the writes are now the parts of one token
	for _, part := range c.Flatten() {
		s, err := stageOf(part)
		switch {
		case err != nil:
			return d, fmt.Errorf("decoder %q: %w", part.Type, err)
		case part.Type == "Fuse":
		case fused && part.Type == "Strip" && part.Stop == 0:
			d.stages = append(d.stages, stripStart(part))
		case fused:
			d.stages = append(d.stages, gather, s)
		default:
			d.stages = append(d.stages, s)
		}
		fused = fused || part.Type == "Fuse" || part.Type == "ByteLevel"
	}
	return d, nil
}

// Chain gives a Sink, for one list of tokens, that passes their text to write in whole characters.
func (d Decoder) Chain(write func(string), fail func(error)) Sink {
	sink := Sink{write, func() {}}
	for i := len(d.stages) - 1; i >= 0; i-- {
		sink = d.stages[i](sink, fail)
	}
	return sink
}

func stageOf(c *spec.Component) (stage, error) {
	switch c.Type {
	case "Fuse":
		return nil, nil
	case "ByteLevel":
		return byteLevel, nil
	case "ByteFallback":
		return byteFallback, nil
	case "BPEDecoder":
		return wordEnds(c.Suffix), nil
	case "CTC":
		return ctc(c), nil
	case "Replace":
		find, err := pattern.New(c.Pattern)
		return replace(find, c.Content), err
	case "WordPiece":
		return eachToken(func(token string, first bool) string {
			if !first {
				rest, continues := strings.CutPrefix(token, c.Prefix)
				token = spaced(rest, !continues)
			}
			if c.Cleanup.On() {
				return cleanUp(token)
			}
			return token
		}), nil
	case "Metaspace":
		scheme, err := c.Scheme()
		return eachToken(func(token string, first bool) string {
			if first && scheme != "never" {
				return strings.ReplaceAll(token, c.Replacement, "")
			}
			return strings.ReplaceAll(token, c.Replacement, " ")
		}), err
	case "Strip":
		if utf8.RuneCountInString(c.Content) != 1 {
			return nil, errors.New("its content is not one character")
		}
		return eachToken(func(token string, _ bool) string {
			token, _ = trim(token, c.Content, c.Start, strings.CutPrefix)
			token, _ = trim(token, c.Content, c.Stop, strings.CutSuffix)
			return token
		}), nil
	}
	return nil, spec.ErrType
}

func eachToken(rewrite func(token string, first bool) string) stage {
	return func(next Sink, _ func(error)) Sink {
		first := true
		return Sink{func(token string) {
			next.Write(rewrite(token, first))
			first = false
		}, next.End}
	}
}

func spaced(token string, space bool) string {
	if space {
		return " " + token
	}
	return token
}

var cleanUps = [][2]string{
	{" .", "."}, {" ?", "?"}, {" !", "!"}, {" ,", ","}, {" ' ", "'"}, {" n't", "n't"},
	{" 'm", "'m"}, {" do not", " don't"}, {" 's", "'s"}, {" 've", "'ve"}, {" 're", "'re"},
}

// cleanUp takes the space from before punctuation and contractions.
func cleanUp(token string) string {
	if strings.ContainsAny(token, ".?!,'") || strings.Contains(token, " do not") {
		for _, c := range cleanUps {
			token = strings.ReplaceAll(token, c[0], c[1])
		}
	}
	return token
}

// trim cuts char from one end of s up to count times, and gives how many more times it may.
func trim(s, char string, count int, cut func(s, char string) (string, bool)) (string, int) {
	for ; count > 0 && s != ""; count-- {
		rest, found := cut(s, char)
		if !found {
			return s, 0
		}
		s = rest
	}
	return s, count
}

// stripStart is Strip for one token that comes in parts.
func stripStart(c *spec.Component) stage {
	return func(next Sink, _ func(error)) Sink {
		count := c.Start
		return Sink{func(part string) {
			part, count = trim(part, c.Content, count, strings.CutPrefix)
			next.Write(part)
		}, next.End}
	}
}

// gather joins the parts of a token, for a stage that must see all of it.
func gather(next Sink, _ func(error)) Sink {
	var whole strings.Builder
	return Sink{func(part string) { whole.WriteString(part) }, func() {
		next.Write(whole.String())
		next.End()
	}}
}

func replace(find pattern.Finder, content string) stage {
	return func(next Sink, fail func(error)) Sink {
		return Sink{func(token string) {
			var out []byte
			done := 0
			err := find(token, func(from, to int) {
				out, done = append(append(out, token[done:from]...), content...), to
			})
			if err != nil {
				fail(err)
			}
			next.Write(string(out) + token[done:])
		}, next.End}
	}
}

// wordEnds turns the suffix that ends a word into a space, except in the last token.
func wordEnds(suffix string) stage {
	return func(next Sink, _ func(error)) Sink {
		last, held := "", false
		release := func(space string) {
			if held {
				next.Write(strings.ReplaceAll(last, suffix, space))
			}
		}
		return Sink{func(token string) {
			release(" ")
			last, held = token, true
		}, func() {
			release("")
			next.End()
		}}
	}
}

// ctc drops repeats and padding from a speech model's frames.
func ctc(c *spec.Component) stage {
	return func(next Sink, _ func(error)) Sink {
		last := ""
		return Sink{func(token string) {
			if token == last {
				return
			}
			last, token = token, strings.ReplaceAll(token, c.PadToken, "")
			if c.Cleanup.On() {
				token = strings.ReplaceAll(cleanUp(token), c.WordDelimiter, " ")
			}
			if token != "" {
				next.Write(token)
			}
		}, next.End}
	}
}

// byteFallback turns a run of tokens such as <0xE2> into text. One bad byte spoils the whole run, so it waits for its end.
func byteFallback(next Sink, _ func(error)) Sink {
	var run []byte
	release := func() {
		if !utf8.Valid(run) {
			for range run {
				next.Write("\ufffd")
			}
		} else if len(run) > 0 {
			next.Write(string(run))
		}
		run = run[:0]
	}
	return Sink{func(token string) {
		if len(token) == len("<0x00>") && strings.HasPrefix(token, "<0x") && token[5] == '>' {
			b, err := strconv.ParseUint(token[3:5], 16, 8)
			if err == nil {
				run = append(run, byte(b))
				return
			}
		}
		release()
		next.Write(token)
	}, func() {
		release()
		next.End()
	}}
}

// byteLevel turns tokens into bytes, and holds back the start of a character.
func byteLevel(next Sink, _ func(error)) Sink {
	var held, text []byte
	return Sink{func(token string) {
		held, text = chars.Unspell(held, token), text[:0]
		rest := held
		for utf8.FullRune(rest) {
			r, size := utf8.DecodeRune(rest)
			// What began as a character and then went wrong is one U+FFFD, as Unicode recommends.
			for r == utf8.RuneError && !utf8.FullRune(rest[:size]) && !utf8.FullRune(rest[:size+1]) {
				size++
			}
			text, rest = utf8.AppendRune(text, r), rest[size:]
		}
		held = append(held[:0], rest...)
		next.Write(string(text))
	}, func() {
		if len(held) > 0 {
			next.Write("\ufffd")
		}
		next.End()
	}}
}
