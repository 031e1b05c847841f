//go:build !unix

package mapped

import (
	"errors"
	"os"
)

// OpenFlags open a file for reading.
const OpenFlags = os.O_RDONLY

func mapFile(*os.File, int) ([]byte, error) { return nil, errors.ErrUnsupported }

func unmap([]byte) error { return nil }

func dropPages([]byte) {}

func stampOf(*os.File) (Stamp, error) { return Stamp{}, errors.ErrUnsupported }
