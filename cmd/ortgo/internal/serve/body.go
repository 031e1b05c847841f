package serve

import (
	"compress/gzip"
	"compress/zlib"
	"errors"
	"io"
	"math"
	"os"
	"strings"
)

const (
	// The buffer grows as bytes arrive, so that a length which is only claimed takes nothing from other requests.
	firstBuffer, growth = 32 << 10, 4
	inflaterBytes       = 64 << 10
)

// readBody reads to the end. Length is what the client announced, or negative.
func (c *call) readBody(body io.Reader, length int64, encoding string) (data []byte, err error) {
	limit := min(c.config.MaxBody, math.MaxInt-1)
	if length > limit {
		return nil, refuse(tooLarge, "the request has %d bytes, but this server takes at most %d", length, limit)
	}
	plain := body
	encoding = strings.ToLower(encoding)
	if encoding != "" && encoding != "identity" {
		plain, err = c.inflate(body, encoding)
		if err != nil {
			return nil, err
		}
		length = -1
	}
	if length < 0 {
		length = limit
	}
	for err == nil && int64(len(data)) <= length {
		if len(data) == cap(data) {
			// One byte more, to meet the end.
			data, err = c.grow(data, min(max(firstBuffer, growth*int64(len(data))), length)+1)
			if err != nil {
				return nil, err
			}
		}
		var n int
		n, err = plain.Read(data[len(data):cap(data)])
		data = data[:len(data)+n]
	}
	switch {
	case int64(len(data)) > length:
		return nil, refuse(tooLarge, "the request has more than the %d bytes that this server takes", length)
	case !errors.Is(err, io.EOF):
		return nil, c.unreadable(err)
	}
	return data, nil
}

func (c *call) grow(data []byte, size int64) ([]byte, error) {
	if err := c.lease.take(size - int64(cap(data))); err != nil {
		return nil, err
	}
	return append(make([]byte, 0, size), data...), nil
}

func (c *call) inflate(body io.Reader, encoding string) (plain io.Reader, err error) {
	if err := c.lease.take(inflaterBytes); err != nil {
		return nil, err
	}
	switch encoding {
	case "gzip":
		plain, err = gzip.NewReader(body)
	case "deflate":
		plain, err = zlib.NewReader(body)
	default:
		return nil, refuse(unknownEncoding, "the request is compressed with %.40q, but this server knows gzip and deflate", encoding)
	}
	if err != nil {
		return nil, c.unreadable(err)
	}
	return plain, nil
}

func (c *call) unreadable(err error) error {
	if c.transfer.wasDropped() {
		return refuse(slowClient, "the request stopped arriving, or came too slowly to be complete within %v", c.config.Timeout)
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return refuse(slowClient, "the request did not arrive within %v", c.config.Timeout)
	}
	if gone := c.ctx.Err(); gone != nil {
		return gone
	}
	return refuse(invalid, "cannot read the request: %v", err)
}
