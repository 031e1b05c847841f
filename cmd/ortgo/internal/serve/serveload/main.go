// Serveload measures `ortgo serve` under load, on loopback, and checks every answer. See docs/reference/serve-operating.md.
//
//	go run ./cmd/ortgo/internal/serve/serveload -ortgo ./ortgo throughput|overload|replicas CASE [FLAG OF SERVE...]
//
// CASE is a folder with model.onnx and test_data_set_0, whose inputs make up each request.
package main

import (
	"flag"
	"log"
	"time"
)

var (
	ortgo       = flag.String("ortgo", "ortgo", "the `program` to measure")
	duration    = flag.Duration("duration", 5*time.Second, "the length of each measurement")
	rounds      = flag.Int("rounds", 5, "measurements of throughput, or stops of a replica")
	concurrency = flag.Int("concurrency", 2, "clients that each have one request under way")
	threads     = flag.Int("threads", 1, "threads for one run")
)

func main() {
	log.SetFlags(0)
	flag.Parse()
	scenario := map[string]func(*workload) error{"throughput": throughput, "overload": overload, "replicas": replicas}[flag.Arg(0)]
	if scenario == nil || flag.NArg() < 2 {
		log.Fatal("usage: serveload [flags] throughput|overload|replicas CASE [FLAG OF SERVE...]")
	}
	w, err := readWorkload(flag.Arg(1), flag.Args()[2:])
	if err == nil {
		err = scenario(w)
	}
	if err != nil {
		log.Fatal(err)
	}
}
