package file

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/effect"
)

type notebookInput struct {
	NotebookPath string `json:"notebook_path" desc:"The .ipynb file"`
	NewSource    string `json:"new_source" desc:"The cell's whole source; empty for delete"`
	CellID       string `json:"cell_id,omitempty" desc:"An id shown by Read, or cell-N counting from 0"`
	CellType     string `json:"cell_type,omitempty" enum:"code,markdown" desc:"Needed for insert"`
	EditMode     string `json:"edit_mode,omitempty" enum:"replace,insert,delete" desc:"Default replace"`
}

type notebookResponse struct {
	NewSource    string `json:"new_source"`
	OldSource    string `json:"old_source,omitempty"`
	CellID       string `json:"cell_id"`
	CellType     string `json:"cell_type"`
	Language     string `json:"language"`
	EditMode     string `json:"edit_mode"`
	NotebookPath string `json:"notebook_path"`
	OriginalFile string `json:"original_file"`
	UpdatedFile  string `json:"updated_file"`
}

func (f *Files) notebookEditTool() *tool.Tool {
	return tool.New(tool.Spec{
		Name: "NotebookEdit", Rules: tool.EditRules,
		Description: "Replace, insert or delete one cell of a Jupyter notebook. Read the notebook first. " +
			"Insert puts the new cell after cell_id, or first if that is left out. Replacing a code cell clears its outputs.",
		Family: family, Destructive: true, NeedsWorkspace: true,
	}, func(_ context.Context, call *tool.Call, in notebookInput) (*tool.Plan, error) {
		path, err := call.Path(in.NotebookPath)
		if err != nil {
			return nil, err
		}
		in.EditMode = cmp.Or(in.EditMode, "replace")
		revise := func(old *original) (_ *revision, err error) {
			in := in
			in.NewSource, err = call.Secrets.Restore(old.text, in.NewSource)
			if err != nil {
				return nil, err
			}
			return f.editNotebook(call, old, in)
		}
		return f.plan(call, path, revise, effect.Writes(path), effect.Reads(path)), nil
	})
}

func (in notebookInput) check(path fspath.Path) error {
	switch {
	case !isNotebook(path):
		return fmt.Errorf("%s is not an .ipynb notebook; use Edit", path.Given)
	case in.EditMode == "insert" && in.CellType == "":
		return errors.New("insert needs cell_type: code or markdown")
	case in.EditMode != "insert" && in.CellID == "":
		return fmt.Errorf("%s needs cell_id; Read shows the ids", in.EditMode)
	}
	return nil
}

func (f *Files) editNotebook(call *tool.Call, old *original, in notebookInput) (*revision, error) {
	if err := in.check(old.path); err != nil {
		return nil, err
	}
	if !old.exists {
		return nil, notFound(call, old.path)
	}
	book, err := parseNotebook(old.text)
	if err != nil {
		return nil, fmt.Errorf("%s is not a valid notebook (%w); Write can replace it", old.path.Given, err)
	}
	at := -1
	if in.CellID != "" {
		at, err = book.find(in.CellID)
		if err != nil {
			return nil, err
		}
	}
	if in.EditMode == "insert" {
		at++
		book.insert(at)
	} else if err := f.checkSeen(call, old, false); err != nil {
		return nil, err
	}
	id := book.id(at)
	oldSource := textOf(book.cells[at], "source")
	kind := textOf(book.cells[at], "cell_type")
	if in.EditMode == "delete" {
		book.cells = slices.Delete(book.cells, at, at+1)
	} else {
		kind = cmp.Or(in.CellType, kind)
		book.setSource(at, kind, in.NewSource)
	}
	text := book.encode()
	verb := map[string]string{"replace": "Replaced", "insert": "Inserted", "delete": "Deleted"}[in.EditMode]
	result := tool.Textf("%s %s cell %s at index %d of %s, which now has %s.", verb, kind, id, at, old.path.Given, plural(len(book.cells), "cell"))
	result.Response = tool.Respond(func() notebookResponse {
		return notebookResponse{in.NewSource, oldSource, id, kind, book.language(), in.EditMode, old.path.Given, string(old.text), string(text)}
	})
	return &revision{text: text, result: result}, nil
}

func (n *notebook) insert(at int) {
	var cell rawjson.Object
	if n.hasIDs() {
		cell = cell.AddText("id", strings.ToLower(rand.Text()[:8]))
	}
	n.cells = slices.Insert(n.cells, at, cell.Add("metadata", []byte("{}")).Bytes())
}

// setSource leaves a cell with just the fields that its type may have.
func (n *notebook) setSource(at int, kind, source string) {
	const cellDepth = 2
	var lines [][]byte
	for line := range strings.Lines(source) {
		lines = append(lines, rawjson.Encode(line))
	}
	var attachments, count, outputs []byte // a field that stays nil is removed
	if kind == "code" {
		count, outputs = []byte("null"), []byte("[]")
	} else {
		attachments = rawjson.Get(n.cells[at], "attachments")
	}
	n.cells[at] = n.layout.with(n.cells[at], cellDepth, field{"attachments", attachments}, field{"cell_type", rawjson.String(kind)},
		field{"execution_count", count}, field{"outputs", outputs}, field{"source", n.layout.array(cellDepth+1, lines)})
}
