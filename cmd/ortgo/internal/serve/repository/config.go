package repository

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/protocolbuffers/txtpbfmt/ast"
	"github.com/protocolbuffers/txtpbfmt/parser"
	"github.com/protocolbuffers/txtpbfmt/unquote"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/files/textfile"
)

const configFile = "config.pbtxt"

// config is the part of Triton's model configuration that decides which files are served.
type config struct {
	file string
	// policy chooses among the versions that are there, which come highest first. Without one, all are served.
	policy func(present []int) []int
	unused []string
}

// readConfig returns the defaults if the folder has no configuration.
func readConfig(folder, name string) (config, error) {
	c, path := config{file: modelFile}, filepath.Join(folder, configFile)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) && !exists(path) {
		return c, nil
	} else if err != nil {
		return c, err
	}
	if err := c.parse(data, name); err != nil {
		return c, fmt.Errorf("%s: %w", path, err)
	}
	return c, nil
}

func (c *config) parse(data []byte, name string) error {
	text, err := textfile.Decode(data)
	if err != nil {
		return err
	}
	// The parser takes the end of the text for any closing brace that is missing, so a last field shows whether one is.
	const last = "end_of_file"
	nodes, err := parser.Parse([]byte(text + "\n" + last + ": 0"))
	if err != nil {
		return fmt.Errorf("it is not in protobuf's text format: %.300w", err)
	}
	nodes = fields(nodes)
	if len(nodes) == 0 || nodes[len(nodes)-1].Name != last {
		return errors.New("it ends in the middle of a field")
	}
	for _, node := range nodes[:len(nodes)-1] {
		if node.Name == "" {
			return fmt.Errorf("a field near line %d has no name, or the one before it no value", node.Start.Line)
		}
		if err := c.set(node, name); err != nil {
			return fmt.Errorf("%s: %w", node.Name, err)
		}
	}
	return nil
}

func (c *config) set(node *ast.Node, name string) (err error) {
	switch text, _, _ := unquote.Unquote(node); {
	case node.Name == "version_policy" && c.policy != nil:
		return errors.New("it is given twice")
	case node.Name == "version_policy":
		c.policy, err = parsePolicy(node)
	case node.Name == "default_model_filename":
		c.file = cmp.Or(text, modelFile)
		if !filepath.IsLocal(c.file) {
			return fmt.Errorf("%q is not a file in the version's folder", text)
		}
	case node.Name == "name" && text == name:
	case !slices.Contains(c.unused, node.Name):
		c.unused = append(c.unused, node.Name)
	}
	return err
}

// fields leaves out comments and blank lines.
func fields(nodes []*ast.Node) []*ast.Node {
	return slices.DeleteFunc(slices.Clone(nodes), func(n *ast.Node) bool { return n.IsCommentOnly() })
}

func parsePolicy(node *ast.Node) (func(present []int) []int, error) {
	choices := fields(node.Children)
	if len(choices) == 0 && len(node.Values) == 0 {
		return latest(1), nil
	}
	if len(choices) != 1 || len(choices[0].Values) > 0 {
		return nil, errors.New("it takes one of all {}, latest { num_versions: N } and specific { versions: [N, ...] }")
	}
	switch choice := choices[0]; choice.Name {
	case "all":
		_, err := numbers(choice, "")
		return slices.Clone[[]int], err
	case "latest":
		counts, err := numbers(choice, "num_versions")
		if err == nil && (len(counts) > 1 || slices.Contains(counts, 0)) {
			err = errors.New("num_versions must be one number, of 1 or more")
		}
		return latest(cmp.Or(append(counts, 1)...)), err
	case "specific":
		versions, err := numbers(choice, "versions")
		if err == nil && len(versions) == 0 {
			err = errors.New("specific names no version")
		}
		slices.Sort(versions)
		slices.Reverse(versions)
		return func([]int) []int { return slices.Compact(versions) }, err
	default:
		return nil, fmt.Errorf("%.40q is none of all, latest and specific", choice.Name)
	}
}

func latest(count int) func([]int) []int {
	return func(present []int) []int { return present[:min(count, len(present))] }
}

// numbers returns the values of the one field that a message may have.
func numbers(message *ast.Node, field string) (all []int, err error) {
	for _, node := range fields(message.Children) {
		if node.Name != field || len(node.Children) > 0 {
			return nil, fmt.Errorf("%s has no number %.40q", message.Name, node.Name)
		}
		for _, value := range node.Values {
			number, err := strconv.ParseInt(value.Value, 0, 0)
			if err != nil || number < 0 {
				return nil, fmt.Errorf("%s takes whole numbers, not %.40s", field, value.Value)
			}
			all = append(all, int(number))
		}
	}
	return all, nil
}
