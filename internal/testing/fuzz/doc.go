// Package fuzz has only tests. They damage small valid models and their inputs, run them with every buffer
// against a guard page, and fail on a panic, a fault, a hang or a large allocation.
//
//	go test ./internal/testing/fuzz -run '^$' -fuzz FuzzLoadAndRun
//	go test ./internal/testing/fuzz -run TestSweep -sweep . -timeout 0 -v
//
// The sweep tries every single change to each seed whose name matches, and groups what it finds by site.
// With -large, both also try tensors of up to a million elements.
// ORTGO_FUZZ_CASES may list folders of cases, as PATH does, to be further seeds.
package fuzz
