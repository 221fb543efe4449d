package file

import (
	"encoding/base64"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/media/mediatest"
)

const sampleNotebook = `{
 "cells": [
  {
   "cell_type": "markdown",
   "id": "intro",
   "metadata": {},
   "source": [
    "# <Title> é"
   ]
  },
  {
   "cell_type": "code",
   "execution_count": null,
   "id": "sum",
   "metadata": {
    "big": 12345678901234567890
   },
   "outputs": [],
   "source": [
    "1 + 1"
   ]
  }
 ],
 "metadata": {},
 "nbformat": 4,
 "nbformat_minor": 5
}
`

func (s session) editCell(in notebookInput) *tool.Result {
	in.NotebookPath = "n.ipynb"
	return s.Run("NotebookEdit", string(tool.JSON(in)))
}

func TestNotebookReplaceChangesOnlyTheCell(t *testing.T) {
	s := start(t)
	s.WriteFile("n.ipynb", strings.Replace(sampleNotebook, "null", "7", 1))
	replacement := notebookInput{CellID: "sum", NewSource: "a < b\nc"}
	s.fails(s.editCell(replacement), "Read it first")
	s.succeeds(s.read(readInput{FilePath: "n.ipynb"}), "code cell, id sum", "1 + 1")
	s.succeeds(s.editCell(replacement), "Replaced code cell sum")
	s.holds("n.ipynb", strings.Replace(sampleNotebook, `"1 + 1"`, `"a < b\n",`+"\n    \"c\"", 1))
}

func TestNotebookInsertAndDelete(t *testing.T) {
	s := start(t)
	path := s.WriteFile("n.ipynb", sampleNotebook)
	s.read(readInput{FilePath: "n.ipynb"})
	result := s.editCell(notebookInput{EditMode: "insert", CellID: "intro", CellType: "markdown", NewSource: "new"})
	data, _ := os.ReadFile(path)
	book, err := parseNotebook(data)
	s.must(err)
	s.succeeds(result, "cell "+book.id(1)+" at index 1")
	if cell := book.cells[1]; textOf(cell, "source") != "new" || rawjson.Get(cell, "outputs") != nil {
		t.Errorf("inserted %s", cell)
	}
	s.succeeds(s.editCell(notebookInput{EditMode: "delete", CellID: "cell-1"}))
	s.fails(s.editCell(notebookInput{CellID: "cell-2"}), "none of")
	s.fails(s.editCell(notebookInput{EditMode: "insert"}), "cell_type")
	s.fails(s.edit("n.ipynb", "1", "2"), "NotebookEdit")
	s.holds("n.ipynb", sampleNotebook)
}

func TestNotebookKeepsItsLayout(t *testing.T) {
	const edited = `"2 + 2"`
	for name, restyle := range map[string]func(string) string{
		"two spaces":       func(text string) string { return regexp.MustCompile(`(?m)^ +`).ReplaceAllString(text, "$0$0") },
		"one line":         func(text string) string { return regexp.MustCompile(`\n *|(:) `).ReplaceAllString(text, "$1") },
		"BOM and CRLF":     func(text string) string { return "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n") },
		"no final newline": strings.TrimSpace,
		"deep metadata": func(text string) string {
			return strings.Replace(text, "12345678901234567890", strings.Repeat("[", 5000)+strings.Repeat("]", 5000), 1)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := start(t)
			s.WriteFile("n.ipynb", restyle(sampleNotebook))
			s.read(readInput{FilePath: "n.ipynb"})
			s.succeeds(s.editCell(notebookInput{CellID: "sum", NewSource: "2 + 2"}))
			s.holds("n.ipynb", restyle(strings.Replace(sampleNotebook, `"1 + 1"`, edited, 1)))
		})
	}
}

func TestNotebookCellChangesItsType(t *testing.T) {
	s := start(t)
	s.WriteFile("n.ipynb", `{"cells":[{"attachments":{},"cell_type":"markdown","metadata":{},"source":"a"}]}`)
	s.read(readInput{FilePath: "n.ipynb"})
	s.succeeds(s.editCell(notebookInput{CellID: "cell-0", CellType: "code", NewSource: "b"}))
	s.holds("n.ipynb", `{"cells":[{"cell_type":"code","execution_count":null,"metadata":{},"outputs":[],"source":["b"]}]}`)
	s.succeeds(s.editCell(notebookInput{CellID: "cell-0", CellType: "markdown"}))
	s.holds("n.ipynb", `{"cells":[{"cell_type":"markdown","metadata":{},"source":[]}]}`)
}

func TestNotebookOutputs(t *testing.T) {
	s := start(t)
	s.WriteFile("n.ipynb", `{"cells":[{"cell_type":"code","source":"f()","outputs":[
		{"output_type":"stream","text":["one\n","two\n"]},
		{"output_type":"error","ename":"KeyError","evalue":"k","traceback":["\u001b[31mline 1\u001b[0m"]},
		{"output_type":"display_data","data":{"image/png":"`+base64.StdEncoding.EncodeToString(mediatest.PNG(2, 2))+`"}}]}]}`)
	result := s.read(readInput{FilePath: "n.ipynb"})
	s.succeeds(result, "id cell-0", "\ttwo\n", "KeyError: k", "\tline 1\n")
	if result.Content[len(result.Content)-1].MIMEType != "image/png" {
		t.Error("the image is missing")
	}
	s.WriteFile("n.ipynb", "{broken")
	s.succeeds(s.read(readInput{FilePath: "n.ipynb"}), "{broken", "plain text")
	s.fails(s.editCell(notebookInput{CellID: "x"}), "not a valid notebook")
}

func TestNotebookWithTooManyCells(t *testing.T) {
	_, err := parseNotebook([]byte(`{"cells": [` + strings.Repeat("{},", maxCells) + "{}]}"))
	if err == nil || !strings.Contains(err.Error(), "more than 100000 cells") {
		t.Error(err)
	}
}

// Inserting a cell, saving, and deleting it again leaves the notebook as it was.
func FuzzNotebook(f *testing.F) {
	f.Add(sampleNotebook)
	f.Add(`{"cells": [{"source": 1, "outputs": [2, {"output_type": "error"}, {"data": {"image/png": "AA"}}]}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		book, err := parseNotebook([]byte(text))
		if err != nil {
			return
		}
		want := listCells(book).text
		book.insert(0)
		book.setSource(0, "code", "a\nb")
		saved, err := parseNotebook(book.encode())
		if err != nil || textOf(saved.cells[0], "source") != "a\nb" {
			t.Fatalf("saved as %s: %v", book.encode(), err)
		}
		saved.cells = saved.cells[1:]
		if got := listCells(saved).text; string(got) != string(want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}
