// Timer is the Go half of tools/tokenizer/speed.py. It takes a tokenizer.json and a file of named lists of texts,
// and prints the seconds that loading took, and that each list took with offsets and without.
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"runtime"
	"time"

	"github.com/ortgo/ortgo/tokenizer"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: timer TOKENIZER_JSON TEXTS_JSON")
	}
	runtime.GOMAXPROCS(1) // so that the collector's work counts
	var lists map[string][]string
	data, err := os.ReadFile(os.Args[2])
	check(err)
	check(json.Unmarshal(data, &lists))

	start := time.Now()
	tok, err := tokenizer.Open(os.Args[1])
	check(err)
	seconds := map[string][]float64{"load": {time.Since(start).Seconds()}}
	for name, texts := range lists {
		for _, options := range [][]tokenizer.Option{nil, {tokenizer.WithIDsOnly()}} {
			runtime.GC() // two collections empty the tokenizer's pool, and with it the cache of words
			runtime.GC()
			start := time.Now()
			for _, text := range texts {
				_, err := tok.Encode(text, options...)
				check(err)
			}
			seconds[name] = append(seconds[name], time.Since(start).Seconds())
		}
	}
	data, err = json.Marshal(seconds)
	check(err)
	fmt.Println(string(data))
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
