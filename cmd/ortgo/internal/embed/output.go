package embed

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/files/disk"
	"github.com/ortgo/ortgo/cmd/ortgo/internal/files/npy"
)

// WriteJSON writes a JSON array on a line for each vector.
func WriteJSON(w io.Writer, vectors [][]float32) error {
	buffered := bufio.NewWriterSize(w, 64<<10)
	encoder := json.NewEncoder(buffered)
	for _, vector := range vectors {
		if err := encoder.Encode(vector); err != nil {
			return err
		}
	}
	return buffered.Flush()
}

// Matrix is a .npy file that grows by rows.
type Matrix struct {
	*disk.Draft
	rows, width int
}

// CreateMatrix takes the width that a matrix with no rows should have.
func CreateMatrix(path string, width int) (*Matrix, error) {
	draft, err := disk.Create(path)
	if err != nil {
		return nil, err
	}
	m := &Matrix{Draft: draft, width: width}
	_, _ = m.Write(m.header()) // the buffer has room
	// A pipe should fail now, and not at the end.
	if err := m.RewriteStart(m.header()); err != nil {
		m.Discard()
		return nil, err
	}
	return m, nil
}

// header is padded to the same length for any two dimensions.
func (m *Matrix) header() []byte { return npy.Header("f4", []int{m.rows, m.width}) }

// Append adds rows.
func (m *Matrix) Append(vectors [][]float32) error {
	for _, vector := range vectors {
		if m.rows > 0 && len(vector) != m.width {
			return fmt.Errorf("vector %d has %d dimensions, and those before it %d", m.rows, len(vector), m.width)
		}
		m.rows, m.width = m.rows+1, len(vector)
		if err := binary.Write(m, binary.LittleEndian, vector); err != nil {
			return err
		}
	}
	return nil
}

// Commit puts the number of rows into the header, and the file in its place.
func (m *Matrix) Commit() error {
	if err := m.RewriteStart(m.header()); err != nil {
		return err
	}
	return m.Draft.Commit()
}
