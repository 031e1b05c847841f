package tokenizer

import "fmt"

// Truncation says which text of a pair loses tokens.
type Truncation int

const (
	// LongestFirst cuts the longer text, and both once they are equally long.
	LongestFirst Truncation = iota
	// OnlyFirst cuts the first text. If that would leave nothing of it, the error is ErrTooLong.
	OnlyFirst
	// OnlySecond does so for the second text.
	OnlySecond
)

// truncate shortens the texts so that they fit with the template's tokens, and gives how many tokens each lost.
func (s *settings) truncate(tokens *[2][]token, added int) (cut [2]int, err error) {
	room := s.maxLength - added
	excess := len(tokens[0]) + len(tokens[1]) - room
	switch {
	case s.truncation < LongestFirst || s.truncation > OnlySecond:
		return cut, fmt.Errorf("there is no truncation %d", s.truncation)
	case s.maxLength == 0:
		return cut, nil
	case room < 0:
		return cut, fmt.Errorf("a maximum length of %d leaves no room for the %d tokens that the model needs", s.maxLength, added)
	case excess <= 0:
		return cut, nil
	case s.truncation == LongestFirst:
		short := 0
		if len(tokens[0]) > len(tokens[1]) {
			short = 1
		}
		cut[short] = max(0, len(tokens[short])-room/2)
		cut[1-short] = excess - cut[short]
	default:
		which := s.truncation - OnlyFirst
		if len(tokens[which]) <= excess {
			return cut, fmt.Errorf("%w: %d tokens must go to leave %d, and the text that may be cut has %d",
				ErrTooLong, excess, s.maxLength, len(tokens[which]))
		}
		cut[which] = excess
	}
	for i, n := range cut {
		if s.left {
			tokens[i] = tokens[i][n:]
		} else {
			tokens[i] = tokens[i][:len(tokens[i])-n]
		}
	}
	return cut, nil
}
