package oip

import (
	"errors"
	"fmt"
)

// ParseJSON reads a request over HTTP. Binary is what follows the JSON in the body, if anything does.
func ParseJSON(text, binary []byte) (*Request, error) {
	p := jsonParser{scanner: scanner{text: text}, binary: binary}
	if err := p.object(p.requestField); err != nil {
		return nil, err
	}
	p.peek() // skips white space
	if p.at < len(text) {
		return nil, fmt.Errorf("%d bytes follow the JSON: for binary data, Inference-Header-Content-Length must give the JSON's length, %d",
			len(text)-p.at, p.at)
	}
	if len(p.binary) > 0 {
		return nil, fmt.Errorf("the body has %d more bytes than the inputs' binary_data_size add up to", len(p.binary))
	}
	for _, i := range p.undecided {
		p.request.Outputs[i].Binary = p.request.Binary
	}
	return &p.request, nil
}

type jsonParser struct {
	scanner
	request Request
	binary  []byte // what no input has claimed yet
	// undecided lists the outputs that take their form from the request's parameters, which may come later.
	undecided []int
}

func (p *jsonParser) requestField(key string) (err error) {
	switch key {
	case "id":
		p.request.ID, err = p.string()
	case "parameters":
		err = p.parameters("binary_data_output", func() (err error) {
			p.request.Binary, err = p.boolean()
			return err
		})
	case "inputs":
		err = p.array(p.input)
	case "outputs":
		err = p.array(p.output)
	default:
		err = p.skip(0)
	}
	return err
}

// parameters reads the one that is known.
func (p *jsonParser) parameters(known string, read func() error) error {
	return p.object(func(key string) error {
		if key == known {
			return read()
		}
		p.peek()
		start := p.at
		if err := p.skip(0); err != nil {
			return err
		}
		value := p.text[start:p.at]
		return checkParameter(key, string(value) == "0" || string(value) == `""`)
	})
}

func (p *jsonParser) input() error {
	if len(p.request.Inputs) == maxTensors {
		return errTooManyTensors
	}
	var in Input
	var datatype string
	var binarySize *int64
	err := p.object(func(key string) (err error) {
		switch key {
		case "name":
			in.Name, err = p.string()
		case "datatype":
			datatype, err = p.string()
		case "shape":
			in.Shape = []int{}
			err = p.array(func() error {
				size, err := p.integer()
				if err != nil {
					return err
				}
				return in.addDim(size)
			})
		case "parameters":
			err = p.parameters("binary_data_size", func() (err error) {
				binarySize = new(int64)
				*binarySize, err = p.integer()
				return err
			})
		case "data":
			start := p.at
			err = p.skip(0)
			in.data = jsonData{p.text[:p.at], start}
		default:
			err = p.skip(0)
		}
		return err
	})
	if err == nil {
		err = p.complete(&in, binarySize)
	}
	if err == nil {
		err = in.check(datatype)
	}
	p.request.Inputs = append(p.request.Inputs, in)
	return in.blame(err)
}

func (p *jsonParser) complete(in *Input, binarySize *int64) error {
	switch {
	case in.Shape == nil:
		return errors.New("it has no shape")
	case (in.data == nil) == (binarySize == nil):
		return errors.New("it needs either data or the parameter binary_data_size")
	case binarySize == nil:
	case *binarySize < 0 || *binarySize > int64(len(p.binary)):
		return fmt.Errorf("binary_data_size is %d, but %d bytes are left after the JSON, whose length is in Inference-Header-Content-Length",
			*binarySize, len(p.binary))
	default:
		in.data, p.binary = raw(p.binary[:*binarySize]), p.binary[*binarySize:]
	}
	return nil
}

func (p *jsonParser) output() error {
	if len(p.request.Outputs) == maxTensors {
		return errTooManyTensors
	}
	var wanted Wanted
	decided := false
	err := p.object(func(key string) (err error) {
		switch key {
		case "name":
			wanted.Name, err = p.string()
		case "parameters":
			err = p.parameters("binary_data", func() (err error) {
				decided = true
				wanted.Binary, err = p.boolean()
				return err
			})
		default:
			err = p.skip(0)
		}
		return err
	})
	if !decided {
		p.undecided = append(p.undecided, len(p.request.Outputs))
	}
	p.request.Outputs = append(p.request.Outputs, wanted)
	return err
}
