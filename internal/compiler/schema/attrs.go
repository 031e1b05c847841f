package schema

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/tensor"
)

// Attrs declares attributes. Each entry is a default of one of the types of ir.Attrs (a float64
// stands for a float32), or is made by Required, Optional or OneOf.
type Attrs map[string]any

type rule struct {
	example  any // has the attribute's type
	required bool
	fallback any
	allowed  []any
}

// Required declares an attribute that every node must have.
func Required[T any]() any { return rule{example: *new(T), required: true} }

// Optional declares an attribute with no default.
func Optional[T any]() any { return rule{example: *new(T)} }

// OneOf declares an attribute with few allowed values, of which the first is the default.
func OneOf[T int | string](values ...T) any {
	r := rule{example: values[0], fallback: values[0]}
	for _, v := range values {
		r.allowed = append(r.allowed, v)
	}
	return r
}

// With returns the union of two declarations.
func (a Attrs) With(more Attrs) Attrs {
	all := Attrs{}
	maps.Copy(all, a)
	maps.Copy(all, more)
	return all
}

func ruleOf(declared any) rule {
	switch d := declared.(type) {
	case rule:
		return d
	case float64:
		return ruleOf(float32(d))
	default:
		return rule{example: d, fallback: d}
	}
}

// Examples returns the values that an attribute allows, if they are few, or else one of its type.
func (a Attrs) Examples(name string) []any {
	r := ruleOf(a[name])
	if r.allowed != nil {
		return r.allowed
	}
	return []any{r.example}
}

// Resolve checks the given attributes and returns them in their declared types, with the defaults.
func (a Attrs) Resolve(given ir.Attrs) (ir.Attrs, error) {
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if a[name] == nil {
			return nil, fmt.Errorf("attribute %q is not supported", name)
		}
	}
	resolved := make(ir.Attrs, len(a))
	for _, name := range slices.Sorted(maps.Keys(a)) {
		r := ruleOf(a[name])
		if given[name] == nil {
			if r.required {
				return nil, fmt.Errorf("attribute %q is missing", name)
			}
			if r.fallback != nil {
				resolved[name] = r.fallback
			}
			continue
		}
		value, ok := conform(given[name], r.example)
		if !ok {
			return nil, fmt.Errorf("attribute %q is %T, but must be %T", name, given[name], r.example)
		}
		if r.allowed != nil && !slices.Contains(r.allowed, value) {
			return nil, fmt.Errorf("attribute %q is %v, but must be one of %v", name, value, r.allowed)
		}
		resolved[name] = value
	}
	return resolved, nil
}

// conform converts a value to the type of the example, if they are the same kind of attribute.
// The result shares nothing with the model, which may be changed or unmapped once it is loaded.
func conform(value, example any) (any, bool) {
	switch v := value.(type) {
	case int:
		return conform(int64(v), example)
	case []int:
		return conform(convertAll(v, func(n int) int64 { return int64(n) }), example)
	case float64:
		value = float32(v)
	case []float64:
		value = convertAll(v, func(x float64) float32 { return float32(x) })
	case int64:
		if _, narrow := example.(int); narrow {
			value = ir.ClampInt(v)
		}
	case []int64:
		if _, narrow := example.([]int); narrow {
			value = convertAll(v, ir.ClampInt)
		} else {
			value = slices.Clone(v)
		}
	case []float32:
		value = slices.Clone(v)
	case []string:
		value = slices.Clone(v)
	case graph.Type:
		value = ir.CloneType(v)
	case *tensor.Tensor:
		clone, err := v.Clone()
		if err != nil {
			return nil, false
		}
		value = clone
	}
	return value, reflect.TypeOf(value) == reflect.TypeOf(example)
}

func convertAll[From, To any](values []From, convert func(From) To) []To {
	converted := make([]To, len(values))
	for i, v := range values {
		converted[i] = convert(v)
	}
	return converted
}
