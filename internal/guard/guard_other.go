//go:build !unix

package guard

import "testing"

// Make returns n zeroed elements. This system has no guard pages.
func Make[T any](_ testing.TB, n int) []T { return make([]T, n) }
