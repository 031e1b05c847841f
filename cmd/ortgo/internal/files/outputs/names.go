package outputs

import (
	"fmt"
	"regexp"
	"strings"
)

var (
	unsafeInFileName = regexp.MustCompile(`[^\pL\pN_.-]|^[.-]`)
	// Windows reserves these with any extension. They are avoided everywhere, since folders get copied.
	reservedName = regexp.MustCompile(`(?i)^(con|prn|aux|nul|(com|lpt)[0-9¹²³])(\.|$)`)
)

// safeName makes a name from the model into one path element.
func safeName(output string) string {
	name := fmt.Sprintf("%.60s", unsafeInFileName.ReplaceAllString(output, "_"))
	if reservedName.MatchString(name) {
		return "_" + name
	}
	return name
}

// fileStems gives each output a name that no other has, even where file names ignore case.
func fileStems(outputs []string, format string) []string {
	stems, taken := make([]string, len(outputs)), map[string]bool{"": true}
	claim := func(k int, stem string) {
		if folded := strings.ToLower(strings.ToUpper(stem)); !taken[folded] {
			stems[k], taken[folded] = stem, true
		}
	}
	// Whoever opens a_b.npy expects the output a_b, so that one chooses before a/b does.
	for k, output := range outputs {
		if format == "pb" {
			claim(k, fmt.Sprintf("output_%d", k))
		} else if safeName(output) == output {
			claim(k, output)
		}
	}
	for k, output := range outputs {
		for stem := safeName(output); stems[k] == ""; stem += fmt.Sprintf("_%d", k) {
			claim(k, stem)
		}
	}
	return stems
}
