package elements

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
)

// The Put methods store a value that comes from a file. A float may be rounded, but any other loss is an error.

// ErrRounded is wrapped by the error for an integer that a float cannot hold. The nearest one is stored.
var ErrRounded = errors.New("save it as a float if it may be rounded")

func (l *List) holdsFloats() bool { return l.Class == Float || l.Class == Complex }

func (l *List) setBits(i int, bits uint64) {
	var word [8]byte
	binary.LittleEndian.PutUint64(word[:], bits)
	copy(l.Bytes[i*l.size:], word[:l.size])
}

// PutFrom stores element i of another list of numbers.
func (l *List) PutFrom(i int, from *List) error {
	switch {
	case from.holdsFloats():
		return l.PutFloat(i, from.Float(i))
	case from.Class == Signed && from.Int(i) < 0:
		return l.putInteger(i, true, -uint64(from.Int(i)))
	}
	return l.putInteger(i, false, from.Bits(i))
}

// PutFloat stores a float.
func (l *List) PutFloat(i int, x float64) error {
	switch {
	case l.small != nil:
		l.setBits(i, uint64(l.small.FromFloat64(x, false)))
	case l.holdsFloats():
		l.Set(i, x)
	case x != math.Trunc(x):
		return fmt.Errorf("%v is not a whole number, as %v needs", x, l.dtype)
	case math.Abs(x) >= 1<<64:
		return l.outOfRange(x)
	default:
		return l.putInteger(i, x < 0, uint64(math.Abs(x)))
	}
	// A format without infinities overflows to NaN or to its largest number, and one has no sign.
	got := l.Float(i)
	saturated := Width(l.dtype) < 8 && l.small.Overflows(x)
	if math.IsNaN(got) != math.IsNaN(x) || math.IsInf(got, 0) != math.IsInf(x, 0) || saturated || x < 0 && got > 0 {
		return l.outOfRange(x)
	}
	return nil
}

func (l *List) outOfRange(x any) error {
	return fmt.Errorf("%v is outside the range of %v", x, l.dtype)
}

func (l *List) putInteger(i int, negative bool, magnitude uint64) error {
	sign, bits, x := "", magnitude, float64(magnitude)
	if negative {
		sign, bits, x = "-", -magnitude, -x
	}
	if l.holdsFloats() {
		err := l.PutFloat(i, x)
		if got := math.Abs(l.Float(i)); err == nil && (got >= 1<<64 || uint64(got) != magnitude) {
			return fmt.Errorf("the integer %s%d would become %.0f in %v: %w", sign, magnitude, l.Float(i), l.dtype, ErrRounded)
		}
		return err
	}
	width := Width(l.dtype)
	if l.Class == Bool {
		width = 1
	}
	most := uint64(math.MaxUint64) >> (64 - width)
	switch {
	case l.Class == Signed && negative:
		most = most/2 + 1
	case l.Class == Signed:
		most /= 2
	case negative:
		most = 0
	}
	if magnitude > most {
		return l.outOfRange(sign + strconv.FormatUint(magnitude, 10))
	}
	l.setBits(i, bits)
	return nil
}

// ErrNotNumber is wrapped by PutText's error for a text that is no number at all.
var ErrNotNumber = errors.New("is not a number")

// ParseNumber reads a decimal number, NaN, an infinity, true or false.
func ParseNumber(text string) (float64, error) {
	x, err := strconv.ParseFloat(plainSign(text), 64)
	switch {
	case strings.EqualFold(text, "true"):
		return 1, nil
	case strings.EqualFold(text, "false"):
		return 0, nil
	case errors.Is(err, strconv.ErrRange):
		return 0, fmt.Errorf("%.40s is outside the range of float64", text)
	case err != nil || strings.ContainsAny(text, "_xX"):
		return 0, fmt.Errorf("%.40q %w", text, ErrNotNumber)
	}
	return x, nil
}

// plainSign replaces the minus sign that some locales write.
func plainSign(text string) string {
	if digits, ok := strings.CutPrefix(text, "\u2212"); ok {
		return "-" + digits
	}
	return text
}

// PutText stores a number that is written out. Without a point or an exponent, it is an integer.
func (l *List) PutText(i int, text string) error {
	digits, negative := strings.CutPrefix(plainSign(text), "-")
	if !negative {
		digits = strings.TrimPrefix(digits, "+")
	}
	whole, fraction, point := strings.Cut(digits, ".")
	if !point || !l.holdsFloats() && strings.Trim(fraction, "0") == "" {
		magnitude, err := strconv.ParseUint(whole, 10, 64)
		if err == nil {
			return l.putInteger(i, negative, magnitude)
		}
	}
	x, err := ParseNumber(text)
	if err != nil {
		return err
	}
	err = l.PutFloat(i, x)
	switch {
	case err != nil || l.holdsFloats():
		return err
	case math.Abs(x) >= 1<<53:
		return fmt.Errorf("%.40s is too large to be exact as a float: write it as an integer", text)
	case hasFraction(digits):
		return fmt.Errorf("%.40s is not a whole number, as %v needs", text, l.dtype)
	}
	return nil
}

// hasFraction goes by the digits of an unsigned number, since a float64 may be too short to show one.
func hasFraction(number string) bool {
	mantissa, exponent, _ := strings.Cut(strings.ToLower(number), "e")
	whole, fraction, _ := strings.Cut(mantissa, ".")
	shift, _ := strconv.ParseInt(exponent, 10, 32) // 0 if there is none, and saturated if it is huge
	return int64(strings.LastIndexAny(whole+fraction, "123456789")) >= max(int64(len(whole))+shift, 0)
}
