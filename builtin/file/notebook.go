package file

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/tool"
)

// object is a JSON object whose values stay as they were written until they are set.
type object map[string]json.RawMessage

// text returns a field that is a string or, as notebooks have it, a list of lines.
func (o object) text(key string) string {
	var lines []string
	if json.Unmarshal(o[key], &lines) == nil {
		return strings.Join(lines, "")
	}
	var whole string
	_ = json.Unmarshal(o[key], &whole) // any other type has no text
	return whole
}

func (o object) child(key string) object {
	var child object
	_ = json.Unmarshal(o[key], &child) // any other type has no fields
	return child
}

// objects decodes a list one item at a time, so that a long one need not be held. An item of another type is nil.
func objects(list json.RawMessage) iter.Seq[object] {
	return func(yield func(object) bool) {
		for written := range rawjson.Elements(list) {
			var item object
			if _ = json.Unmarshal(written, &item); !yield(item) { // the list is known to be valid JSON
				return
			}
		}
	}
}

// maxCells bounds memory, since an empty cell takes thirty times its size in the file.
const maxCells = 100_000

var errNoCells = errors.New("it has no list of cells, as format 4 requires")

// notebook is a Jupyter notebook of format 4.
type notebook struct {
	fields object
	cells  []object
}

func isNotebook(path tool.Path) bool {
	return strings.EqualFold(filepath.Ext(path.Given), ".ipynb")
}

func parseNotebook(text []byte) (*notebook, error) {
	n := &notebook{}
	if err := json.Unmarshal(text, &n.fields); err != nil {
		return nil, fmt.Errorf("it is not a JSON object: %w", err)
	}
	cells := n.fields["cells"]
	if !bytes.HasPrefix(cells, []byte("[")) {
		return nil, errNoCells
	}
	n.cells = []object{}
	for cell := range objects(cells) {
		if cell == nil {
			return nil, errNoCells
		}
		if n.cells = append(n.cells, cell); len(n.cells) > maxCells {
			return nil, fmt.Errorf("it has more than %d cells", maxCells)
		}
	}
	return n, nil
}

// encode lays the notebook out as Jupyter does: sorted keys, one space of indent.
func (n *notebook) encode() []byte {
	n.fields["cells"] = rawjson.Encode(n.cells)
	var out bytes.Buffer
	_ = json.Indent(&out, rawjson.Encode(n.fields), "", " ") // it was just encoded
	return append(out.Bytes(), '\n')
}

// id names a cell by its own id, or else by its position.
func (n *notebook) id(i int) string {
	return cmp.Or(n.cells[i].text("id"), "cell-"+strconv.Itoa(i))
}

func (n *notebook) find(id string) (int, error) {
	if i := slices.IndexFunc(n.cells, func(cell object) bool { return cell.text("id") == id }); i >= 0 {
		return i, nil
	}
	if position, ok := strings.CutPrefix(id, "cell-"); ok {
		if i, err := strconv.Atoi(position); err == nil && i >= 0 && i < len(n.cells) {
			return i, nil
		}
	}
	return 0, fmt.Errorf("none of the notebook's %s has the id %.80q; Read shows the ids, and cell-0 is the first", plural(len(n.cells), "cell"), id)
}

// hasIDs reports whether the format allows cell ids, which came with 4.5.
func (n *notebook) hasIDs() bool {
	minor, _ := strconv.Atoi(string(n.fields["nbformat_minor"]))
	return minor >= 5
}

func (n *notebook) language() string {
	metadata := n.fields.child("metadata")
	return cmp.Or(metadata.child("language_info").text("name"), metadata.child("kernelspec").text("language"), "python")
}
