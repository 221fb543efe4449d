package file

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/internal/media"
	"github.com/toolgate/toolgate/internal/tool"
)

const maxNotebookImages = 10

type notebookFile struct {
	FilePath string         `json:"filePath"`
	Cells    []notebookCell `json:"cells"`
}

type notebookCell struct {
	CellType string `json:"cellType"`
	Source   string `json:"source"`
	CellID   string `json:"cell_id"`
}

// listing is a notebook as text, which is then paged like any other.
type listing struct {
	text   []byte
	lines  int
	images []listedImage
}

type listedImage struct {
	line   int
	base64 string
}

func (r *reading) notebook(ctx context.Context, data []byte) (*tool.Result, error) {
	book, invalid := parseNotebook(formatOf(data).decode(data))
	if invalid != nil {
		result, err := r.text(ctx, data)
		if err == nil {
			result.Add(fmt.Sprintf("[Shown as plain text, not as a notebook: %v.]", invalid))
		}
		return result, err
	}
	list := listCells(book)
	shown, err := r.pageOf(ctx, list.text, data)
	if err != nil {
		return nil, err
	}
	result := tool.Text(shown.String())
	list.attachImages(result, shown)
	return respond(result, "notebook", func() notebookFile {
		cells := make([]notebookCell, len(book.cells))
		for i, cell := range book.cells {
			cells[i] = notebookCell{cell.text("cell_type"), cell.text("source"), book.id(i)}
		}
		return notebookFile{r.path.Given, cells}
	}), nil
}

func listCells(book *notebook) *listing {
	list := &listing{}
	list.add(fmt.Sprintf("[Notebook of %s, in %s]", plural(len(book.cells), "cell"), book.language()))
	colours := regexp.MustCompile("\x1b\\[[0-9;]*[A-Za-z]")
	for i, cell := range book.cells {
		list.add(fmt.Sprintf("--- %s cell, id %s ---", cell.text("cell_type"), book.id(i)))
		list.add(cell.text("source"))
		for output := range objects(cell["outputs"]) {
			list.add("--- output ---")
			list.add(colours.ReplaceAllString(list.outputText(output), ""))
		}
	}
	return list
}

func (l *listing) add(text string) {
	if text == "" {
		return
	}
	start := len(l.text)
	l.text = append(append(l.text, strings.TrimSuffix(text, "\n")...), '\n')
	l.lines += bytes.Count(l.text[start:], []byte("\n"))
}

// outputText also notes an output's image, as belonging to the next line.
func (l *listing) outputText(output object) string {
	switch output.text("output_type") {
	case "stream":
		return output.text("text")
	case "error":
		var traceback []string
		_ = json.Unmarshal(output["traceback"], &traceback) // it is optional
		return output.text("ename") + ": " + output.text("evalue") + "\n" + strings.Join(traceback, "\n")
	}
	data := output.child("data")
	for _, kind := range []string{"image/png", "image/jpeg", "image/gif", "image/webp"} {
		if encoded := data.text(kind); encoded != "" {
			l.images = append(l.images, listedImage{l.lines + 1, encoded})
			return "[image]\n" + data.text("text/plain")
		}
	}
	for _, kind := range []string{"text/markdown", "text/plain", "text/latex", "text/html"} {
		if text := data.text(kind); text != "" {
			return text
		}
	}
	return fmt.Sprintf("[not shown: %s]", strings.Join(slices.Sorted(maps.Keys(data)), ", "))
}

func (l *listing) attachImages(result *tool.Result, shown *page) {
	attached := 0
	for _, image := range l.images {
		if image.line < shown.first || image.line > shown.last() {
			continue
		}
		if attached++; attached > maxNotebookImages {
			result.Add(fmt.Sprintf("[For more images, continue with offset=%d.]", image.line))
			return
		}
		data, _ := base64.StdEncoding.DecodeString(image.base64) // what is left of a bad one fails below
		picture, err := media.ReadImage(data)
		if err != nil {
			result.Add(fmt.Sprintf("[Line %d: %v]", image.line, err))
			continue
		}
		result.Add(fmt.Sprintf("[The image at line %d:]", image.line))
		result.Content = append(result.Content, picture.Blocks()...)
	}
}
