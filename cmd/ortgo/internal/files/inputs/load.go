package inputs

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/files/disk"
	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/tensor"
)

// ErrAmbiguous is wrapped by the error for arguments that do not say which file is for which input.
var ErrAmbiguous = errors.New("give each input one file, as --input NAME=FILE")

// A Loader reads files as people save them, and fits them to a model's inputs.
type Loader struct {
	Image ImageOptions
	// Header says whether a table starts with one. If it is nil, each table is judged by its contents.
	Header *bool
	// Footer says the same of a last row that holds totals.
	Footer *bool

	// Notes tell the user what Load assumed.
	Notes []string
	// Images and Tables count what Load read. Decoding and Resizing are the time that the images took.
	Images, Tables     int
	Decoding, Resizing time.Duration

	inputs []string
	file   string // the one being read
}

// source is a file's contents, which may have named parts: arrays, keys or columns.
type source interface {
	// parts lists the names. Part is the one that the user chose, if any.
	parts(part string, inputs []graph.ValueInfo) ([]string, error)
	// value returns a part, or for "" whatever suits the input.
	value(part string, input graph.ValueInfo) (tensor.Value, error)
}

// argument is [INPUT=]PATH[:PART].
type argument struct{ input, path, part string }

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// parseArgument goes by the names and files that there are, since both may contain = and :.
func parseArgument(text string, inputs []string) (a argument, err error) {
	a.path = text
	for _, name := range inputs {
		if path, ok := strings.CutPrefix(text, name+"="); ok && len(name) > len(a.input) {
			a.input, a.path = name, path
		}
	}
	for at := len(a.path) - 1; at > 0 && !exists(a.path); at-- {
		if a.path[at] == ':' && exists(a.path[:at]) {
			a.path, a.part = a.path[:at], a.path[at+1:]
		}
	}
	if name, _, named := strings.Cut(text, "="); named && a.input == "" && !exists(a.path) {
		return a, fmt.Errorf("input %q: %w; its inputs are %q", name, ErrUnknownName, inputs)
	}
	return a, nil
}

// Paths lists every path that args could name, whatever the model's inputs are called, and the inputs in a folder of test data.
func Paths(args []string, folder string) (paths []string) {
	for _, rest := range args {
		for more := true; more; _, rest, more = strings.Cut(rest, "=") {
			for end := len(rest); end > 0; end = strings.LastIndex(rest[:end], ":") {
				paths = append(paths, rest[:end])
			}
		}
	}
	entries, _ := os.ReadDir(folder) // reading the inputs reports the error
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), "input_") {
			paths = append(paths, filepath.Join(folder, entry.Name()))
		}
	}
	return paths
}

// Load reads the files that args name, each as [INPUT=]PATH[:PART]. A file without INPUT is for the
// only input that is left, or else for those that its parts are named after.
func (l *Loader) Load(declared []graph.ValueInfo, args []string) (Values, error) {
	l.inputs = Names(declared)
	var parsed []argument
	for _, text := range args {
		a, err := parseArgument(text, l.inputs)
		if err != nil {
			return nil, err
		}
		parsed = append(parsed, a)
	}
	slices.SortStableFunc(parsed, func(a, b argument) int { return cmp.Compare(b.input, a.input) }) // the nameless last
	values := Values{}
	for _, a := range parsed {
		open := slices.DeleteFunc(slices.Clone(declared), func(info graph.ValueInfo) bool {
			return values[info.Name] != nil || a.input != "" && a.input != info.Name
		})
		if len(open) == 0 {
			return nil, fmt.Errorf("%s is one file too many for the inputs %q: %w", a.path, l.inputs, ErrAmbiguous)
		}
		data, err := disk.Read(a.path)
		if err != nil {
			return nil, err
		}
		if err := l.assign(values, a, data, open); err != nil {
			return nil, fmt.Errorf("%s: %w", a.path, err)
		}
	}
	return values, nil
}

// assign gives values from one file to the open inputs that it is for.
func (l *Loader) assign(values Values, a argument, data []byte, open []graph.ValueInfo) error {
	l.file = a.path
	s, err := l.identify(data, a.path)
	if err != nil {
		return err
	}
	parts, err := s.parts(a.part, open)
	if err != nil {
		return err
	}
	byName := len(open) > 1
	if byName {
		names := Names(open)
		open = slices.DeleteFunc(open, func(info graph.ValueInfo) bool { return len(namedAfter(parts, info.Name, l.inputs)) == 0 })
		if len(parts) == 0 || a.part != "" {
			return fmt.Errorf("it could be for any of the inputs %q: %w", names, ErrAmbiguous)
		} else if len(open) == 0 {
			return fmt.Errorf("it holds %s, but the inputs are %q: %w:PART", few(parts), names, ErrAmbiguous)
		}
	}
	used := append(slices.Clone(l.inputs), "")
	for _, info := range open {
		part := a.part
		if byName {
			part, err = only(namedAfter(parts, info.Name, l.inputs), info.Name)
			if err != nil {
				return err
			}
			used = append(used, part)
		}
		values[info.Name], err = l.adapted(s, part, info)
		if err != nil {
			return fmt.Errorf("input %q: %w", info.Name, err)
		}
	}
	if unused := slices.DeleteFunc(parts, func(part string) bool { return slices.Contains(used, part) }); byName && len(unused) > 0 {
		l.notef("the model has no inputs named %s", few(unused))
	}
	return nil
}

func (l *Loader) adapted(s source, part string, input graph.ValueInfo) (tensor.Value, error) {
	value, err := s.value(part, input)
	if err != nil {
		return nil, err
	}
	if t, ok := value.(*tensor.Tensor); ok && t.DType() == tensor.Uint8 && isFloat(present(input.Type).DType) {
		l.notef("uint8 becomes %v without scaling; if these are pixels, the model may want them from 0 to 1", present(input.Type).DType)
	}
	return adapt(value, input.Type)
}

func (l *Loader) notef(format string, args ...any) {
	l.Notes = append(l.Notes, l.file+": "+fmt.Sprintf(format, args...))
}

// few quotes names from a file, which may be many and long.
func few(names []string) string {
	const most = 12
	if len(names) > most {
		return fmt.Sprintf("%.60q and %d more", names[:most], len(names)-most)
	}
	return fmt.Sprintf("%.60q", names)
}
