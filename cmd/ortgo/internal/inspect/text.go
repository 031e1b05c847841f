package inspect

import (
	"fmt"
	"strconv"
	"strings"
)

// size is as in "512 B" or "1.5 MiB".
func size(bytes int64) string { return sizeTo(bytes, 3) }

func sizeTo(bytes int64, digits int) string {
	value, units := float64(bytes), []string{"B", "KiB", "MiB", "GiB", "TiB"}
	for value >= 1024 && len(units) > 1 {
		value, units = value/1024, units[1:]
	}
	if value >= 999.5 {
		return fmt.Sprintf("%.0f %s", value, units[0])
	}
	return fmt.Sprintf("%.*g %s", digits, value, units[0])
}

// grouped is as in "25,557,032".
func grouped(n int64) string {
	text := strconv.FormatInt(n, 10)
	for i := len(text) - 3; i > 0; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return grouped(int64(n)) + " " + noun
}

// clip keeps at most so many characters.
func clip(text string, most int) string {
	if runes := []rune(text); len(runes) > most {
		return string(runes[:most-1]) + "…"
	}
	return text
}

// abridge is clip for a message, whose end says what is wrong.
func abridge(text string, most int) string {
	if runes := []rune(text); len(runes) > most {
		return string(runes[:most/2]) + "…" + string(runes[len(runes)-most/2+1:])
	}
	return text
}

// tally is as in "2 Conv, Relu".
func tally(ops []string) string {
	var names []string
	counts := map[string]int{}
	for _, op := range ops {
		counts[op]++
		if counts[op] == 1 {
			names = append(names, op)
		}
	}
	for i, op := range names {
		if counts[op] > 1 {
			names[i] = fmt.Sprint(counts[op], " ", op)
		}
	}
	return strings.Join(names, ", ")
}
