//go:build nocuda || android || !((linux && (amd64 || arm64)) || (windows && amd64))

package native

import "errors"

var errAbsent = errors.New("this program was built with -tags nocuda, or for a platform that has no CUDA")

func open(string) (uintptr, error) { return 0, errAbsent }

func lookUp(uintptr, string) (uintptr, error) { return 0, errAbsent }

func call(uintptr, []uintptr) uintptr { panic(errAbsent) }
