package file

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"regexp"
	"strings"

	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/media"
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
			cells[i] = notebookCell{textOf(cell, "cell_type"), textOf(cell, "source"), book.id(i)}
		}
		return notebookFile{r.path.Given, cells}
	}), nil
}

func listCells(book *notebook) *listing {
	list := &listing{}
	list.add(fmt.Sprintf("[Notebook of %s, in %s]", plural(len(book.cells), "cell"), book.language()))
	colours := regexp.MustCompile("\x1b\\[[0-9;]*[A-Za-z]")
	for i, cell := range book.cells {
		list.add(fmt.Sprintf("--- %s cell, id %s ---", textOf(cell, "cell_type"), book.id(i)))
		list.add(textOf(cell, "source"))
		for output := range rawjson.Elements(rawjson.Get(cell, "outputs")) {
			if kind := rawjson.Text(output, "output_type"); kind != "" {
				list.add("--- output ---")
				list.add(colours.ReplaceAllString(list.outputText(kind, output), ""))
			}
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
func (l *listing) outputText(kind string, output []byte) string {
	switch kind {
	case "stream":
		return textOf(output, "text")
	case "error":
		return textOf(output, "ename") + ": " + textOf(output, "evalue") + "\n" + joinTexts(rawjson.Get(output, "traceback"), "\n")
	}
	data := rawjson.Get(output, "data")
	for _, kind := range []string{"image/png", "image/jpeg", "image/gif", "image/webp"} {
		if encoded := textOf(data, kind); encoded != "" {
			l.images = append(l.images, listedImage{l.lines + 1, encoded})
			return "[image]\n" + textOf(data, "text/plain")
		}
	}
	for _, kind := range []string{"text/markdown", "text/plain", "text/latex", "text/html"} {
		if text := textOf(data, kind); text != "" {
			return text
		}
	}
	var kinds []byte
	for kind := range rawjson.Members(data) {
		kinds = append(append(kinds, ' '), kind...)
	}
	return fmt.Sprintf("[not shown:%s]", kinds)
}

func (l *listing) attachImages(result *tool.Result, shown *page) {
	attached := 0
	for _, image := range l.images {
		if image.line < shown.first || image.line > shown.last() {
			continue
		}
		attached++
		if attached > maxNotebookImages {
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
