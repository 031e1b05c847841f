package picture

import (
	"bytes"

	"github.com/ortgo/ortgo/internal/base/pool"
)

// polledReader lets a run be cancelled inside a decoder. It gives few bytes at a time, since each may stand for a thousand.
type polledReader struct {
	file *bytes.Reader
	team *pool.Team
}

func (r polledReader) Read(p []byte) (int, error) {
	r.team.Poll()
	return r.file.Read(p[:min(len(p), 256)])
}

func (r polledReader) ReadAt(p []byte, offset int64) (int, error) {
	r.team.Poll()
	return r.file.ReadAt(p, offset)
}
