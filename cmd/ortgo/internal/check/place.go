package check

import (
	"errors"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/files/inputs"
	"github.com/ortgo/ortgo/session"
	"github.com/ortgo/ortgo/tensor"
)

// placement holds the tensors of one data set that Checker.Blank has made.
type placement struct {
	blank func(tensor.DType, ...int) (*tensor.Tensor, error)
	made  []*tensor.Tensor
}

// arrange replaces the given tensors with copies, and binds a blank one to each output that is wanted.
func (p *placement) arrange(r *session.Runner, given, want inputs.Values) error {
	err := p.forEach(given, func(name string, original, blank *tensor.Tensor) error {
		given[name] = blank
		return blank.CopyFrom(original)
	})
	return errors.Join(err, p.forEach(want, func(name string, _, blank *tensor.Tensor) error {
		if given[name] != nil { // such a name means the input
			return nil
		}
		return r.Bind(name, blank)
	}))
}

func (p *placement) forEach(values inputs.Values, use func(name string, original, blank *tensor.Tensor) error) error {
	for name, value := range values {
		original, ok := value.(*tensor.Tensor)
		if !ok || original.DType() == tensor.String {
			continue
		}
		blank, err := p.blank(original.DType(), original.Shape().Dims()...)
		if err != nil {
			return err
		}
		p.made = append(p.made, blank)
		if err := use(name, original, blank); err != nil {
			return err
		}
	}
	return nil
}

func (p *placement) close() (err error) {
	for _, t := range p.made {
		err = errors.Join(err, t.Close())
	}
	return err
}
