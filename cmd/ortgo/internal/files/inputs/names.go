package inputs

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// sanitized is the name that skl2onnx gives the input for a column.
func sanitized(column string) string {
	name := strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsNumber(r) || r == '+' {
			return r
		}
		return '_'
	}, column)
	if name != "" && name[0] >= '0' && name[0] <= '9' {
		return "_" + name
	}
	return name
}

// likenesses are the ways in which a part can be named after an input, closest first.
var likenesses = []func(part, input string) bool{
	func(part, input string) bool { return part == input },
	func(part, input string) bool { return sanitized(part) == input },
	alike,
}

// alike also overlooks case, and the spaces around a header, which skl2onnx may have seen.
func alike(part, input string) bool {
	core := strings.Trim(sanitized(part), "_")
	return core != "" && strings.EqualFold(core, strings.Trim(sanitized(input), "_"))
}

// namedAfter returns the parts whose names are closest to an input's, if any are close and not closer to another of the inputs.
func namedAfter(parts []string, input string, inputs []string) (found []string) {
	if slices.Contains(parts, input) {
		return []string{input}
	}
	for rank, like := range likenesses {
		for _, part := range parts {
			if part != "" && like(part, input) && !closerToAnother(part, rank, inputs) {
				found = append(found, part)
			}
		}
		if len(found) > 0 {
			break
		}
	}
	return found
}

func closerToAnother(part string, rank int, inputs []string) bool {
	for _, like := range likenesses[:rank] {
		if slices.ContainsFunc(inputs, func(input string) bool { return like(part, input) }) {
			return true
		}
	}
	return false
}

// only returns the one part that is named after an input.
func only(found []string, input string) (string, error) {
	if len(found) > 1 {
		return "", fmt.Errorf("any of %s could be the input %q: choose one as NAME=FILE:PART", few(found), input)
	}
	return found[0], nil
}

// choose picks the part that the user named, the one with the input's name, or the only one.
func choose(parts []string, part, input string) (string, error) {
	switch found := namedAfter(parts, input, nil); {
	case part != "" && slices.Contains(parts, part):
		return part, nil
	case part == "" && len(found) > 0:
		return only(found, input)
	case part == "" && len(parts) == 1:
		return parts[0], nil
	}
	return "", fmt.Errorf("the file holds %s, but no %q: choose one as FILE:NAME", few(parts), cmp.Or(part, input))
}
