// Package nodewindow reads a sliding window from a node's attributes, for shape rules and kernels alike.
package nodewindow

import (
	"fmt"
	"strings"

	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/opspec/window"
)

// Spec returns the window of a node that has passed Check. It does not allocate.
func Spec(n *ir.Node) window.Spec {
	padding, _ := window.ParsePadding(n.Text("auto_pad")) // Check has seen the error
	return window.Spec{
		Padding: padding, Kernel: n.Ints("kernel_shape"), Strides: n.Ints("strides"), Dilations: n.Ints("dilations"),
		Pads: n.Ints("pads"), Ceil: n.Flag("ceil_mode"), OutputPadding: n.Ints("output_padding"), OutputShape: n.Ints("output_shape"),
		// ONNX Runtime lets a pooling overhang, and published models rely on it.
		Overhang: strings.Contains(n.Op, "Pool"),
	}
}

// Check refuses a window that is wrong for every input.
func Check(n *ir.Node) error {
	if _, err := window.ParsePadding(n.Text("auto_pad")); err != nil {
		return err
	}
	spec := Spec(n)
	return spec.Validate()
}

// Each places the node's window on the spatial dimensions of an input, and calls do for each axis.
func Each(n *ir.Node, in, kernel []int, transposed bool, do func(window.Axis)) error {
	if len(in) != len(kernel) {
		return fmt.Errorf("the input has %d spatial axes, but the kernel has %d", len(in), len(kernel))
	}
	spec := Spec(n)
	if err := spec.CheckRank(len(in)); err != nil {
		return err
	}
	for i := range in {
		var a window.Axis
		var err error
		if transposed {
			a, err = spec.TransposedAxis(i, in[i], kernel[i])
		} else {
			a, err = spec.Axis(i, in[i], kernel[i])
		}
		if err != nil {
			return err
		}
		do(a)
	}
	return nil
}

// Axes is Each, collecting the axes in dst.
func Axes(dst []window.Axis, n *ir.Node, in, kernel []int, transposed bool) ([]window.Axis, error) {
	dst = dst[:0]
	err := Each(n, in, kernel, transposed, func(a window.Axis) { dst = append(dst, a) })
	return dst, err
}

// Dims is Each, appending the size of each axis of the output to dst.
func Dims(dst []int, n *ir.Node, in, kernel []int, transposed bool) ([]int, error) {
	err := Each(n, in, kernel, transposed, func(a window.Axis) { dst = append(dst, a.Out) })
	return dst, err
}
