package picture

import (
	"bufio"
	"errors"
	"fmt"
	"image"
	"io"
)

// pnm reads the portable bitmap, greymap and pixmap formats: P1 to P3 in text, and P4 to P6 in binary.
type pnm struct {
	*bufio.Reader
	kind                 byte
	width, height, white int
	err                  error
}

func (p *pnm) byte() byte {
	b, err := p.ReadByte()
	if p.err == nil && err != nil {
		p.err = io.ErrUnexpectedEOF
	}
	return b
}

// number reads a number of at most that many digits, and the byte that ends a shorter one.
func (p *pnm) number(digits int) (n int) {
	b := p.byte()
	for comment := false; p.err == nil && (comment || b <= ' ' || b == '#'); b = p.byte() {
		comment = b == '#' || comment && b != '\n' && b != '\r'
	}
	if p.err == nil && b-'0' > 9 {
		p.err = fmt.Errorf("found %q instead of a number", b)
	}
	for ; b-'0' <= 9; b, _ = p.ReadByte() { // the end of the file ends a number too
		n, digits = 10*n+int(b-'0'), digits-1
		if digits == 0 {
			break
		}
	}
	return n
}

func readPNMHeader(r io.Reader) *pnm {
	const digits = 9
	p := &pnm{Reader: bufio.NewReader(r), white: 1}
	p.byte()
	p.kind = p.byte() - '0'
	if p.kind < 1 || p.kind > 6 {
		p.err = errors.New("only the kinds P1 to P6 are supported")
	}
	p.width, p.height = p.number(digits), p.number(digits)
	if p.kind%3 != 1 {
		p.white = p.number(digits)
	}
	if p.err == nil && (p.white < 1 || p.white > 0xffff) {
		p.err = fmt.Errorf("the largest value is %d, but must be from 1 to 65535", p.white)
	}
	return p
}

func decodePNM(r io.Reader, admit func(width, height int) error) (image.Image, error) {
	p := readPNMHeader(r)
	if p.err != nil {
		return nil, p.err
	}
	if p.width < 1 || p.height < 1 {
		return nil, fmt.Errorf("it declares %d by %d pixels, but must have at least one", p.width, p.height)
	}
	if err := admit(p.width, p.height); err != nil {
		return nil, err
	}
	m := image.NewRGBA(image.Rect(0, 0, p.width, p.height))
	var packed byte
	for i := 0; i < p.width*p.height && p.err == nil; i++ {
		pixel, bit := m.Pix[4*i:], i%p.width%8
		switch p.kind {
		case 1:
			pixel[0] = 255 - p.scaled(p.number(1))
		case 4:
			if bit == 0 {
				packed = p.byte()
			}
			pixel[0] = 255 - p.scaled(int(packed>>(7-bit)&1))
		default:
			pixel[0] = p.sample()
		}
		pixel[1], pixel[2], pixel[3] = pixel[0], pixel[0], 255
		if p.kind%3 == 0 {
			pixel[1], pixel[2] = p.sample(), p.sample()
		}
	}
	return m, p.err
}

func (p *pnm) sample() byte {
	switch {
	case p.kind <= 3:
		return p.scaled(p.number(6))
	case p.white > 255:
		return p.scaled(int(p.byte())<<8 | int(p.byte()))
	}
	return p.scaled(int(p.byte()))
}

func (p *pnm) scaled(value int) byte { return byte((min(value, p.white)*255 + p.white/2) / p.white) }
