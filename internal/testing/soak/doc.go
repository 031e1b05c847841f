// Package soak holds the test that uses sessions as a busy server does, and the benchmark of many callers.
// The test takes a few seconds, unless it is given a duration:
//
//	go test ./internal/testing/soak -run TestSoak -v -duration 10m -timeout 20m
package soak
