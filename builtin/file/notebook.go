package file

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/internal/rawjson"
)

// textOf returns a field that is a string or, as notebooks have it, a list of lines. Any other type has no text.
func textOf(object []byte, key string) string {
	value := rawjson.Get(object, key)
	if !bytes.HasPrefix(value, []byte("[")) {
		return rawjson.Text(value)
	}
	return joinTexts(value, "")
}

func joinTexts(list []byte, ending string) string {
	var text strings.Builder
	for line := range rawjson.Elements(list) {
		text.WriteString(rawjson.Text(line))
		text.WriteString(ending)
	}
	return text.String()
}

// maxCells bounds memory, since an empty cell is listed at ten times its size in the file.
const maxCells = 100_000

var errNoCells = errors.New("it has no list of cells, as format 4 requires")

// notebook is a Jupyter notebook of format 4. Its JSON stays as it was written.
type notebook struct {
	root []byte
	// trailer is the white space that ends the file.
	trailer []byte
	cells   [][]byte
	layout  layout
}

func isNotebook(path fspath.Path) bool {
	return strings.EqualFold(filepath.Ext(path.Given), ".ipynb")
}

func parseNotebook(text []byte) (*notebook, error) {
	if !json.Valid(text) {
		return nil, fmt.Errorf("it is not JSON: %w", json.Unmarshal(text, &struct{}{}))
	}
	n := &notebook{root: bytes.TrimSpace(text), trailer: text[bytes.LastIndexByte(text, '}')+1:]}
	cells := rawjson.Get(n.root, "cells")
	if !bytes.HasPrefix(cells, []byte("[")) {
		return nil, errNoCells
	}
	for cell := range rawjson.Elements(cells) {
		if !rawjson.IsObject(cell) {
			return nil, errNoCells
		}
		n.cells = append(n.cells, cell)
		if len(n.cells) > maxCells {
			return nil, fmt.Errorf("it has more than %d cells", maxCells)
		}
	}
	n.layout = layoutOf(n.root)
	return n, nil
}

func (n *notebook) encode() []byte {
	return append(n.layout.with(n.root, 0, field{"cells", n.layout.array(1, n.cells)}), n.trailer...)
}

// id names a cell by its own id, or else by its position.
func (n *notebook) id(i int) string {
	return cmp.Or(rawjson.Text(n.cells[i], "id"), "cell-"+strconv.Itoa(i))
}

func (n *notebook) find(id string) (int, error) {
	if i := slices.IndexFunc(n.cells, func(cell []byte) bool { return rawjson.Text(cell, "id") == id }); i >= 0 {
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
	minor, _ := strconv.Atoi(string(rawjson.Get(n.root, "nbformat_minor")))
	return minor >= 5
}

func (n *notebook) language() string {
	metadata := rawjson.Get(n.root, "metadata")
	return cmp.Or(rawjson.Text(metadata, "language_info", "name"), rawjson.Text(metadata, "kernelspec", "language"), "python")
}
