// Package rows joins requests along their first axis, splits the answers, and tells whether a model allows that.
package rows

import (
	"fmt"

	"github.com/ortgo/ortgo/tensor"
)

// Join makes one request of several. Their tensors differ in nothing but the size of the first axis.
func Join(requests [][]*tensor.Tensor) (joined []*tensor.Tensor, err error) {
	joined = make([]*tensor.Tensor, len(requests[0]))
	for k, first := range requests[0] {
		shape := first.Shape().Dims()
		for _, request := range requests[1:] {
			shape[0] += request[k].Shape().Dim(0)
		}
		joined[k], err = tensor.New(first.DType(), shape...)
		if err != nil {
			return nil, err
		}
		start := 0
		for _, request := range requests {
			end := start + request[k].Shape().Dim(0)
			part, err := joined[k].Slice(0, start, end, 1)
			if err == nil {
				err = part.CopyFrom(request[k])
			}
			if err != nil {
				return nil, err
			}
			start = end
		}
	}
	return joined, nil
}

// Split undoes Join, for requests with the given numbers of rows. The parts are views.
func Split(joined []*tensor.Tensor, counts []int) (parts [][]*tensor.Tensor, err error) {
	total := 0
	for _, count := range counts {
		total += count
	}
	parts = make([][]*tensor.Tensor, len(counts))
	for _, t := range joined {
		if shape := t.Shape(); shape.Rank() == 0 || shape.Dim(0) != total {
			return nil, fmt.Errorf("for %d rows it gives %v, whose first axis does not count them", total, t)
		}
		start := 0
		for i, count := range counts {
			part, err := t.Slice(0, start, start+count, 1)
			if err != nil {
				return nil, err
			}
			parts[i], start = append(parts[i], part), start+count
		}
	}
	return parts, nil
}
