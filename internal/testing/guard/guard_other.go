//go:build !unix

package guard

// This system has no guard pages. The spare byte keeps a pointer just past the end inside the allocation.
func mapPages(bytes int) []byte { return make([]byte, bytes, bytes+1) }

func unmapPages([]byte) {}
