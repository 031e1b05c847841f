package window

import "testing"

func TestAxis(t *testing.T) {
	for name, c := range map[string]struct {
		spec               Spec
		transposed         bool
		in, kernel         int
		out, before, after int
	}{
		"plain":                {Spec{}, false, 5, 3, 3, 0, 0},
		"dilated":              {Spec{Dilations: []int{3}, Strides: []int{2}, Pads: []int{3, 1}}, false, 11, 3, 5, 3, 1},
		"same upper":           {Spec{Padding: SameUpper}, false, 4, 4, 4, 1, 2},
		"same lower":           {Spec{Padding: SameLower, Strides: []int{2}}, false, 5, 4, 3, 2, 1},
		"same, wide stride":    {Spec{Padding: SameUpper, Strides: []int{4}}, false, 8, 1, 2, 0, 0},
		"ceil":                 {Spec{Ceil: true, Strides: []int{2}}, false, 4, 3, 2, 0, 0},
		"ceil, start in pad":   {Spec{Ceil: true, Strides: []int{2}, Pads: []int{1, 1}}, false, 5, 2, 3, 1, 1},
		"transposed":           {Spec{Strides: []int{2}, Pads: []int{1, 1}, OutputPadding: []int{1}}, true, 3, 3, 6, 1, 1},
		"transposed same":      {Spec{Padding: SameUpper, Strides: []int{2}}, true, 4, 5, 8, 1, 2},
		"transposed to larger": {Spec{Strides: []int{3}, OutputShape: []int{10}}, true, 3, 3, 10, 0, -1},
	} {
		place := c.spec.Axis
		if c.transposed {
			place = c.spec.TransposedAxis
		}
		if a, err := place(0, c.in, c.kernel); err != nil || a.Out != c.out || a.PadBefore != c.before || a.PadAfter != c.after {
			t.Errorf("%s: got %+v, %v", name, a, err)
		}
	}
}

func TestRefusals(t *testing.T) {
	for _, s := range []Spec{
		{Strides: []int{0}}, {Pads: []int{-1, 0}}, {Pads: []int{1, 1, 1}},
		{Kernel: []int{2, 2}, Dilations: []int{1}}, {Padding: Valid, Pads: []int{1, 0}},
	} {
		if s.Validate() == nil {
			t.Errorf("%+v was accepted", s)
		}
	}
	for _, s := range []Spec{{}, {Kernel: []int{2}}, {Dilations: []int{largest}}, {Pads: []int{largest, largest}}} {
		if a, err := s.Axis(0, 2, 3); err == nil {
			t.Errorf("%+v gave %+v", s, a)
		}
	}
}

func TestTapsAreThoseInside(t *testing.T) {
	for dilation := 1; dilation <= 5; dilation++ {
		a := Axis{In: 3, Kernel: 4, Stride: 1, Dilation: dilation, PadBefore: 17}
		for o := range 24 {
			first, end := a.Taps(o)
			for tap := range a.Kernel {
				at := a.Start(o) + tap*dilation
				if (at >= 0 && at < a.In) != (tap >= first && tap < end) {
					t.Fatalf("%+v: output %d has taps %d to %d", a, o, first, end)
				}
			}
		}
	}
}
