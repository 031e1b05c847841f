// Package einsum reads Einstein notation. A term is a string with one byte for each label.
package einsum

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Ellipsis is the label that stands for any number of axes.
const Ellipsis = "."

const letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"

// Parse returns the terms of an equation with the given number of operands.
func Parse(equation string, operands int) (inputs []string, output string, err error) {
	left, right, explicit := strings.Cut(strings.ReplaceAll(equation, " ", ""), "->")
	inputs = strings.Split(left, ",")
	if len(inputs) != operands {
		return nil, "", fmt.Errorf("it has %d terms for %d inputs", len(inputs), operands)
	}
	for i := range inputs {
		inputs[i], err = parseTerm(inputs[i])
		if err != nil {
			return nil, "", err
		}
	}
	if !explicit {
		output = Ellipsis
		for _, letter := range letters {
			if strings.Count(left, string(letter)) == 1 {
				output += string(letter)
			}
		}
		return inputs, output, nil
	}
	output, err = parseTerm(right)
	if err != nil {
		return nil, "", err
	}
	for label := range strings.SplitSeq(output, "") {
		if strings.Count(output, label) > 1 || label != Ellipsis && !strings.Contains(left, label) {
			return nil, "", fmt.Errorf("the output's label %q must be there once, and in an input", label)
		}
	}
	return inputs, output, nil
}

func parseTerm(text string) (string, error) {
	before, after, found := strings.Cut(text, "...")
	if strings.Trim(before+after, letters) != "" {
		return "", errors.New("a term may hold only letters and one ellipsis")
	}
	if found {
		return before + Ellipsis + after, nil
	}
	return before, nil
}

// Align appends to dims[:0] and strides[:0] the view that has the labels to, of a tensor with the
// labels from. A repeated label is a diagonal, and a new one has size 1. Nil inStrides count as zeros.
func Align(dims, strides []int, from, to string, inDims, inStrides []int) (_, _ []int, err error) {
	dims, strides = dims[:0], strides[:0]
	ellipsis, extra := strings.Index(from, Ellipsis), len(inDims)-len(from)
	if extra < -1 || extra != 0 && ellipsis < 0 {
		return dims, strides, fmt.Errorf("the term %q does not fit shape %v", strings.Replace(from, Ellipsis, "...", 1), slices.Clone(inDims))
	}
	labelOf := func(axis int) byte {
		if ellipsis >= 0 && axis >= ellipsis {
			return from[max(axis-extra, ellipsis)]
		}
		return from[axis]
	}
	for i := range len(to) {
		first, single := len(dims), to[i] != Ellipsis[0]
		for axis, size := range inDims {
			if labelOf(axis) != to[i] {
				continue
			}
			if !single || len(dims) == first {
				dims, strides = append(dims, size), append(strides, 0)
			} else if size != dims[first] {
				return dims, strides, fmt.Errorf("the label %q has sizes %d and %d", to[i], dims[first], size)
			}
			if inStrides != nil {
				strides[len(strides)-1] += inStrides[axis]
			}
		}
		if single && len(dims) == first {
			dims, strides = append(dims, 1), append(strides, 0)
		}
	}
	return dims, strides, nil
}
