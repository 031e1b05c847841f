package libraries

import (
	"fmt"
	"strings"

	"github.com/ortgo/ortgo/providers/cuda/internal/driver/gpu"
	"github.com/ortgo/ortgo/providers/cuda/internal/driver/native"
)

// Functions are those that a library must have.
type Functions []*native.Function

// Declare adds one.
func (fs *Functions) Declare(name string) *native.Function {
	f := &native.Function{Name: name}
	*fs = append(*fs, f)
	return f
}

// Load finds them in the first of the files that loads.
func (fs Functions) Load(names ...string) error {
	file, err := native.Open(names...)
	if err != nil {
		return fmt.Errorf("it cannot be loaded: %s", strings.ReplaceAll(err.Error(), "\n", "; "))
	}
	return file.Resolve(fs...)
}

// Version spells a version that has two digits for each of its lesser parts.
func Version(number int32) string {
	return fmt.Sprintf("%d.%d.%d", number/10000, number/100%100, number%100)
}

// Caller makes a series of calls, and skips those that follow a failure.
type Caller struct {
	native native.Caller
	failed failure
}

type failure struct {
	function *native.Function
	status   int32
}

func (f failure) Error() string {
	return fmt.Sprintf("%s returned status %d", f.function.Name, f.status)
}

// OK reports whether the series has gone well so far.
func (c *Caller) OK() bool { return c.failed.status == 0 }

// Do calls a function.
func (c *Caller) Do(f *native.Function, args ...uintptr) {
	if c.OK() {
		c.failed = failure{f, c.native.Call(f, args...)}
	}
}

// Get calls a function whose first argument receives a new object. It returns 0 for none.
func (c *Caller) Get(f *native.Function, args ...uintptr) uintptr {
	if !c.OK() {
		return 0
	}
	object, status := c.native.Result(f, args...)
	c.failed = (failure{f, status})
	if status != 0 {
		return 0
	}
	return uintptr(object)
}

// Failure ends the series.
func (c *Caller) Failure() error {
	if c.OK() {
		return nil
	}
	failed := c.failed
	c.failed = failure{}
	return failed
}

// DestroyHandle is Destroy for the library's own handle, with which both libraries synchronise the device.
func (c *Caller) DestroyHandle(q *gpu.Queue, f *native.Function, handle uintptr) error {
	return q.BetweenCaptures(func() error { return c.Destroy(f, handle) })
}

// Destroy calls a function, outside any series, for each object that is not 0, from the last.
func (c *Caller) Destroy(f *native.Function, objects ...uintptr) (err error) {
	for i := len(objects) - 1; i >= 0; i-- {
		if objects[i] == 0 {
			continue
		}
		if status := c.native.Call(f, objects[i]); status != 0 {
			err = failure{f, status}
		}
	}
	return err
}
