package disk

import (
	"bufio"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// A Draft is a file that is being written. What its path held stays as it was until Commit.
type Draft struct {
	*bufio.Writer
	file *os.File
	path string
	// temporary is the file's name beside path, or "" if it is written in place or has been renamed.
	temporary string
}

// Create starts a file that the user has named, and so follows a link. A pipe, a device or the
// command's own output cannot be replaced, and is written in place.
func Create(path string) (*Draft, error) {
	old, err := os.Stat(path)
	if err != nil {
		return CreateEntry(path)
	}
	if !old.Mode().IsRegular() || isStandardStream(old) {
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
		if err != nil {
			return nil, err
		}
		return &Draft{Writer: bufio.NewWriter(file), file: file, path: path}, nil
	}
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return nil, err
	}
	return CreateEntry(target)
}

func isStandardStream(info fs.FileInfo) bool {
	stdout, _ := os.Stdout.Stat()
	stderr, _ := os.Stderr.Stat()
	return os.SameFile(info, stdout) || os.SameFile(info, stderr)
}

// CreateEntry starts a file whose name the user has not chosen. It replaces a link, not what that leads to.
func CreateEntry(path string) (*Draft, error) {
	old, err := os.Lstat(path)
	replaces := err == nil && old.Mode().IsRegular()
	switch {
	case err == nil && old.IsDir():
		return nil, fmt.Errorf("%s is a folder", path)
	case replaces && old.Mode().Perm()&0o222 == 0:
		return nil, fmt.Errorf("%s is read-only", path)
	}
	folder, _ := filepath.Split(path)
	d := &Draft{path: path, temporary: folder + ".ortgo-" + rand.Text()}
	d.file, err = os.OpenFile(d.temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return nil, d.blame(err)
	}
	if replaces {
		_ = d.file.Chmod(old.Mode().Perm()) // some file systems have no permissions
	}
	d.Writer = bufio.NewWriterSize(d.file, 1<<16)
	return d, nil
}

// blame names the path in place of the temporary file.
func (d *Draft) blame(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok && pathErr.Path == d.temporary {
		return &fs.PathError{Op: "write", Path: d.path, Err: pathErr.Err}
	}
	return err
}

// RewriteStart replaces the first bytes that were written, as for a header that counts what follows.
func (d *Draft) RewriteStart(start []byte) error {
	if d.temporary == "" {
		return fmt.Errorf("%s is not an ordinary file, so its header cannot be completed", d.path)
	}
	if err := d.Flush(); err != nil {
		return d.blame(err)
	}
	_, err := d.file.WriteAt(start, 0)
	return d.blame(err)
}

// Close puts the contents on the disk, and reports any write that has failed. Commit calls it if need be.
func (d *Draft) Close() error {
	file := d.file
	if file == nil {
		return nil
	}
	d.file = nil
	err := d.Flush()
	if err == nil && d.temporary != "" {
		err = file.Sync() // or a crash could leave the new name on an empty file
	}
	return d.blame(cmp.Or(err, file.Close()))
}

// Commit replaces the path's file in one step.
func (d *Draft) Commit() error {
	defer d.Discard()
	if err := d.Close(); err != nil || d.temporary == "" {
		return err
	}
	if err := os.Rename(d.temporary, d.path); err != nil {
		return err
	}
	d.temporary = ""
	return nil
}

// Discard drops a draft that has not been committed.
func (d *Draft) Discard() {
	if d.file != nil {
		_ = d.file.Close() // its contents are not wanted
		d.file = nil
	}
	if d.temporary != "" {
		_ = os.Remove(d.temporary) // the error that led here matters more
		d.temporary = ""
	}
}

// Fill writes the contents, and closes the draft.
func (d *Draft) Fill(write func(io.Writer) error) error {
	if err := write(d); err != nil {
		return d.blame(err)
	}
	return d.Close()
}

// Write is Create, Fill and Commit.
func Write(path string, write func(io.Writer) error) error {
	d, err := Create(path)
	if err != nil {
		return err
	}
	defer d.Discard()
	if err := d.Fill(write); err != nil {
		return err
	}
	return d.Commit()
}
