package main

import (
	"unicode/utf8"

	"github.com/spf13/pflag"
)

// checkText refuses an argument in another encoding, whose letters a tokenizer would drop or garble.
func checkText(what, text string) error {
	if !utf8.ValidString(text) {
		return usagef("%s is not in UTF-8: set the terminal or the script to UTF-8", what)
	}
	return nil
}

// checkTextFlags checks each flag whose help calls its value TEXT. Paths may hold any bytes.
func checkTextFlags(flags *pflag.FlagSet) (err error) {
	flags.Visit(func(f *pflag.Flag) {
		if kind, _ := pflag.UnquoteUsage(f); kind == "TEXT" && err == nil {
			err = checkText("--"+f.Name, f.Value.String())
		}
	})
	return err
}
