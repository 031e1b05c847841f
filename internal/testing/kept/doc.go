// Package kept lists the Go names that a release's user docs and examples show, with their types. Later releases keep
// these, and its test stops compiling if one goes or changes. Add the newly documented names before each release.
package kept
