package hub

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
)

// NamedFile returns the name, without its folder, of the ONNX file that the model was opened by, or "" if that was a folder.
func (m *Model) NamedFile() string {
	_, name := path.Split(m.file)
	return name
}

// Part is [Model.ONNX] for a model of several files, such as "encoder_model.onnx". It looks in the model's folder and
// in the onnx folder there. If there is none, the error is fs.ErrNotExist.
func (m *Model) Part(ctx context.Context, name string) (string, error) {
	if !isFileName(name) {
		return "", fmt.Errorf("%s: %.200q is not the name of a file in the model's folder", m, name)
	}
	var missing error = &absentError{m.given + " has no " + name}
	for _, file := range []string{path.Join(m.folder, name), path.Join(m.folder, onnxFolder, name)} {
		local, err := m.source.fetch(ctx, file)
		switch {
		case errors.Is(err, ErrNotCached):
			missing = fmt.Errorf("%s: %w", m, err)
			continue
		case errors.Is(err, fs.ErrNotExist):
			continue
		case err == nil:
			err = m.source.fetchData(ctx, file, local)
		}
		if err != nil {
			return "", fmt.Errorf("%s: %w", m, err)
		}
		return local, nil
	}
	return "", missing
}
