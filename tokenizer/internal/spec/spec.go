// Package spec reads the parts of a tokenizer.json.
package spec

import (
	"encoding/json"
	"errors"
	"fmt"
	"unicode/utf8"
)

// Component is a normalizer, pre-tokenizer, post-processor or decoder. It has the fields of all their types.
type Component struct {
	Type string `json:"type"`

	Normalizers   []*Component `json:"normalizers"`
	PreTokenizers []*Component `json:"pretokenizers"`
	Processors    []*Component `json:"processors"`
	Decoders      []*Component `json:"decoders"`

	CleanText          Default `json:"clean_text"`
	HandleChineseChars Default `json:"handle_chinese_chars"`
	StripAccents       *bool   `json:"strip_accents"`
	Lowercase          Default `json:"lowercase"`
	StripLeft          bool    `json:"strip_left"`
	StripRight         bool    `json:"strip_right"`
	Charsmap           []byte  `json:"precompiled_charsmap"`
	Prepend            string  `json:"prepend"`

	Pattern          Pattern `json:"pattern"`
	Content          string  `json:"content"`
	Behavior         string  `json:"behavior"`
	Invert           bool    `json:"invert"`
	Delimiter        string  `json:"delimiter"`
	IndividualDigits bool    `json:"individual_digits"`
	AddPrefixSpace   Default `json:"add_prefix_space"`
	TrimOffsets      Default `json:"trim_offsets"`
	UseRegex         Default `json:"use_regex"`
	Replacement      string  `json:"replacement"`
	PrependScheme    string  `json:"prepend_scheme"`
	Split            Default `json:"split"`

	// CLS and SEP are each a token and its id.
	CLS           [2]json.RawMessage `json:"cls"`
	SEP           [2]json.RawMessage `json:"sep"`
	Single        []TemplatePiece    `json:"single"`
	Pair          []TemplatePiece    `json:"pair"`
	SpecialTokens map[string]struct {
		IDs []int32 `json:"ids"`
	} `json:"special_tokens"`

	Prefix        string  `json:"prefix"`
	Suffix        string  `json:"suffix"`
	Cleanup       Default `json:"cleanup"`
	Start         int     `json:"start"`
	Stop          int     `json:"stop"`
	PadToken      string  `json:"pad_token"`
	WordDelimiter string  `json:"word_delimiter_token"`
}

// Default is a flag that is on unless the file turns it off.
type Default struct{ off bool }

// On tells whether the flag is on.
func (d Default) On() bool { return !d.off }

// UnmarshalJSON reads a boolean.
func (d *Default) UnmarshalJSON(data []byte) error {
	on := true
	err := json.Unmarshal(data, &on)
	d.off = !on
	return err
}

// Pattern is a literal or a regular expression.
type Pattern struct{ String, Regex *string }

// TemplatePiece is a special token by its name, or the text "A" or "B".
type TemplatePiece struct{ SpecialToken, Sequence *TemplateItem }

// TemplateItem is what a TemplatePiece names.
type TemplateItem struct {
	ID     string `json:"id"`
	TypeID int32  `json:"type_id"`
}

// Flatten lists the components that c stands for: none for nil, and a Sequence's members.
func (c *Component) Flatten() (flat []*Component) {
	if c == nil {
		return nil
	}
	if c.Type != "Sequence" {
		return []*Component{c}
	}
	for _, members := range [][]*Component{c.Normalizers, c.PreTokenizers, c.Processors, c.Decoders} {
		for _, member := range members {
			flat = append(flat, member.Flatten()...)
		}
	}
	return flat
}

// Scheme gives a Metaspace's "always", "first" or "never", and checks its replacement.
func (c *Component) Scheme() (string, error) {
	switch {
	case utf8.RuneCountInString(c.Replacement) != 1:
		return "", fmt.Errorf("the replacement %q is not one character", c.Replacement)
	case c.PrependScheme == "never", c.PrependScheme == "" && !c.AddPrefixSpace.On():
		return "never", nil
	case !c.AddPrefixSpace.On():
		return "", fmt.Errorf("add_prefix_space is false, but prepend_scheme is %q", c.PrependScheme)
	case c.PrependScheme == "":
		return "always", nil
	case c.PrependScheme == "always", c.PrependScheme == "first":
		return c.PrependScheme, nil
	}
	return "", Unsupported("the prepend_scheme %q", c.PrependScheme)
}

// ErrType is the error for a component of an unknown type.
var ErrType = Unsupported("this type")

// Unsupported gives an error that is errors.ErrUnsupported, and says that something "is not supported".
func Unsupported(format string, args ...any) error {
	return unsupportedError(fmt.Sprintf(format, args...))
}

type unsupportedError string

func (e unsupportedError) Error() string { return string(e) + " is not supported" }
func (unsupportedError) Unwrap() error   { return errors.ErrUnsupported }
