package kernelarg

import (
	"testing"
	"unsafe"
)

//go:noinline
func growStack(depth int) byte {
	var frame [1024]byte
	if depth > 0 {
		frame[depth%len(frame)] = growStack(depth - 1)
	}
	return frame[0]
}

var store = func(p unsafe.Pointer) { *(*int)(p) = 7 }

func TestOnStackFollowsAStackThatMoves(t *testing.T) {
	result := make(chan int)
	go func() {
		var x int
		p := unsafe.Pointer(OnStack(&x))
		growStack(100)
		store(p)
		result <- x
	}()
	if <-result != 7 {
		t.Error("the pointer still leads to the old stack")
	}
}
