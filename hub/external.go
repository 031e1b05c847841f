package hub

import (
	"errors"
	"maps"
	"os"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/ortgo/ortgo/internal/base/protoscan"
	"github.com/ortgo/ortgo/internal/platform/mapped"
)

// holders says, for each of ONNX's messages, which of its fields lead to a tensor's external_data.
var holders = map[string]map[protowire.Number]string{
	"model":     {7: "graph", 25: "function"},
	"graph":     {1: "node", 5: "tensor", 15: "sparse"},
	"function":  {7: "node", 11: "attribute"},
	"node":      {5: "attribute"},
	"attribute": {5: "tensor", 6: "graph", 10: "tensor", 11: "graph", 22: "sparse", 23: "sparse"},
	"sparse":    {1: "tensor", 2: "tensor"},
	"tensor":    {13: "entry"},
}

// externalData lists the files that an ONNX file keeps tensors in. It passes over damage, which the loader reports better.
func externalData(path string) (_ []string, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	contents, err := mapped.Map(file, mapped.Read)
	if err != nil {
		return nil, err
	}
	locations := map[string]bool{}
	err = mapped.Catch(func() error {
		findLocations(contents.Bytes, "model", 0, locations)
		return nil
	})
	return slices.Sorted(maps.Keys(locations)), errors.Join(err, contents.Close())
}

func findLocations(message []byte, kind string, depth int, locations map[string]bool) {
	const (
		keyField, valueField = 1, 2
		// A subgraph takes three messages, and the loader allows no more than 1,000 of those.
		maxDepth = 4000
	)
	var key, value string
	for field := protoscan.Scan(message); field.Next(); {
		switch inner := holders[kind][field.Number]; {
		case field.Wire != protowire.BytesType:
		case inner != "" && depth < maxDepth:
			findLocations(field.Payload, inner, depth+1, locations)
		case kind == "entry" && field.Number == keyField:
			key = string(field.Payload)
		case kind == "entry" && field.Number == valueField:
			value = string(field.Payload)
		}
	}
	if key == "location" {
		locations[value] = true
	}
}
