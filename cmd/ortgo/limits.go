package main

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/ortgo/ortgo/graph"
)

const limitNames = "depth, nodes, rank, load-bytes, run-bytes, fold-bytes, fold-time or image-pixels"

// limitsFlag is a flag that sets one limit each time that it is given.
type limitsFlag graph.Limits

func (*limitsFlag) String() string { return "" }

func (*limitsFlag) Type() string { return "limit" }

func (l *limitsFlag) Set(arg string) (err error) {
	name, text, _ := strings.Cut(arg, "=")
	counts := map[string]*int{"depth": &l.Depth, "nodes": &l.Nodes, "rank": &l.Rank}
	sizes := map[string]*int64{"load-bytes": &l.LoadBytes, "run-bytes": &l.RunBytes, "fold-bytes": &l.FoldBytes, "image-pixels": &l.ImagePixels}
	switch {
	case counts[name] != nil:
		*counts[name], err = strconv.Atoi(text)
	case sizes[name] != nil:
		*sizes[name], err = parseSize(text)
	case name == "fold-time":
		l.FoldTime, err = time.ParseDuration(text)
	default:
		return errors.New("the limits are " + limitNames)
	}
	if err == nil {
		_, err = graph.Limits(*l).WithDefaults()
	}
	return err
}

var sizeUnits = []string{"KiB", "MiB", "GiB", "TiB"}

// sizeFlag is a number of bytes.
type sizeFlag int64

func (*sizeFlag) Type() string { return "size" }

func (s *sizeFlag) String() string {
	size, unit := int64(*s), ""
	for _, larger := range sizeUnits {
		if size != 0 && size%1024 == 0 {
			size, unit = size/1024, larger
		}
	}
	return strconv.FormatInt(size, 10) + unit
}

func (s *sizeFlag) Set(text string) error {
	size, err := parseSize(text)
	*s = sizeFlag(size)
	return err
}

func parseSize(text string) (int64, error) {
	shift := 0
	for i, unit := range sizeUnits {
		if number, ok := strings.CutSuffix(text, unit); ok {
			text, shift = number, 10*(i+1)
			break
		}
	}
	size, err := strconv.ParseInt(text, 10, 64-shift)
	if err != nil {
		return 0, errors.New("a size is a whole number, which KiB, MiB, GiB or TiB may follow")
	}
	return size << shift, nil
}
